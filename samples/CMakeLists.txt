add_executable(classify_c c/classify.c)
add_executable(classify_cpp cpp/classify.cc)
add_executable(digits_demo digits/demo.cc)
foreach(sample classify_c classify_cpp digits_demo)
  target_link_libraries(${sample} PRIVATE Tenon::tenon)
endforeach()

# All that scripts/demo.sh needs.
add_custom_target(demo)
add_dependencies(demo digits_demo tenon_cli)
foreach(plugin reference cpu opencl vulkan level_zero)
  if(TARGET tenon_plugin_${plugin})
    add_dependencies(demo tenon_plugin_${plugin})
  endif()
endforeach()

tenon_python_test(samples_test samples_test.py)
