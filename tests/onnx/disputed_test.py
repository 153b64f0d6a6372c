"""For each node case whose expected values Tenon does not give, the evidence for Tenon's."""

import re
from pathlib import Path

import ml_dtypes
import node_cases
import numpy as np
import onnx
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

LIST = Path(__file__).with_name("expected_failures.txt").read_text()
DISPUTED = re.findall(r"^[\w-]+", LIST.partition("# Disputed")[2].partition("\n#")[0], re.M)


def onnx_runtime_gives_the_same_bits(model, feeds, got, _want):
    assert_array_equal(got, oracle.run(model, feeds)[0])


def onnx_runtime_agrees(model, feeds, got, _want):
    assert_allclose(got, oracle.run(model, feeds)[0], rtol=1e-5, atol=1e-7)


def it_follows_the_formula_of_the_inverse_dft(model, feeds, got, want):
    formula = r"x[m, n] = \frac{1}{N} \sum_{k=0}^{N-1} e^{2 \pi j \frac{k n}{N} } y[m, k]"
    assert formula in onnx.defs.get_schema("DFT").doc
    (y,) = (value.astype(np.float64) for value in feeds.values() if value.ndim > 0)
    k = np.arange(y.shape[1])
    x = np.exp(2j * np.pi * np.outer(k, k) / len(k)) @ (y[..., 0] + 1j * y[..., 1]) / len(k)
    exact = np.stack([x.real, x.imag], -1)
    assert_allclose(got, exact, rtol=1e-7, atol=1e-12)
    # At the case's tolerance, neither the formula nor ONNX Runtime gives what it expects.
    for other in (exact, oracle.run(model, feeds)[0]):
        assert not np.allclose(other, want, rtol=1e-3, atol=1e-7)


def only_undefined_elements_differ(model, feeds, got, want):
    assert "fixed point: undefined if OOR" in onnx.defs.get_schema("Cast").doc
    x, limits = feeds["input"], ml_dtypes.iinfo(want.dtype)
    defined = (x >= limits.min) & (x <= limits.max)
    assert defined.any()
    assert_array_equal(got.astype(int)[defined], want.astype(int)[defined])


def onnx_runtime_agrees_node_by_node(model, feeds, got, _want):
    assert_array_equal(got, oracle.run_node_by_node(model, feeds)[0])


EVIDENCE = {
    "test_attention_": onnx_runtime_agrees_node_by_node,
    "test_averagepool_": onnx_runtime_agrees,
    "test_cast": only_undefined_elements_differ,
    "test_dft_inverse": it_follows_the_formula_of_the_inverse_dft,
    "test_logsoftmax_small_log_probability_float16": onnx_runtime_agrees_node_by_node,
    "test_logsoftmax_small_log_probability_float32": onnx_runtime_gives_the_same_bits,
    "test_logsoftmax_small_log_probability_float64": onnx_runtime_gives_the_same_bits,
}


@pytest.mark.parametrize("name", DISPUTED)
def test_tenon_is_right(run, name):
    model = node_cases.model(name)
    inputs = node_cases.arrays(name, "input", model.graph.input)
    feeds = {port.name: value for port, value in zip(model.graph.input, inputs, strict=True)}
    (want,) = node_cases.arrays(name, "output", model.graph.output)
    (evidence,) = (check for prefix, check in EVIDENCE.items() if name.startswith(prefix))
    evidence(model, feeds, run(model, feeds)[0], want)
