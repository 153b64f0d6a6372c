tenon_core_layer(execution
  SOURCES bound_plan.cc control_flow.cc frame.cc local_executor.cc local_state.cc planned_runner.cc
          state_shapes.cc validation.cc workspace.cc
  LAYERS compiler)
