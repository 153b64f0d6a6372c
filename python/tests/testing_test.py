"""tenon.testing."""

import numpy as np
import pytest

import tenon
from tenon.testing import assert_close, difference, every_device  # noqa: F401

ONE = np.ones(1, np.float32)


def test_each_op_and_precision_has_its_tolerance():
    assert_close(np.nextafter(ONE, 2), ONE, op="Add")
    assert difference(np.nextafter(ONE, 2), ONE, op="Transpose")
    assert difference(ONE * 1.0001, ONE)
    assert_close(ONE * 1.0001, ONE, model=True)
    assert_close(ONE * 1.001, ONE, precision="half")
    assert difference(ONE * 1e-4, ONE * 0, op="MatMul")
    assert_close(ONE * 1e-4, ONE * 0, op="MatMul", operands=[ONE * 1000])


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        ({"a": [ONE, ONE]}, {"a": ([1], [2])}, r"item a: item 1: .* at \[0\], is 1 instead of 2"),
        (ONE, np.ones(1), r"it is f32\[1\] instead of f64\[1\]"),
        (ONE, 1, r"it is f32\[1\] instead of f32\[\]"),
        ([ONE], [ONE, ONE], "instead of list"),
        (ONE * np.nan, ONE, "is nan instead of 1"),
        ((ONE, "a"), (ONE, "b"), "item 1"),
    ],
)
def test_a_failure_says_where(actual, expected, words):
    with pytest.raises(AssertionError, match=words):
        assert_close(actual, expected)


def test_the_fixture_makes_each_device_current(every_device):  # noqa: F811
    program = tenon.function(tenon.ops.Relu).trace(ONE).compile()
    assert program.report()["devices"] == [every_device.id]
    y = tenon.asarray([1.0, -2.0]) * 2
    assert y.device == (None if every_device.host_memory else every_device.id)
    assert_close(y, [2, -4], op="Mul", precision=every_device.precision)
