"""Makes small ONNX models, and runs programs from arrays to arrays."""

import numpy as np
from onnx import helper, numpy_helper


def make_model(nodes, inputs, outputs, opset=21, constants=None, **fields):
    """A ModelProto. `inputs` and `constants` map names to arrays; `outputs` are names."""
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in inputs.items()
    ]
    tensors = [
        numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", ports, results, tensors)
    fields.setdefault("opset_imports", [helper.make_opsetid("", opset)])
    return helper.make_model(graph, ir_version=10, **fields)


def run_program(runner, inputs=()):
    """Every output of a tenon.Program or Executor, for inputs by name or in order."""
    outputs = runner.run(inputs) if isinstance(inputs, dict) else runner.run(*inputs)
    return [output.numpy() for output in outputs]
