"""ONNX Runtime, as the source of expected values."""

import os

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def missing(what):
    """Skips the test for want of `what`, or fails it in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"missing: {what}")
    pytest.skip(f"missing: {what}", allow_module_level=True)


try:
    import onnxruntime
    from onnx import helper, numpy_helper
except ImportError as error:
    missing(error.name)

VERSION = onnxruntime.__version__


def session(model):
    """For a ModelProto, its bytes or a path. Nothing is fused, so each op runs as it is defined."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if hasattr(model, "SerializeToString"):
        model = model.SerializeToString()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run(model, inputs):
    """Every output, for inputs by name."""
    return session(model).run(None, inputs)


def run_node_by_node(model, inputs, store=lambda array: array):
    """Every output of a ModelProto, with each tensor rounded to its dtype and then by `store`.

    Given a whole graph, ONNX Runtime's CPU kernels keep the f16 tensors between nodes in f32.
    """
    given = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values = {name: store(array) for name, array in (given | inputs).items()}
    for node in model.graph.node:
        feeds = {name: values[name] for name in node.input if name}
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in feeds.items()
        ]
        names = [name for name in node.output if name]
        results = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph([node], "step", ports, results)
        step = helper.make_model(
            graph, ir_version=model.ir_version, opset_imports=model.opset_import
        )
        values.update(zip(names, map(store, run(step, feeds)), strict=True))
    return [values[port.name] for port in model.graph.output]
