# `cpack --config build/release/CPackConfig.cmake` writes a .tar.gz of the installed tree and, on
# Debian and Ubuntu, a .deb, in the build tree's packages/.
set(CPACK_PACKAGE_NAME tenon)
set(CPACK_PACKAGE_VENDOR "The Tenon project")
set(CPACK_PACKAGE_CONTACT "The Tenon project" CACHE STRING "The maintainer that packages name")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs ONNX models on any device that has a plugin")
set(CPACK_PACKAGE_DESCRIPTION "The library, the tenon command with its conformance suite, the bundled
plugins, the headers for applications and for plugins, and the manual.")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_FILE_NAME "tenon-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_GENERATOR TGZ)

find_program(TENON_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(TENON_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The GPU and NPU plugins open their loaders only when they are used.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, libvulkan1, libze1, ocl-icd-libopencl1")

include(CPack)
