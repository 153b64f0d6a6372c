"""The benchmark command must notice wrong outputs, and must run. Nothing here asserts a speed."""

import json
import math
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import report
import run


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
