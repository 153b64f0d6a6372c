# The installed tree. It has the shape of the build tree and names no absolute path, so it can be
# moved. Each plugin installs itself, through tenon_add_plugin.
include(CMakePackageConfigHelpers)

# Not GNUInstallDirs: libtenon finds its plugins, and the command finds libtenon, by these paths.
set(package_dir lib/cmake/Tenon)

install(TARGETS tenon tenon_headers tenon_plugin_sdk EXPORT Tenon LIBRARY DESTINATION lib)
set_target_properties(tenon_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib" EXPORT_NAME cli)
install(TARGETS tenon_cli EXPORT Tenon RUNTIME DESTINATION bin)
install(DIRECTORY c_api/include/ plugin-sdk/include/ DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/tenon)

install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/TenonConfig.cmake "${PROJECT_BINARY_DIR}/TenonConfigVersion.cmake"
        DESTINATION ${package_dir})
install(DIRECTORY plugin-sdk/cmake/ DESTINATION ${package_dir})

configure_file(cmake/tenon.pc.in tenon.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/tenon.pc" DESTINATION lib/pkgconfig)

tenon_python_test(install_test cmake/install_test.py LABELS unsanitized
  ENVIRONMENT "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}")
tenon_python_test(symbols_test cmake/symbols_test.py LABELS unsanitized)
