# The installed tree. It has the shape of the build tree and names no absolute path, so it can be
# moved. Each plugin installs itself, through tenon_add_plugin.
include(CMakePackageConfigHelpers)

# Not GNUInstallDirs: libtenon finds its plugins, and the command finds libtenon, by these paths.
set(package_dir lib/cmake/Tenon)

install(TARGETS tenon tenon_headers tenon_plugin_sdk EXPORT Tenon LIBRARY DESTINATION lib)
set_target_properties(tenon_cli PROPERTIES EXPORT_NAME cli)
set_property(TARGET tenon_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS tenon_cli EXPORT Tenon RUNTIME DESTINATION bin)
install(DIRECTORY c_api/include/ plugin-sdk/include/ DESTINATION include)
install(FILES LICENSE DESTINATION share/doc/tenon)

# The manual and what it refers to. Not in share/doc, which small images of Debian leave out.
install(FILES cmake/InstalledReadme.md DESTINATION share/tenon RENAME README.md)
install(DIRECTORY docs samples DESTINATION share/tenon
        REGEX "(_test\\.py|__pycache__|/samples/CMakeLists\\.txt)$" EXCLUDE)

install(FILES cli/completions/tenon.bash DESTINATION share/bash-completion/completions RENAME tenon)
install(FILES cli/completions/tenon.zsh DESTINATION share/zsh/vendor-completions RENAME _tenon)
install(FILES cli/completions/tenon.fish DESTINATION share/fish/vendor_completions.d)

# The build tree has the CMake package too, so a plugin can be built against either.
set(built_package_dir "${PROJECT_BINARY_DIR}/${package_dir}")
write_basic_package_version_file("${built_package_dir}/TenonConfigVersion.cmake"
                                 COMPATIBILITY SameMajorVersion)
export(EXPORT Tenon NAMESPACE Tenon:: FILE "${built_package_dir}/TenonTargets.cmake")
install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonTargets.cmake DESTINATION ${package_dir})
install(FILES cmake/TenonConfig.cmake "${built_package_dir}/TenonConfigVersion.cmake"
        DESTINATION ${package_dir})
install(DIRECTORY plugin-sdk/cmake/ DESTINATION ${package_dir})
configure_file(cmake/TenonConfig.cmake "${built_package_dir}" COPYONLY)
foreach(module plugin-sdk/cmake/TenonPlugin conformance/cmake/TenonConformance)
  cmake_path(GET module FILENAME name)
  file(CONFIGURE OUTPUT "${built_package_dir}/${name}.cmake"
       CONTENT "include(\"@PROJECT_SOURCE_DIR@/@module@.cmake\")\n" @ONLY)
endforeach()

# tenon.pc is for applications, and tenon-plugin.pc, which has no library, for plugins.
foreach(name tenon tenon-plugin)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION lib/pkgconfig)
endforeach()

include(Packages)

set(compilers "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}")
tenon_python_test(install_test cmake/install_test.py LABELS unsanitized ENVIRONMENT ${compilers})
tenon_python_test(packages_test cmake/packages_test.py LABELS unsanitized slow)
tenon_python_test(symbols_test cmake/symbols_test.py LABELS unsanitized)
