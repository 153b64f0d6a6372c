# tenon_add_conformance_test(NAME [PLUGIN TARGET|PATH] [DEVICE LIST] [TIER quick|full] [SHARDS N]
#                            [LAUNCHER COMMAND...] [ARGS flags...] [PROPERTIES name value...])
#
# Runs `tenon conform` under CTest, and leaves NAME.json, NAME.xml and NAME.html in the current
# binary folder. With SHARDS, the tests NAME.1 to NAME.N can run in parallel and NAME merges them.
# PROPERTIES are set on each test.
function(tenon_add_conformance_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PLUGIN;DEVICE;TIER;SHARDS" "LAUNCHER;ARGS;PROPERTIES")
  set(conform "$<TARGET_FILE:Tenon::cli>" conform)
  set(run ${arg_LAUNCHER} ${conform})
  if(TARGET "${arg_PLUGIN}")
    list(APPEND run "$<TARGET_FILE:${arg_PLUGIN}>")
  elseif(arg_PLUGIN)
    list(APPEND run "${arg_PLUGIN}")
  endif()
  if(arg_DEVICE)
    list(APPEND run --device ${arg_DEVICE})
  endif()
  if(arg_TIER)
    list(APPEND run --tier ${arg_TIER})
  endif()

  set(tests ${name})
  if(arg_SHARDS)
    foreach(shard RANGE 1 ${arg_SHARDS})
      add_test(NAME ${name}.${shard}
               COMMAND ${run} ${arg_ARGS} --shard ${shard}/${arg_SHARDS} --json ${name}.${shard}.json)
      set_tests_properties(${name}.${shard} PROPERTIES FIXTURES_SETUP ${name})
      list(APPEND tests ${name}.${shard})
      list(APPEND conform --merge ${name}.${shard}.json)
    endforeach()
    set(run ${conform})
  endif()
  add_test(NAME ${name}
           COMMAND ${run} ${arg_ARGS} --json ${name}.json --junit ${name}.xml --html ${name}.html)
  if(arg_SHARDS)
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED ${name})
  endif()
  if(arg_PROPERTIES)
    set_tests_properties(${tests} PROPERTIES ${arg_PROPERTIES})
  endif()
endfunction()
