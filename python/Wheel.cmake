# What the installed tree needs to be the package of a wheel.

if(NOT SKBUILD_PROJECT_VERSION VERSION_EQUAL PROJECT_VERSION)
  message(FATAL_ERROR "pyproject.toml and CMakeLists.txt give different versions")
endif()

install(TARGETS tenon_python LIBRARY DESTINATION .)
# A wheel has no links, so the library is one file, under the name that programs load.
set_property(TARGET tenon PROPERTY VERSION)

set_target_properties(tenon_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
set_target_properties(tenon PROPERTIES INSTALL_RPATH "$ORIGIN/bundled")
set_target_properties(tenon_plugin_cpu tenon_plugin_reference
                      PROPERTIES INSTALL_RPATH "$ORIGIN/../../bundled")
set_target_properties(tenon_relay PROPERTIES INSTALL_RPATH "$ORIGIN/../bundled")
set_property(TARGET tenon_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib/bundled")
foreach(target tenon tenon_cli tenon_plugin_cpu tenon_relay)
  # DT_RPATH, unlike DT_RUNPATH, also finds what the bundled libraries need in turn.
  set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS -Wl,--disable-new-dtags)
endforeach()

# Another machine is unlikely to have these in the same version. The loaders of OpenCL, Vulkan and
# Level Zero come with a driver, and are left to the system. So are OpenSSL and the compression
# libraries that libzip needs, which Python needs too, and which the system keeps patched.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES
       EXECUTABLES "$<TARGET_FILE:tenon_cli>"
       LIBRARIES "$<TARGET_FILE:tenon>" MODULES "$<TARGET_FILE:tenon_plugin_cpu>"
       PRE_INCLUDE_REGEXES "^lib(absl_|hwy|utf8proc|zip)" PRE_EXCLUDE_REGEXES "."
       RESOLVED_DEPENDENCIES_VAR libraries)
  foreach(library IN LISTS libraries)
    get_filename_component(name "${library}" NAME)
    get_filename_component(file "${library}" REALPATH)
    file(INSTALL DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/bundled" TYPE FILE RENAME "${name}"
         FILES "${file}")
  endforeach()
]])

# The licences of what is bundled or compiled in, where the system has them.
foreach(name libabsl-dev libcli11-dev libhwy-dev libprotobuf-dev libprotozero-dev libutf8proc-dev
             libxxhash-dev libzip-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${name}/copyright DESTINATION share/doc/tenon/${name} OPTIONAL)
endforeach()
file(GLOB_RECURSE notices "${nanobind_folder}/../../nanobind-*.dist-info/LICENSE")
install(FILES ${notices} DESTINATION share/doc/tenon/nanobind)
