"""Each op whose form or meaning changed, at the opset before the change."""

import numpy as np
import oracle
import pytest
from onnx import TensorProto, helper
from small_models import make_model, run_program

import tenon

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def positive(*shape):
    return np.abs(floats(*shape)) + np.float32(0.5)


def f32(*values):
    return np.array(values, np.float32)


def i64(*values):
    return np.array(values, np.int64)


class Fixed:
    """An input that is an initializer."""

    def __init__(self, array):
        self.array = array


def case(op, opset, *inputs, outputs=1, want=None, **attributes):
    names = ["" if value is None else f"in{i}" for i, value in enumerate(inputs)]
    named = list(zip(names, inputs, strict=True))
    feeds = {name: value for name, value in named if isinstance(value, np.ndarray)}
    constants = {name: value.array for name, value in named if isinstance(value, Fixed)}
    results = [f"out{i}" for i in range(outputs)]
    node = helper.make_node(op, names, results, **attributes)
    model = make_model([node], feeds, results[: len(want or results)], opset, constants)
    return pytest.param(model, feeds, want, id=f"{op}-{opset}")


def running_sum_body():
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "sxty"]
    nodes = [helper.make_node("Add", ["s", "x"], ["t"]), helper.make_node("Neg", ["t"], ["y"])]
    return helper.make_graph(nodes, "body", ports[:2], ports[2:])


X = floats(2, 3, 4, 5)
ROW = floats(3)
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
REGIONS = (floats(1, 2, 8, 8), f32([0, 0, 5, 6], [1.5, 2, 7, 7]), i64(0, 0))
GRID = (floats(1, 2, 4, 5), floats(1, 3, 3, 2))
SCATTER = (floats(3, 3), i64([1, 0, 2], [0, 2, 1]), floats(2, 3))
RESIZE_SCALES = [f32(1, 1, 2, 1.7), f32(1, 1, 0.6, 0.7), f32(1, 1, 0.6, 1.7)]

AGAINST_ORACLE = [
    *(
        case(op, opset, X, **axis)
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for opset, axis in [(7, {}), (7, {"axis": 0}), (11, {"axis": 3}), (12, {"axis": -2})]
    ),
    *(
        case(f"Reduce{kind}", opset, positive(2, 3, 4), **attributes)
        for kind in REDUCTIONS.split()
        for opset, attributes in [
            (7, {}),
            (10, {"axes": [0, 2], "keepdims": 0}),
            (12 if kind == "Sum" else 17, {"axes": [-1]}),
        ]
    ),
    *(
        case("Resize", 10, X, wrap(scales), mode=mode)
        for mode in ("nearest", "linear")
        for scales in RESIZE_SCALES
        for wrap in (Fixed, np.asarray)
    ),
    *(case("Upsample", 7, X, scales=[1, 1, 2, 1.5], mode=mode) for mode in ("nearest", "linear")),
    *(case("Upsample", 9, X, f32(1, 1, 2.5, 3), mode=mode) for mode in ("nearest", "linear")),
    case("Resize", 11, X, Fixed(f32()), Fixed(f32()), i64(2, 3, 7, 3), mode="linear"),
    case("Resize", 11, X, Fixed(f32()), f32(1, 1, 2, 2), mode="cubic"),
    case("Resize", 13, X, None, Fixed(f32()), i64(2, 3, 7, 3)),
    *(
        case(
            "Resize",
            11,
            *(X, Fixed(f32()), f32(1, 1, 0.5, 2.5)),
            coordinate_transformation_mode="tf_half_pixel_for_nn",
            nearest_mode=rounding,
        )
        for rounding in ("floor", "round_prefer_floor")
    ),
    case("Conv", 11, X, floats(2, 3, 2, 2), auto_pad=""),
    case("MaxPool", 22, X, kernel_shape=[2, 2], auto_pad=""),
    case("Clip", 7, X, min=-0.5, max=0.25),
    case("Clip", 10, X, max=0.25),
    case("Clip", 10, X, min=0.0),
    case("Clip", 10, f32(np.inf, -np.inf), min=0.0),
    case("Clip", 7, f32(np.inf, -np.inf)),
    case("Pad", 7, X, pads=[0, 0, 1, 2, 0, 1, 0, -1], value=1.5),
    case("Pad", 10, X.astype(np.float64), pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"),
    case("Pad", 10, X, pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="edge"),
    case("Slice", 9, X, starts=[1, -3], ends=[1000, -1], axes=[1, 3]),
    case("Slice", 7, X, starts=[0, 1], ends=[1, 2]),
    case("Split", 7, X, outputs=2, axis=3, split=[1, 4]),
    case("Split", 11, X, outputs=3, axis=-3),
    case("Split", 13, X, outputs=2, axis=2),
    case("Split", 13, X, i64(3, 2), outputs=2, axis=3),
    case("Squeeze", 7, floats(1, 3, 1, 2), axes=[2]),
    case("Squeeze", 12, floats(1, 3, 1, 2)),
    case("Unsqueeze", 7, X, axes=[0, 3]),
    case("Unsqueeze", 12, X, axes=[-1, 1]),
    case("TopK", 9, X, outputs=2, k=2, axis=1),
    case("TopK", 10, X, i64(3), outputs=2),
    case("Scatter", 9, *SCATTER),
    case("Scatter", 10, *SCATTER, axis=1),
    case("Dropout", 7, X, ratio=0.3),
    case("Dropout", 10, X, ratio=0.3),
    case("BatchNormalization", 7, X, ROW, ROW, ROW, positive(3), spatial=1),
    case("BatchNormalization", 7, X, *(positive(3, 4, 5) for _ in range(4)), spatial=0),
    case("BatchNormalization", 9, X, ROW, ROW, ROW, positive(3), epsilon=0.1),
    case("GroupNormalization", 18, floats(2, 6, 5), ROW, floats(3), num_groups=3),
    case("OneHot", 9, i64(0, 2, 1), np.array(3), f32(-1, 5), axis=0),
    case("RoiAlign", 10, *REGIONS, output_height=2, output_width=3, sampling_ratio=2),
    *(case("GridSample", 16, *GRID, mode=mode) for mode in ("bilinear", "bicubic", "nearest")),
    case("GridSample", 19, *GRID),
    case("DFT", 17, floats(2, 4, 8, 1)),
    case("DFT", 19, floats(2, 4, 8, 2), axis=2),
    *(
        case(
            "Scan",
            8,
            *(lengths, floats(3, 2), floats(3, 4, 2)),
            outputs=2,
            body=running_sum_body(),
            num_scan_inputs=1,
            directions=[direction],
        )
        for direction in (0, 1)
        for lengths in (None, i64(4, 1, 2))
    ),
]

_PER_CHANNEL = ROW.reshape(3, 1, 1)
_MEAN, _VARIANCE = X.mean((0, 2, 3), keepdims=True), X.var((0, 2, 3), keepdims=True)
_A, _B = floats(2, 4), floats(4, 3)
_HALF = [np.array(value, np.float16) for value in (1, 4, 0.5)]

# What ONNX Runtime does not run, or runs otherwise than the specification says.
AGAINST_SPECIFICATION = [
    *(
        case(op, 6, X, ROW, broadcast=1, axis=1, want=[function(X, _PER_CHANNEL)])
        for op, function in {
            "Add": np.add,
            "Sub": np.subtract,
            "Mul": np.multiply,
            "Div": np.divide,
            "Less": np.less,
            "Greater": np.greater,
        }.items()
    ),
    case("Xor", 6, X > 0, ROW > 0, broadcast=1, axis=1, want=[(X > 0) ^ (_PER_CHANNEL > 0)]),
    case("Add", 6, X, X[0, 0], broadcast=1, want=[X + X[0, 0]]),
    case("Gemm", 6, _A, _B, ROW, broadcast=1, want=[_A @ _B + ROW]),
    case("PRelu", 6, X, ROW, want=[np.where(X < 0, X * _PER_CHANNEL, X)]),
    case("Relu", 1, X, consumed_inputs=[0], want=[np.maximum(X, 0)]),
    case("Reshape", 4, X, shape=[0, -1], want=[X.reshape(2, -1)]),
    case("Dropout", 6, X, outputs=2, is_test=1, want=[X, np.ones_like(X)]),
    case("Upsample", 6, X, height_scale=2.0, width_scale=3.0, want=[X.repeat(2, 2).repeat(3, 3)]),
    case("OneHot", 10, i64(-1, 1), i64(2), f32(0, 1), want=[f32([0, 0], [0, 1])]),
    case(
        "BatchNormalization",
        9,
        *(X, f32(1, 1, 1), f32(0, 0, 0), ROW, f32(1, 1, 1)),
        outputs=5,
        want=[(X - _MEAN) / np.sqrt(_VARIANCE + 1e-5), 0.9 * ROW + 0.1 * _MEAN.ravel()],
    ),
    case(
        "BatchNormalization",
        6,
        *(X, f32(1, 1, 1), f32(0, 0, 0), ROW, f32(1, 1, 1)),
        outputs=5,
        is_test=1,
        want=[(X - _PER_CHANNEL) / np.sqrt(np.float32(1 + 1e-5))],
    ),
    case("Relu", 29, X, want=[np.maximum(X, 0)]),
    case("Gemm", 29, _A, _B, want=[_A @ _B]),
    case("Range", 27, *_HALF, stash_type=1, want=[np.arange(1, 4, 0.5, np.float16)]),
    case(
        "SpaceToDepth",
        28,
        f32([[[1, 2], [3, 4]]]),
        blocksize=2,
        mode="DCR",
        want=[f32(1, 2, 3, 4).reshape(1, 4, 1, 1)],
    ),
]


def assert_same(got, want):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=2e-5, strict=True)


@pytest.mark.parametrize(("model", "feeds", "want"), AGAINST_ORACLE + AGAINST_SPECIFICATION)
def test_old_form_keeps_its_meaning(run, model, feeds, want):
    assert_same(run(model, feeds), want or oracle.run(model, feeds))


@pytest.mark.parametrize(("model", "feeds", "want"), AGAINST_ORACLE)
def test_saving_it_again_keeps_its_meaning(model, feeds, want):
    assert_same(oracle.run(tenon.load(model).to_onnx(), feeds), oracle.run(model, feeds))


def test_softmax_is_not_upgraded_for_the_declared_shape_alone():
    model = case("Softmax", 11, floats(1, 3, 1, 1)).values[0]
    program = tenon.load(model).compile("reference", shape={"in0": (2, 3, 4, 5)})
    assert_same(run_program(program, [X]), [np.exp(X) / np.exp(X).sum((1, 2, 3), keepdims=True)])


def test_dropout_that_says_it_is_no_test_trains():
    x = np.ones(4000, np.float32)
    model = case("Dropout", 6, x, outputs=2, is_test=0, ratio=0.75).values[0]
    y, mask = run_program(tenon.load(model).compile("reference"), [x])
    assert_same([y], [4 * mask])
    assert 0.22 < mask.mean() < 0.28


def test_slope_per_channel_needs_a_rank(refused):
    model = case("PRelu", 6, X, ROW).values[0]
    model.graph.input[0].type.tensor_type.ClearField("shape")
    refused(model, "PRelu", "ranks", error=tenon.UnsupportedError)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        (case("Tile", 5, X, i64(2), i64(0)), ["Tile", "opset 5"]),
        (case("Relu", 30, X), ["Relu", "opset 30"]),
        (case("BatchNormalization", 9, X, ROW, ROW, ROW, ROW, outputs=5), ['"out3"']),
    ],
)
def test_form_without_an_upgrade_is_refused_by_name(refused, parameters, words):
    refused(parameters.values[0], *words, error=tenon.UnsupportedError)
