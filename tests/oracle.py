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
except ImportError:
    missing("onnxruntime")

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
