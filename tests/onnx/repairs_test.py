"""Files that bend the specification, but that ONNX Runtime runs and that have one meaning."""

import numpy as np
import onnx
import oracle
import pytest
from onnx import helper, numpy_helper
from small_models import make_model

import tenon

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def case(name, op, feeds, constants=None, opset=21, outputs=1, **attributes):
    """One node, whose inputs are the feeds and then the constants."""
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, [*feeds, *(constants or {})], results, **attributes)
    return pytest.param(make_model([node], feeds, results, opset, constants), feeds, id=name)


def recurrent(op, gates, activations, **attributes):
    weights = {"w": floats(1, gates * 4, 3), "r": floats(1, gates * 4, 4)}
    feeds = {"x": floats(5, 2, 3)}
    return case(op, op, feeds, weights, hidden_size=4, activations=activations, **attributes)


def with_initializer_twice(second):
    node = helper.make_node("Add", ["x", "w"], ["y"])
    model = make_model([node], {"x": floats(3)}, ["y"], constants={"w": np.float32([1, 2, 3])})
    model.graph.initializer.append(second)
    return model


BENT = [
    case("signal of rank 2", "STFT", {"x": floats(2, 32)}, {"step": np.int64(4), "w": floats(8)}),
    recurrent("LSTM", 4, ["sigmoid", "tanh", "RELU"]),
    recurrent("GRU", 3, ["hardsigmoid", "softsign"], activation_alpha=[0.3], activation_beta=[0.4]),
    pytest.param(
        with_initializer_twice(helper.make_tensor("w", onnx.TensorProto.FLOAT, [3], [1, 2, 3])),
        {"x": floats(3)},
        id="initializer twice",
    ),
]


def assert_same(got, want):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=2e-5, strict=True)


@pytest.mark.parametrize(("model", "feeds"), BENT)
def test_it_gives_what_onnx_runtime_gives(run, model, feeds):
    assert_same(run(model, feeds), oracle.run(model, feeds))


@pytest.mark.parametrize(("model", "feeds"), BENT)
def test_it_is_saved_as_a_standard_model(model, feeds):
    saved = tenon.load(model).to_onnx()
    onnx.checker.check_model(saved, full_check=True)
    assert_same(oracle.run(saved, feeds), oracle.run(model, feeds))


@pytest.mark.parametrize(
    "second", [np.float32([1, 2, 4]), np.float32([[1, 2, 3]]), np.float64([1, 2, 3])]
)
def test_initializers_of_one_name_must_be_the_same(refused, second):
    model = with_initializer_twice(numpy_helper.from_array(second, "w"))
    refused(model, '"w"', "twice", "different")


def test_unknown_activation_is_refused_as_it_was_spelt(refused):
    refused(recurrent("GRU", 3, ["sigmoid", "gelu"]).values[0], '"gelu"', "Softsign")
