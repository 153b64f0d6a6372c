"""Sessions of the stock `onnxruntime` package, with the bridge as their provider."""

import os
from pathlib import Path

import numpy as np
import onnx.parser
import oracle
from oracle import onnxruntime as ort

BUILD = Path(os.environ["TENON_BUILD_DIR"])
LIBRARY = BUILD / "lib/libtenon_onnxruntime.so"
NAME = "TenonExecutionProvider"

if not LIBRARY.exists():
    oracle.missing("the bridge, whose headers scripts/install-onnxruntime-headers.sh installs")
ort.register_execution_provider_library("tenon", str(LIBRARY))


def parse(graph, opsets='"" : 21'):
    """A model from a graph in ONNX's text syntax."""
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> main {graph}")


def session(model, *, optimize=False, log_level=3, config=None, **options):
    settings = ort.SessionOptions()
    settings.log_severity_level = log_level
    settings.intra_op_num_threads = 1
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    for key, value in (config or {}).items():
        settings.add_session_config_entry(key, value)
    if not optimize:
        settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    devices = [device for device in ort.get_ep_devices() if device.ep_name == NAME]
    settings.add_provider_for_devices(devices, {key: str(value) for key, value in options.items()})
    if hasattr(model, "SerializeToString"):
        model = model.SerializeToString()
    return ort.InferenceSession(model, settings, enable_fallback=False)


def parts(opened):
    """The sorted ops of each part that Tenon has."""
    return sorted(
        sorted(node.op_type for node in part.get_nodes())
        for part in opened.get_provider_graph_assignment_info()
        if part.ep_name == NAME
    )


def left(opened):
    """The ops that ONNX Runtime kept."""
    return {
        node.op_type
        for part in opened.get_provider_graph_assignment_info()
        for node in part.get_nodes()
        if part.ep_name != NAME
    }


def assert_right(opened, model, inputs, tolerance=2e-5):
    """Against ONNX Runtime alone. The tolerance is a share of each output's largest value."""
    for got, want in zip(opened.run(None, inputs), oracle.run(model, inputs), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, 0, tolerance * np.abs(want).max(initial=0))
        else:
            np.testing.assert_array_equal(got, want)
