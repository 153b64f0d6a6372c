# model_test(NAME DEVICES SELECTION [LABELS ...] [ENVIRONMENT ...]); SELECTION is pytest's -k.
function(model_test name devices selection)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "LABELS;ENVIRONMENT")
  tenon_python_test(models_${name} model_set_test.py ARGS -k "${selection}" TIMEOUT 3600
    LABELS unsanitized ${arg_LABELS} ENVIRONMENT TENON_TEST_DEVICES=${devices} ${arg_ENVIRONMENT})
endfunction()

# The rest must be downloaded, and most of them exported by PyTorch.
set(light "squeezenet or shufflenet")
model_test(light_cpu cpu "${light}")
model_test(light_reference reference "${light}")
model_test(cpu cpu "not (${light})" LABELS slow)
model_test(reference reference "(resnet50 or minilm) and not large_batch" LABELS slow)

set(plugin "TENON_TEST_PLUGIN=${TENON_TEST_PLUGIN_DIR}/primitives.json")
model_test(light_primitives primitives "${light}" ENVIRONMENT ${plugin})
model_test(primitives primitives "not (${light} or large_batch)" LABELS slow ENVIRONMENT ${plugin})
foreach(device opencl vulkan)
  if(TARGET tenon_plugin_${device})
    model_test(${device} ${device} "test_" LABELS slow)
  endif()
endforeach()
