"""For each case of half_precision_cases.txt, the evidence that f16 is the cause.

Runs inside scripts/with-npu-simulator.sh.
"""

import re
from pathlib import Path

import node_cases
import numpy as np
import oracle
import pytest
from devices import runtime_with
from onnx.reference import ReferenceEvaluator
from small_models import run_program

import tenon

LIST = Path(__file__).with_name("half_precision_cases.txt").read_text()
NAMES = re.findall(r"^\w+", LIST, re.M)
SMALL_LOSSES = [name for name in NAMES if "small_loss" in name]


def to_half(array):
    with np.errstate(over="ignore"):
        return array.astype(np.float16).astype(array.dtype) if array.dtype.kind == "f" else array


def run_case(name):
    """The case's model and inputs, and what the NPU gives."""
    model = node_cases.model(name)
    inputs = node_cases.arrays(name, "input", model.graph.input)
    feeds = {port.name: value for port, value in zip(model.graph.input, inputs, strict=True)}
    program = tenon.load(model, runtime=runtime_with("level_zero")).compile("level_zero,cpu")
    return model, feeds, run_program(program, feeds)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in SMALL_LOSSES])
def test_an_oracle_agrees_when_every_tensor_is_rounded_to_f16(name):
    model, feeds, outputs = run_case(name)
    if model.opset_import[0].version < 29:
        expected = oracle.run_node_by_node(model, feeds, store=to_half)
    else:
        # ONNX Runtime does not load these yet.
        rounded = {name: to_half(value) for name, value in feeds.items()}
        with np.errstate(divide="ignore"):
            expected = map(to_half, ReferenceEvaluator(model).run(None, rounded))
    for got, want in zip(outputs, expected, strict=True):
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=2e-3, equal_nan=False)
        else:
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("name", SMALL_LOSSES)
def test_a_loss_comes_from_the_nearest_f16_where_onnx_runtime_loses_it(name):
    model, feeds, (loss, log_prob) = run_case(name)
    expected_loss, expected_log_prob = node_cases.arrays(name, "output", model.graph.output)
    assert not oracle.run(model, feeds)[0].any()
    np.testing.assert_array_equal(log_prob, to_half(expected_log_prob))
    rounding = log_prob.max() / expected_log_prob.max()
    np.testing.assert_allclose(loss, expected_loss * rounding, rtol=2e-3)
