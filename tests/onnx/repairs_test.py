"""Files that bend the specification, but that ONNX Runtime runs and that have one meaning."""

import numpy as np
import onnx
import oracle
import pytest
from onnx import helper, numpy_helper
from single_node import assert_close, case, floats, i64, model_and_feeds
from small_models import make_model, run_program

import tenon

X = {"x": floats(2, 3, 4, 5)}
MATRIX = {"x": floats(3, 4)}
FRAMES = {"step": i64(4), "window": floats(8)}
REGIONS = {"x": floats(1, 2, 8, 8), "boxes": np.float32([[0, 0, 5, 6]]), "images": i64([0])}
SCALES = np.float32([1, 1, 2, 2])
WEIGHTS = np.float32([1, 2, 3])


def recurrent(op, gates, activations, **attributes):
    weights = {"w": floats(1, gates * 4, 3), "r": floats(1, gates * 4, 4)}
    feeds = {"x": floats(5, 2, 3)}
    return case(op, feeds, weights, hidden_size=4, activations=activations, **attributes)


def with_constants(initializers=(), nodes=()):
    """Adds `w`, which is given once for each of these tensors, to `x`."""
    feeds = {"x": floats(3)}
    constants = [helper.make_node("Constant", [], ["w"], value=tensor) for tensor in nodes]
    model = make_model([*constants, helper.make_node("Add", ["x", "w"], ["y"])], feeds, ["y"])
    model.graph.initializer.extend(initializers)
    return model, feeds


RAW = numpy_helper.from_array(WEIGHTS, "w")
LISTED = helper.make_tensor("w", onnx.TensorProto.FLOAT, [3], WEIGHTS)
SPARSE = helper.make_sparse_tensor(RAW, numpy_helper.from_array(i64([0, 2, 5])), [2, 3])


def old_layer_normalization(x, scale, **more):
    weights = {"scale": floats(5, dtype=scale), "bias": floats(5, dtype=scale)}
    return case("LayerNormalization", {"x": floats(2, 5, dtype=x)}, weights, opset=12, **more)


BENT = [
    pytest.param(*with_constants([RAW, LISTED]), id="initializer twice"),
    pytest.param(*with_constants(nodes=[RAW, LISTED]), id="Constant twice"),
    pytest.param(*with_constants([RAW], [LISTED]), id="initializer and Constant"),
    pytest.param(*with_constants(nodes=[SPARSE]), id="sparse value"),
    case("STFT", {"x": floats(2, 32)}, FRAMES),
    recurrent("LSTM", 4, ["sigmoid", "tanh", "RELU"]),
    recurrent("GRU", 3, ["hardsigmoid", "softsign"], activation_alpha=[0.3], activation_beta=[0.4]),
    case("RoiAlign", REGIONS, mode="AVG"),
    case("ScatterElements", {"x": floats(4), "at": i64([1]), "new": floats(1)}, reduction="None"),
    case("Resize", X, {"roi": None, "scales": SCALES}, mode="linear", nearest_mode=""),
    case("Squeeze", {"x": floats(2, 1, 3)}, {"axes": i64([1, 1])}),
    case("Squeeze", {"x": floats(2, 1, 3)}, opset=11, axes=[1, -2]),
    case("ReduceSum", X, {"axes": i64([-1, 1, 3])}),
    case("ReduceMean", X, opset=13, axes=[1, 0, -3], keepdims=0),
    case("Expand", {"x": floats(1)}, {"shape": i64(4)}),
    case("Expand", {"x": floats(4)}, {"shape": i64([[2, 4]])}),
    case("Pad", MATRIX | {"pads": i64([[1, 0, 2, 1]])}),
    case("Resize", X, {"roi": None, "scales": SCALES[None]}),
    case("Resize", X, {"roi": None, "scales": None, "sizes": i64([[2, 3, 8, 7]])}),
    case("Upsample", X, {"scales": SCALES[None]}, opset=9),
    case("Compress", MATRIX | {"keep": floats(3, 4) > 0}),
    case("Split", MATRIX | {"lengths": i64([])}, opset=13, outputs=2, axis=1),
    case("PRelu", {"x": floats(4)}, {"slope": floats(3, 4)}),
    case("PRelu", {"x": floats(3, 1)}, {"slope": floats(1, 4)}),
    case(
        "GroupNormalization", {"x": floats(2, 4, 3)}, {"s": floats(1), "b": floats(1)}, num_groups=2
    ),
    case("MeanVarianceNormalization", {"x": floats(2, 3, 4)}),
    case("MeanVarianceNormalization", MATRIX),
    case("LayerNormalization", MATRIX, {"scale": floats(4)}, epsion=0.5),
    case("LayerNormalization", MATRIX, {"scale": floats(4)}, stash_type=0),
    old_layer_normalization(np.float32, np.float32, outputs=3),
    old_layer_normalization(np.float16, np.float32, outputs=3),
    old_layer_normalization(np.float32, np.float16),
]


@pytest.mark.parametrize(("model", "feeds"), BENT)
def test_it_gives_what_onnx_runtime_gives(run, model, feeds):
    assert_close(run(model, feeds), oracle.run(model, feeds))


@pytest.mark.parametrize(("model", "feeds"), BENT)
def test_it_is_saved_as_a_standard_model(model, feeds):
    saved = onnx.load_from_string(tenon.load(model).to_onnx())
    onnx.shape_inference.infer_shapes(saved, check_type=True, strict_mode=True)
    assert_close(oracle.run(saved, feeds), oracle.run(model, feeds))


@pytest.mark.parametrize("shape", [(2, 32), (2, 32, 1), (2, 32, 2)])
def test_a_signal_of_unknown_rank_may_have_either_form(run, shape):
    model, feeds = model_and_feeds("STFT", {"x": floats(*shape)}, FRAMES, onesided=0)
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert_close(run(model, feeds), oracle.run(model, feeds))


def test_a_repair_does_not_fix_the_declared_sizes():
    model, _ = model_and_feeds("Compress", MATRIX | {"keep": floats(3, 4) > 0})
    x = floats(5, 2)
    program = tenon.load(model).compile("reference", shape={"x": x.shape, "keep": x.shape})
    assert_close(run_program(program, [x, x > 0]), [x[x > 0]])


def test_a_repaired_input_with_a_default_can_be_replaced():
    model, feeds = model_and_feeds("Expand", {"x": floats(1)}, {"shape": i64(4)})
    model.graph.input.append(helper.make_tensor_value_info("shape", onnx.TensorProto.INT64, []))
    program = tenon.load(model).compile("reference")
    assert_close(run_program(program, feeds), [feeds["x"].repeat(4)])
    assert_close(run_program(program, feeds | {"shape": i64(2)}), [feeds["x"].repeat(2)])


@pytest.mark.parametrize("other", [WEIGHTS + 1, WEIGHTS[None], WEIGHTS.astype(np.float64)])
def test_constants_of_one_name_must_be_the_same(refused, other):
    second = numpy_helper.from_array(other, "w")
    for model, _ in (with_constants([RAW, second]), with_constants(nodes=[RAW, second])):
        refused(model, '"w"', "twice", "different")


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        (recurrent("GRU", 3, ["sigmoid", "gelu"]), ['"gelu"', "Softsign"]),
        (
            case(
                "ScatterND", {"x": floats(4), "at": i64([[1]]), "new": floats(1)}, reduction="Add"
            ),
            ['"Add"'],
        ),
        (case("Resize", X, {"roi": None, "scales": SCALES}, nearest_mode=""), ["nearest_mode"]),
        (case("Pad", MATRIX, {"pads": i64([[1, 0], [2, 1]])}), ["pads", "rank 1"]),
        (case("Unsqueeze", MATRIX, {"axes": i64([1, 1])}), ["twice"]),
        (case("ReduceMax", X, keepdims=2), ['ReduceMax "y0"', "keepdims is 2"]),
        (case("MaxPool", X, kernel_shape=[2, 2], ceil_mode=-1), ["ceil_mode is -1"]),
    ],
)
def test_what_has_two_meanings_is_refused_with_the_cause(refused, parameters, words):
    refused(parameters.values[0], *words)
