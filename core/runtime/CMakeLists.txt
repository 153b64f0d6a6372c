# From a graph to a result. Each layer sees only those that it names, and what they see.
foreach(layer memory kernels interface placement scheduling planning compiler execution reports local)
  add_subdirectory(${layer})
endforeach()
