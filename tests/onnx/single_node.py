"""Models of one node, as parameters of a test."""

import numpy as np
import pytest
from onnx import helper
from small_models import make_model

RNG = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return RNG.standard_normal(shape).astype(dtype)


def i64(values):
    return np.array(values, np.int64)


def model_and_feeds(op, feeds, constants=None, opset=21, outputs=1, **attributes):
    """The node's inputs are the feeds and then the constants. A constant of None is left out."""
    constants = constants or {}
    inputs = [*feeds, *("" if value is None else name for name, value in constants.items())]
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, inputs, results, **attributes)
    given = {name: value for name, value in constants.items() if value is not None}
    return make_model([node], feeds, results, opset, given), feeds


def case(op, *arguments, **attributes):
    return pytest.param(*model_and_feeds(op, *arguments, **attributes), id=op)


def assert_close(got, want):
    for a, b in zip(got, want, strict=True):
        # Two roundings to f16 may differ by a step each.
        tolerance = 2e-3 if b.dtype == np.float16 else 2e-5
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)
