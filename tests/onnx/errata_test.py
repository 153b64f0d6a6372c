"""What ONNX corrected after version 1.21, and valid forms that are rare, on every kind of device.

TENON_TEST_DEVICES has the device lists to try, with spaces between.
"""

import itertools
import math
import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from onnx.reference import ReferenceEvaluator
from small_models import make_model, run_program

import tenon

RNG = np.random.default_rng(0)
PLUGINS = Path(os.environ["TENON_BUILD_DIR"]) / "test-plugins"
DEVICES = os.environ.get("TENON_TEST_DEVICES", "reference cpu primitives first_versions,cpu")


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def one_node(op, opset, inputs, outputs=("y",), fixed=(), **attributes):
    """The model and its feeds. An input of None is left out, and those in `fixed` are constants."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    arrays = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    constants = {f"x{i}": arrays.pop(f"x{i}") for i in fixed}
    node = helper.make_node(op, names, outputs, **attributes)
    return make_model([node], arrays, filter(None, outputs), opset, constants), arrays


def by_numpy(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


@pytest.fixture(scope="module", autouse=True)
def plugins():
    for name in ("primitives", "first_versions"):
        tenon.load_plugin(PLUGINS / f"{name}.json")


@pytest.fixture(params=DEVICES.split())
def check(request):
    """Runs a model and compares it with what is wanted, to the precision of the device."""
    found = tenon.devices(request.param.partition(",")[0])
    if not found:
        oracle.missing(f"a device for {request.param}")
    tolerance = 1e-2 if found[0].precision == "half" else 1e-5

    def run(model, feeds, want):
        got = run_program(tenon.load(model).compile(request.param), feeds)
        for a, b in zip(got, want, strict=True):
            assert_allclose(a, b, rtol=tolerance, atol=tolerance, equal_nan=False, strict=True)
        return got

    return run


Q, K, V = floats(2, 4, 3, 8), floats(2, 2, 5, 8), floats(2, 2, 5, 6)
SOME_ROWS_HIDDEN = np.array([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 0, 0, 0, 1]], bool)
WITH_SCORES = ("y", "", "", "scores")


def test_softcap_does_not_let_a_query_see_the_future(check):
    model, feeds = one_node("Attention", 23, [Q, K, V], is_causal=1, softcap=1.5)
    (y,) = check(model, feeds, oracle.run(model, feeds))
    later = V.copy()
    later[:, :, 3:] = 100
    assert_array_equal(check(model, {**feeds, "x2": later}, [y])[0], y)


def test_decoding_from_a_fixed_cache_sees_every_key_in_use(check):
    lengths, q = np.array([4, 2]), Q[:, :, :1]
    rows = [
        oracle.run(*one_node("Attention", 23, [q[[b]], K[[b], :, :n], V[[b], :, :n]]))[0]
        for b, n in enumerate(lengths)
    ]
    inputs = [q, K, V, None, None, None, lengths]
    check(*one_node("Attention", 24, inputs, is_causal=1), [np.concatenate(rows)])


@pytest.mark.parametrize(
    "masks",
    [
        [SOME_ROWS_HIDDEN],
        [np.where(SOME_ROWS_HIDDEN, floats(3, 5), -np.inf).astype(np.float32)],
        [None, None, None, np.array([0, 2])],
    ],
    ids=["bool", "float", "lengths"],
)
def test_a_query_that_sees_no_key_gives_zeros(check, masks):
    inputs = [Q, K, V, *masks]
    model, feeds = one_node(
        "Attention", 24, inputs, WITH_SCORES, is_causal=1, qk_matmul_output_mode=3
    )
    y, scores = check(model, feeds, by_numpy(*with_all_outputs(model, feeds))[::3])
    assert not y[0, :, 1].any() and not scores[0, :, 1].any() and y.any()


def with_all_outputs(model, feeds):
    """ONNX's evaluator cannot leave outputs out."""
    whole = type(model)()
    whole.CopyFrom(model)
    names = ["y", "present_key", "present_value", "scores"]
    whole.graph.node[0].output[:] = names
    del whole.graph.output[:]
    whole.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return whole, feeds


@pytest.mark.parametrize("mode", [1, 2])
def test_scores_are_capped_before_they_are_masked(check, mode):
    inputs = [Q, K, V, floats(3, 5)]
    model, feeds = one_node(
        "Attention", 23, inputs, WITH_SCORES, softcap=1.5, qk_matmul_output_mode=mode
    )
    check(model, feeds, by_numpy(*with_all_outputs(model, feeds))[::3])


def test_sliding_window(check):
    inputs = [Q, K, V, None, None, None, np.array([5, 3])]
    model, feeds = one_node("Attention", 25, inputs, left_window_size=1, right_window_size=1)
    check(model, feeds, by_numpy(model, feeds))


def resize_by_scales(x, scales, fixed=(2,), **attributes):
    attributes.setdefault("coordinate_transformation_mode", "align_corners")
    return one_node("Resize", 19, [x, None, np.float32(scales)], fixed=fixed, **attributes)


def test_aligned_corners_stay_corners(check):
    model, feeds = resize_by_scales(np.float32([[1, 2, 3, 4, 5]]), [1, 0.5], mode="linear")
    check(model, feeds, [np.float32([[1, 5]])])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("fixed", [(2,), ()], ids=["constant", "input"])
def test_align_corners_by_scales(check, mode, fixed):
    model, feeds = resize_by_scales(floats(1, 2, 5, 7), [1, 1, 1.7, 0.6], fixed, mode=mode)
    check(model, feeds, oracle.run(model, feeds))


@pytest.mark.parametrize(("size", "scale"), [(3, 1.5), (5, 1.5), (7, 0.5)])
def test_symmetric_coordinates_that_are_exactly_at_a_pixel(check, size, scale):
    inputs = [np.arange(size, dtype=np.float32), None, np.float32([scale])]
    mode = {"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": "floor"}
    model, feeds = one_node("Resize", 19, inputs, fixed=(2,), **mode)
    count = int(size * scale)
    places = [
        Fraction(size, 2) * (1 - count / (Fraction(scale) * size))
        + Fraction(2 * i + 1, 2) / Fraction(scale)
        - Fraction(1, 2)
        for i in range(count)
    ]
    check(model, feeds, [np.float32([max(math.floor(place), 0) for place in places])])


@pytest.mark.parametrize("transform", ["align_corners", "pytorch_half_pixel", "tf_crop_and_resize"])
def test_an_axis_that_is_scaled_down_to_one_element(check, transform):
    inputs = [floats(5, 7), np.float32([0.25, 0, 1, 0.75]), np.float32([0.3, 0.6])]
    model, feeds = one_node(
        "Resize", 19, inputs, fixed=(1, 2), mode="linear", coordinate_transformation_mode=transform
    )
    check(model, feeds, by_numpy(model, feeds))


@pytest.mark.parametrize(
    ("attributes", "size"),
    list(
        itertools.product(
            [
                {"mode": "linear"},
                {"mode": "cubic"},
                {"nearest_mode": "ceil"},
                {"nearest_mode": "round_prefer_ceil"},
            ],
            [[np.float32([1, 1, 2, 0.6])], [np.float32([]), np.array([1, 2, 5, 3])]],
        )
    ),
)
def test_tf_half_pixel_for_nn(check, attributes, size):
    inputs = [floats(1, 2, 5, 7), np.float32([]), *size]
    attributes = {**attributes, "coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    model, feeds = one_node("Resize", 11, inputs, fixed=range(1, len(inputs)), **attributes)
    check(model, feeds, oracle.run(model, feeds))


@pytest.mark.parametrize(("shape", "ceil_mode"), [((2, 2, 5, 7), 0), ((1, 2, 5, 3), 1)])
def test_unpooling_puts_each_maximum_back_where_it_was(check, shape, ceil_mode):
    x, window = floats(*shape), {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooling = one_node("MaxPool", 22, [x], ("y", "indices"), ceil_mode=ceil_mode, **window)
    pooled, indices = oracle.run(*pooling)
    model, feeds = one_node("MaxUnpool", 22, [pooled, indices, shape], fixed=(2,), **window)
    check(model, feeds, [np.where(np.isin(x, pooled), x, 0)])


@pytest.mark.parametrize("training", [0, 1])
def test_batch_normalization_of_a_vector(check, training):
    x, (scale, bias, mean, variance) = floats(6), np.float32([[2], [1], [0.5], [4]])
    outputs = ("y", "running_mean", "running_var")[: 1 + 2 * training]
    inputs = [x, scale, bias, mean, variance]
    model, feeds = one_node("BatchNormalization", 15, inputs, outputs, training_mode=training)
    running = [0.9 * mean + 0.1 * x.mean(), 0.9 * variance + 0.1 * x.var()] if training else []
    if training:
        mean, variance = x.mean(), x.var()
    check(model, feeds, [(x - mean) / np.sqrt(variance + 1e-5) * scale + bias, *running])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (one_node("Attention", 23, [Q, K, V], is_causal=1), None),
        (one_node("Attention", 23, [Q, K, V], WITH_SCORES, softcap=2.0), None),
        (one_node("Attention", 23, [Q, K, V], is_causal=1, softcap=2.0), "softcap"),
        (one_node("Attention", 23, [Q, K, V, SOME_ROWS_HIDDEN]), "NaN"),
        (one_node("Attention", 24, [Q, K, V, None, None, None, [1, 2]]), "key_lengths"),
        (one_node("Attention", 23, [Q, K, V], WITH_SCORES, qk_matmul_output_mode=1), "mode"),
        (one_node("Attention", 25, [Q, K, V], left_window_size=1), "left_window_size"),
        (one_node("MaxUnpool", 22, [floats(1, 1, 1), [[[0]]]], kernel_shape=[2]), None),
        (
            one_node("MaxUnpool", 22, [floats(1, 1, 1), [[[0]]], [1, 1, 3]], kernel_shape=[2]),
            "output_shape",
        ),
        (resize_by_scales(floats(3, 5), [1, 2], mode="linear"), None),
        (resize_by_scales(floats(3, 5), [1, 0.5], mode="linear", antialias=1), "whole scales"),
    ],
)
def test_a_claim_of_version_1_gets_only_the_nodes_that_it_computes_rightly(model, reason):
    steps = tenon.load(model[0]).compile("first_versions,reference").report()["steps"]
    (step,) = (step for step in steps if step["kind"] == "kernel")
    assert step["device"] == ("reference:0" if reason else "first_versions:0")
    assert all(reason in each["reason"] for each in step["declined"])


def test_such_a_claim_gets_fractional_scales_as_sizes():
    model, feeds = resize_by_scales(floats(2, 5), [1, 0.7], mode="linear")
    program = tenon.load(model).compile("first_versions")
    (node,) = program.placed_graph().describe()["nodes"]
    assert node["op"] == "Resize" and node["inputs"][2] == -1
    assert_allclose(run_program(program, feeds)[0], oracle.run(model, feeds)[0], rtol=1e-6)
