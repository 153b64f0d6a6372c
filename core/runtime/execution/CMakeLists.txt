tenon_core_layer(execution
  SOURCES bound_plan.cc control_flow.cc frame.cc local_executor.cc planned_runner.cc validation.cc
          workspace.cc
  LAYERS compiler)
