"""Ops that files have in ONNX's domain although no current opset does."""

import numpy as np
import onnx
import oracle
import pytest
from onnx import TensorProto
from single_node import assert_close, case, floats, i64, model_and_feeds
from small_models import run_program

import tenon

IMAGE = floats(2, 3, 6, 7)
X = {"x": IMAGE}
RMS = "SimplifiedLayerNormalization"
BOUNDS = {"starts": i64([1, -4]), "ends": i64([2, 100])}

AGAINST_ORACLE = [
    case("Affine", X, opset=7),
    case("Affine", X, opset=9, alpha=0.5, beta=-2.0),
    case("Scale", X, opset=7, scale=1.5),
    case("ScaledTanh", X, opset=7, alpha=1.5, beta=0.5),
    case("ParametricSoftplus", {"x": IMAGE * 40}, opset=7, alpha=1.5, beta=2.5),
    case("ImageScaler", X, opset=7, scale=0.25, bias=[1.0, -2.0, 3.0]),
    case("Crop", X, opset=7, border=[1, 2, 3, 0]),
    case("Crop", X, opset=7, border=[2, 1, 0, 0], scale=[3, 4]),
    case("DynamicSlice", X | BOUNDS, opset=9),
    case("DynamicSlice", X, BOUNDS | {"axes": i64([1, 3])}, opset=9),
    case("DynamicSlice", {"x": i64([1, 2, 3]), "a": np.int32([1]), "b": np.int32([3])}, opset=9),
    case("ThresholdedRelu", X, opset=7, alpha=0.5),
    *(
        case("MeanVarianceNormalization", X, opset=8, across_channels=a, normalize_variance=v)
        for a in (0, 1)
        for v in (0, 1)
    ),
    case("MemcpyFromHost", X),
    case("MemcpyToHost", {"x": i64([1, 2])}),
    case(RMS, X, {"scale": floats(7)}, opset=14),
    case(RMS, X, {"scale": floats(7)}, opset=21, outputs=2, epsilon=0.5),
    *(case(RMS, X, {"scale": floats(6, 7)}, outputs=2, axis=axis) for axis in (2, -2)),
    *(
        case(RMS, {"x": floats(2, 7, dtype=x)}, {"scale": floats(7, dtype=scale)}, outputs=2)
        for x, scale in [("f2", "f2"), ("f4", "f2"), ("f2", "f4"), ("f8", "f8")]
    ),
]


@pytest.mark.parametrize(("model", "feeds"), AGAINST_ORACLE)
def test_it_gives_what_onnx_runtime_gives(run, model, feeds):
    assert_close(run(model, feeds), oracle.run(model, feeds))


@pytest.mark.parametrize(("model", "feeds"), AGAINST_ORACLE)
def test_it_is_saved_as_standard_ops(model, feeds):
    saved = onnx.load_from_string(tenon.load(model).to_onnx())
    opset = saved.opset_import[0].version
    assert all(onnx.defs.has(node.op_type, opset) for node in saved.graph.node)
    assert_close(oracle.run(saved, feeds), oracle.run(model, feeds))


# ONNX Runtime has no kernel for these.
@pytest.mark.parametrize(
    ("parameters", "want"),
    [
        (case("ConstantFill", {}, opset=7, shape=[2, 3]), np.zeros((2, 3), np.float32)),
        (case("ConstantFill", {}, opset=7, value=2.5), np.float32(2.5)),
        (
            case("ConstantFill", {"x": floats(2, 3)}, opset=7, value=1.5, extra_shape=[4]),
            np.full((2, 3, 4), 1.5, np.float32),
        ),
        (
            case(
                "ConstantFill",
                {"x": np.int32([3, 1])},
                opset=7,
                input_as_shape=1,
                value=7.0,
                dtype=TensorProto.INT64,
            ),
            np.full((3, 1), 7),
        ),
        (
            case("GivenTensorFill", {}, opset=7, values=[1.0, 2.0, 3.0, 4.0], shape=[2, 2]),
            np.float32([[1, 2], [3, 4]]),
        ),
        (
            case(
                "GivenTensorFill", {"x": i64([5, 5])}, opset=7, values=[1.0, 2.0], extra_shape=[1]
            ),
            np.float32([[1], [2]]),
        ),
        (case("ImageScaler", X, opset=7, scale=2.0), IMAGE * 2),
    ],
)
def test_it_gives_what_its_description_says(run, parameters, want):
    assert_close(run(*parameters.values), [np.asarray(want)])


def test_simplified_layer_normalization_becomes_one_node():
    model, _ = model_and_feeds(RMS, X, {"scale": floats(7)})
    saved = onnx.load_from_string(tenon.load(model).to_onnx())
    assert [node.op_type for node in saved.graph.node] == ["RMSNormalization"]


def test_a_crop_follows_the_size_of_the_image():
    model, _ = model_and_feeds("Crop", X, opset=7, border=[1, 2, 3, 0])
    image = floats(1, 3, 9, 8)
    program = tenon.load(model).compile("reference", shape={"x": image.shape})
    assert_close(run_program(program, [image]), [image[:, :, 2:, 1:-3]])


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        (case("Affine", X, opset=7, gamma=1.0), ['Affine "y0"', '"gamma"', "alpha, beta"]),
        (case("Scale", {"x": i64([1])}, opset=7), ["Scale", "dtype i64"]),
        (case("ScaledTanh", X, opset=7, alpha=1.0), ["beta is required"]),
        (case("Crop", X, opset=7, border=[1, 2]), ['Crop "y0"', "border must be 4"]),
        (case("Crop", X, opset=7, border=[-3, 0, 0, 0], scale=[1, 1]), ["negative"]),
        (case("Crop", X, opset=7, border=[2, 2, 0, 0], scale=[5, 5]), ["Crop", "[2,3,5,5]"]),
        (case("ImageScaler", {"x": floats(3, 6, 7)}, opset=7), ["ImageScaler", "rank 4"]),
        (case("ImageScaler", X, opset=7, bias=[1.0, 2.0]), ["ImageScaler", "broadcast"]),
        (case("ConstantFill", X, opset=7, shape=[2]), ["both an input and a shape"]),
        (case("GivenTensorFill", {}, opset=7, values=[1.0], shape=[2]), ["GivenTensorFill"]),
    ],
)
def test_a_wrong_node_is_refused_by_name(refused, parameters, words):
    refused(parameters.values[0], *words)
