"""The benchmark command must notice wrong outputs, and must run. Nothing here asserts a speed."""

import json
import math
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
import report
import run
import staged
from runtimes import Settings, Tenon


@pytest.mark.parametrize(
    ("actual", "error"),
    [
        ([[1, -4], [1]], 0),
        ([[1, -4], [1.5]], 0.5),
        ([[2, -4], [1]], 0.25),
        ([[1, -4], [math.nan]], math.inf),
        ([[1], [1]], math.inf),
        ([[1, -4]], math.inf),
    ],
)
def test_error_is_relative_to_each_outputs_largest_value(actual, error):
    expected = [np.array([1.0, -4.0]), np.array([1.0])]
    assert run.relative_error([np.array(output) for output in actual], expected) == error


TWO_QUANTIZERS = """
<ir_version: 8, opset_import: ["" : 17]> main (float[4096] x) => (float[4096] y)
<float first = {%r}, float second = {%r}> {
  a = Add(x, first)
  q, scale, zero = DynamicQuantizeLinear(a)
  b = DequantizeLinear(q, scale, zero)
  c = Mul(b, x)
  r, scale2, zero2 = DynamicQuantizeLinear(c)
  d = DequantizeLinear(r, scale2, zero2)
  y = Add(d, second)
}"""


@pytest.mark.parametrize(
    ("first", "second", "right"),
    [(0.0, 0.0, True), (1e-4, 0.0, True), (3e-3, 0.0, False), (0.0, 3e-3, False)],
)
def test_a_quantised_model_may_differ_only_at_near_ties(first, second, right, tmp_path):
    """The runtime under test is wrong by `first` before a rounding, and `second` after the last."""
    path, flawed = tmp_path / "model.onnx", tmp_path / "flawed.onnx"
    onnx.save(onnx.parser.parse_model(TWO_QUANTIZERS % (0.0, 0.0)), path)

    def load(source):
        model = onnx.load(source)
        for constant, value in zip(model.graph.initializer, (first, second), strict=True):
            constant.float_data[0] = value
        onnx.save(model, flawed)
        return Tenon(flawed, Settings(1, build=os.environ["TENON_BUILD_DIR"]))

    inputs = {"x": np.random.default_rng(0).uniform(-1, 2, 4096).astype(np.float32)}
    expected, error = staged.follow(path, inputs, load)
    error = max(error, run.relative_error(load(path).run(inputs), expected))
    assert (error <= 2e-4) == right


STORED_SCALE = """
<ir_version: 8, opset_import: ["" : 17]> main (float[4096] x) => (float[4096] y)
<float flaw = {0.0}, float scale = {0.01}, int8 zero = {-5}> {
  a = Add(x, flaw)
  q = QuantizeLinear(a, scale, zero)
  y = DequantizeLinear(q, scale, zero)
}"""


@pytest.mark.parametrize(("flaw", "right"), [(1e-4, True), (3e-3, False)])
def test_roundings_with_a_stored_scale_are_checked_too(flaw, right, tmp_path):
    onnx.save(onnx.parser.parse_model(STORED_SCALE), path := tmp_path / "model.onnx")

    def load(source):
        model = onnx.load(source)
        model.graph.initializer[0].float_data[0] = flaw
        onnx.save(model, flawed := tmp_path / "flawed.onnx")
        return Tenon(flawed, Settings(1, build=os.environ["TENON_BUILD_DIR"]))

    inputs = {"x": np.random.default_rng(0).uniform(-1, 2, 4096).astype(np.float32)}
    expected, error = staged.follow(path, inputs, load)
    assert run.relative_error(load(path).run(inputs), expected) == 0
    assert (error <= 2e-4) == right


def test_a_row_shows_a_missed_goal_and_a_wrong_output():
    row = report.row(report.Result("a", 1, 1.2, 1.1, error=0.5, right=False))
    assert "missed" in row
    assert "WRONG" in row


def test_the_command_measures_tenon_beside_a_peer(tmp_path):
    build = os.environ["TENON_BUILD_DIR"]
    results, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    command = [sys.executable, run.__file__, "cost per node", "--threads=1", "--rounds=1"]
    command += [f"--build={build}", f"--json={results}", f"--chart={chart}"]
    subprocess.run(command, check=True, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
    (result,) = json.loads(results.read_text())["results"]
    assert set(result["medians"]) == {"Tenon", "ONNX Runtime"}
    assert result["error"] < 1e-6
    assert any("cost per node" in text for text in ElementTree.parse(chart).getroot().itertext())
