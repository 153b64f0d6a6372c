tenon_core_layer(runtime
  SOURCES arena.cc bindings.cc claims.cc control_flow.cc evaluator.cc executor.cc frame.cc
          instance.cc kernel.cc lane.cc launch_services.cc memory.cc memory_plan.cc placement.cc
          plan.cc planned_runner.cc program.cc reports.cc rewrite.cc schedule.cc stage_builder.cc
          target.cc validation.cc weight_store.cc workspace.cc
  LAYERS passes plugin)
tenon_test(arena_test SOURCES arena_test.cc LIBRARIES core_runtime)
