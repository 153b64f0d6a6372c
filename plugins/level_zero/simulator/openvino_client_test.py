"""OpenVINO's own NPU plugin drives the simulator.

It was built from Intel's headers and the simulator from graph_extension.h, so this fails if the two
disagree on a slot, a field or a constant.
"""

import io
import sys

import numpy as np
import pytest

sys.modules["openvino.tools.ovc"] = None  # Importing it sends telemetry.

import openvino as ov  # noqa: E402
import openvino.opset11 as ops  # noqa: E402

SETTINGS = {"NPU_COMPILER_TYPE": "DRIVER"}
RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.standard_normal((8, 5), dtype=np.float32)
X = RANDOM.standard_normal((3, 8), dtype=np.float32)
ROWS = np.array([2, 0], dtype=np.int32)


@pytest.fixture(scope="module")
def core():
    return ov.Core()


def half(array):
    return array.astype(np.float16).astype(np.float32)


def two_by_two_model():
    x = ops.parameter([3, 8], np.float32, name="x")
    rows = ops.parameter([2], np.int32, name="rows")
    y = ops.relu(ops.matmul(x, WEIGHTS, False, False, name="product"), name="relu")
    picked = ops.gather(x, rows, np.int32(0), name="picked")
    y.output(0).set_names({"y"})
    picked.output(0).set_names({"picked"})
    return ov.Model([y, picked], [x, rows])


def check(compiled):
    result = compiled({"x": X, "rows": ROWS})
    np.testing.assert_allclose(result["y"], np.maximum(X @ WEIGHTS, 0), atol=1e-2)
    np.testing.assert_array_equal(result["picked"], half(X)[ROWS])


def test_finds_the_device(core):
    assert "Simulated" in core.get_property("NPU", "FULL_DEVICE_NAME")


def test_compiles_and_runs(core, tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_NPU_SIMULATOR_LOG", str(tmp_path / "log"))
    check(core.compile_model(two_by_two_model(), "NPU", SETTINGS))
    assert (tmp_path / "log").read_text().split() == ["compile", "run"]


def test_exports_and_imports_a_native_binary(core):
    stream = io.BytesIO()
    core.compile_model(two_by_two_model(), "NPU", SETTINGS).export_model(stream)
    check(core.import_model(stream, "NPU", SETTINGS))


def test_queries_layers(core, monkeypatch):
    monkeypatch.setenv("TENON_NPU_SIMULATOR_WITHOUT", "Relu")
    supported = core.query_model(two_by_two_model(), "NPU", SETTINGS)
    assert "product" in supported
    assert "relu" not in supported


def test_reads_the_build_log(core, monkeypatch):
    monkeypatch.setenv("TENON_NPU_SIMULATOR_FAULT", "compile")
    with pytest.raises(RuntimeError, match="injected compile failure"):
        core.compile_model(two_by_two_model(), "NPU", SETTINGS)


@pytest.mark.parametrize("always_cpu", [False, True])
def test_rounds_between_layers_as_numpy_does(core, always_cpu, monkeypatch):
    if always_cpu:
        monkeypatch.setenv("TENON_NPU_SIMULATOR_ALWAYS_CPU", "1")
    values = RANDOM.standard_normal(4096, dtype=np.float32) * np.exp2(
        RANDOM.integers(-28, 18, 4096)
    ).astype(np.float32)
    x = ops.parameter([4096], np.float32)
    model = ov.Model([ops.subtract(ops.multiply(x, np.float32(3)), np.float32(2**-20))], [x])
    with np.errstate(over="ignore"):
        expected = half(half(half(values) * np.float32(3)) - np.float32(2**-20))
    np.testing.assert_array_equal(core.compile_model(model, "NPU", SETTINGS)(values)[0], expected)
