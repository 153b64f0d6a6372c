add_executable(classify_c c/classify.c)
add_executable(classify_cpp cpp/classify.cc)
add_executable(generate_cpp cpp/generate.cc)
add_executable(digits_demo digits/demo.cc)
foreach(sample classify_c classify_cpp generate_cpp digits_demo)
  target_link_libraries(${sample} PRIVATE Tenon::tenon)
endforeach()

find_package(TBB CONFIG QUIET)
if(TBB_FOUND)
  add_executable(own_pool onetbb/own_pool.cc)
  target_link_libraries(own_pool PRIVATE Tenon::tenon TBB::tbb)
endif()

# All that scripts/demo.sh needs.
add_custom_target(demo)
add_dependencies(demo digits_demo tenon_cli)
foreach(plugin reference onnxruntime_ops cpu opencl vulkan level_zero)
  if(TARGET tenon_plugin_${plugin})
    add_dependencies(demo tenon_plugin_${plugin})
  endif()
endforeach()

tenon_python_test(samples_test samples_test.py)

# The sample plugins are projects of their own, which tests/vendor builds against an installed tree.
# This gives clang-tidy and editors their flags.
add_library(sample_plugins OBJECT EXCLUDE_FROM_ALL plugins/minimal_c/plugin.c
  plugins/minimal_cpp/plugin.cc plugins/custom_op/plugin.cc plugins/custom_op/app.cc)
target_link_libraries(sample_plugins PRIVATE Tenon::plugin_sdk)
