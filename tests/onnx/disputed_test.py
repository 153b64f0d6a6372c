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
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

LIST = Path(__file__).with_name("expected_failures.txt").read_text()
DISPUTED = re.findall(r"^[\w-]+", LIST.partition("# Disputed")[2].partition("\n#")[0], re.M)


def onnx_runtime_agrees(model, feeds, got, _want):
    assert_allclose(got, oracle.run(model, feeds)[0], rtol=1e-5, atol=1e-7)


def it_is_the_exact_transform(model, feeds, got, _want):
    (x,) = (value.astype(np.float64) for value in feeds.values() if value.ndim > 0)
    exact = np.fft.ifft(x[..., 0] + 1j * x[..., 1], axis=1)
    assert_allclose(got, np.stack([exact.real, exact.imag], -1), rtol=1e-7, atol=1e-12)


def only_undefined_elements_differ(model, feeds, got, want):
    assert "fixed point: undefined if OOR" in onnx.defs.get_schema("Cast").doc
    x, limits = feeds["input"], ml_dtypes.iinfo(want.dtype)
    defined = (x >= limits.min) & (x <= limits.max)
    assert defined.any()
    assert_array_equal(got.astype(int)[defined], want.astype(int)[defined])


def each_step_is_rounded_correctly(model, feeds, got, _want):
    """Runs ONNX's evaluator on one node at a time, in f64, and rounds each result to its dtype."""
    values = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer} | feeds
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    for node in model.graph.node:
        inputs = {name: values[name] for name in node.input if name}
        wide = {k: v.astype(np.float64) if v.dtype.kind == "f" else v for k, v in inputs.items()}
        ports = [list(map(helper.make_empty_tensor_value_info, n)) for n in (inputs, node.output)]
        evaluator = ReferenceEvaluator(helper.make_graph([node], "step", *ports), opsets=opsets)
        with np.errstate(all="ignore"):
            (plain,), (exact,) = evaluator.run(None, inputs), evaluator.run(None, wide)
        values[node.output[0]] = exact.astype(plain.dtype)
    assert_array_equal(got, values[model.graph.output[0].name])


EVIDENCE = {
    "test_attention_": each_step_is_rounded_correctly,
    "test_averagepool_": onnx_runtime_agrees,
    "test_cast": only_undefined_elements_differ,
    "test_dft_inverse": it_is_the_exact_transform,
    "test_logsoftmax_": each_step_is_rounded_correctly,
}


@pytest.mark.parametrize("name", DISPUTED)
def test_tenon_is_right(run, name):
    model = node_cases.model(name)
    inputs = node_cases.arrays(name, "input", model.graph.input)
    feeds = {port.name: value for port, value in zip(model.graph.input, inputs, strict=True)}
    (want,) = node_cases.arrays(name, "output", model.graph.output)
    (evidence,) = (check for prefix, check in EVIDENCE.items() if name.startswith(prefix))
    evidence(model, feeds, run(model, feeds)[0], want)
