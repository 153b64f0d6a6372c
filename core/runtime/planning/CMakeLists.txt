tenon_core_layer(planning SOURCES arena.cc memory_plan.cc plan.cc LAYERS scheduling)

tenon_test(planning_test SOURCES arena_test.cc memory_plan_test.cc plan_test.cc
           LIBRARIES core_planning core_test_target)
