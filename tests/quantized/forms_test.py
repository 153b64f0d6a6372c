"""Each spelling of quantisation reaches a plugin as a quantised node that means the same.

The `forms` plugin computes from the node's description alone, and ONNX Runtime from the file.
"""

import os

import numpy as np
import onnx
import oracle
import pytest
from builder import Builder, assert_same_steps

import tenon

RUNTIME = tenon.Runtime()
for plugin in ("forms", "primitives", "whole"):
    RUNTIME.load_plugin(f"{os.environ['TENON_TEST_PLUGIN_DIR']}/{plugin}.json")

CASES = {}


def case(*quantized, share=0.02):
    """Registers a model, with the nodes that it must become."""

    def register(build):
        CASES[build.__name__] = (build, list(quantized), share)
        return build

    return register


def image(b, dtype="u8", zero_point=120):
    return b.dq(b.input(dtype, 2, 4, 6, 7), 0.02, zero_point, dtype)


def conv(b, x, scale=0.02, **attributes):
    scales = b.scales(0.004, 4)
    weights = b.dq(b.integers("i8", (4, 4, 3, 3)), scales, [0] * 4, "i8", axis=0)
    bias = b.dq(b.integers("i32", 4, 9000), np.float32(scale) * scales, axis=0)
    return b.Conv(x, weights, bias, pads=[1, 1, 1, 1], **attributes)


@case("Conv")
def convolution(b):
    return b.q(conv(b, image(b), strides=[2, 1]), 0.03, 100)


@case("Conv")
def clamps(b):
    return b.q(b.Clip(b.Relu(conv(b, image(b, "i8", -5))), -1.0, 1.234), 0.03, -20, "i8")


@case("Conv")
def clamp_between_equal_quantizations(b):
    return b.q(b.Relu(b.qdq(conv(b, image(b)), 0.03, 0, "i8")), 0.03, 0, "i8")


@case("Conv", "Identity")
def clamp_between_other_quantizations(b):
    return b.q(b.Relu(b.qdq(conv(b, image(b)), 0.03, 0, "i8")), 0.011, 7)


@case("Conv")
def float_result(b):
    return conv(b, image(b))


@case("Conv", share=0.05)
def float_bias(b):
    weights = b.dq(b.integers("u8", (5, 4, 1, 1)), 0.004, 131)
    return b.q(b.Conv(image(b), weights, b.scales(0.5, 5)), 0.01, 100)


@case("Conv", share=0.05)
def bias_in_another_scale(b):
    weights = b.dq(b.integers("i8", (5, 4, 1, 1)), 0.004)
    return b.q(b.Conv(image(b), weights, b.dq(b.integers("i8", 5), 0.007, 3, "i8")), 0.01, 100)


@case("Conv")
def bias_too_fine_for_the_sums(b):
    x = b.dq(b.input("i8", 1, 1, 30), 1.0)
    y = b.Conv(x, b.dq(np.int8([[[1]]]), 1.0), np.float32([0.4]))
    return b.q(y, 0.01, 0, "i16")


@case("Conv")
def bias_that_fills_32_bits(b):
    scales = np.float32([0.004, 1e-8, 2e-8])
    weights = b.dq(b.integers("i8", (3, 4, 3, 3)), scales, axis=0)
    bias = b.dq(np.int32([7, 2**31 - 9, -(2**31)]), np.float32(0.02) * scales, axis=0)
    return b.q(b.Conv(image(b), weights, bias), 0.03, 100)


@case("ConvTranspose")
def transposed_convolution(b):
    scales = b.scales(0.004, 3)
    weights = b.dq(b.integers("i8", (4, 3, 2, 2)), scales, axis=1)
    bias = b.dq(b.integers("i32", 3, 9000), np.float32(0.02) * scales, axis=0)
    return b.q(b.ConvTranspose(image(b), weights, bias, strides=[2, 2]), 0.02, 128)


@case("Gemm")
def sixteen_bits(b):
    x = b.dq(b.input("u16", 5, 9), 1e-4, 30000, "u16")
    weights = b.dq(b.integers("i4", (6, 9)), b.scales(0.1, 6), axis=0)
    return b.q(b.Gemm(x, weights, b.scales(1.0, (1, 6)), transB=1), 0.002, -7, "i16")


@case()
def scaled_gemm(b):
    weights = b.dq(b.integers("i8", (9, 6)), 0.01)
    return b.q(b.Gemm(b.dq(b.input("i8", 5, 9), 0.01), weights, alpha=0.5), 0.02, 128)


@case()
def scales_along_the_summed_axis(b):
    weights = b.dq(b.integers("i8", (6, 6)), b.scales(0.01, 6), axis=0)
    return b.q(b.MatMul(b.dq(b.input("i8", 5, 6), 0.01), weights), 0.02, 128)


@case()
def negative_scale(b):
    return b.q(b.Sigmoid(b.dq(b.input("i8", 50), -0.03)), 0.004)


@case("MatMul")
def weights_transposed_after_quantization_aware_training(b):
    scales = b.scales(0.01, 6)
    stored = b.QuantizeLinear(b.scales(0.5, (6, 6)), scales, np.zeros(6, np.int8), axis=0)
    weights = b.Transpose(b.dq(stored, scales, [0] * 6, "i8", axis=0), perm=[1, 0])
    return b.q(b.MatMul(b.dq(b.input("i8", 2, 5, 6), 0.01), weights), 0.02, 128)


def blocks(b, dtype, shape, scales_shape, axis):
    scales = b.scales(0.1, scales_shape) * b.rng.choice(np.float32([-1, 0, 1, 1]), scales_shape)
    stored, zero_points = b.integers(dtype, shape), b.integers(dtype, scales_shape)
    return b.DequantizeLinear(stored, scales, zero_points, axis=axis, block_size=16)


@case("MatMul")
def four_bit_blocks(b):
    return b.MatMul(b.input("f32", 3, 40), blocks(b, "u4", (40, 6), (3, 6), 0))


@case("MatMul")
def transposed_two_bit_blocks(b):
    return b.MatMul(b.input("f32", 3, 32), b.Transpose(blocks(b, "i2", (6, 32), (6, 2), 1)))


@case("Gather", "MatMul")
def embeddings_tied_to_the_output(b):
    table = blocks(b, "i4", (256, 32), (256, 2), 1)
    rows = b.Gather(table, b.Cast(b.input("u8", 5), to=onnx.TensorProto.INT64))
    return b.MatMul(rows, b.Transpose(table))


@case("Conv")
def qlinear_convolution(b):
    # Without VNNI, ONNX Runtime's sums saturate with larger weights.
    x, weights = b.input("u8", 2, 4, 6, 7), b.integers("i8", (5, 4, 3, 3), 63)
    scales, bias = b.scales(0.004, 5), b.integers("i32", 5, 9000)
    return b.QLinearConv(
        x, 0.02, np.uint8(120), weights, scales, np.int8(0), 0.03, np.uint8(9), bias, pads=[1] * 4
    )


@case("MatMul")
def qlinear_product_of_two_inputs(b):
    x, y = b.input("u8", 2, 5, 9), b.input("u8", 2, 9, 4)
    return b.QLinearMatMul(x, 0.02, np.uint8(120), y, 0.01, np.uint8(130), 0.05, np.uint8(128))


@case("Conv")
def integer_convolution_with_bias_and_scales(b):
    sums = b.ConvInteger(b.input("u8", 2, 4, 6), b.integers("u8", (5, 4, 3)), *np.uint8([120, 99]))
    sums = b.Add(sums, b.integers("i32", (5, 1), 9000))
    y = b.Mul(b.scales(1e-4, (1, 5, 1)), b.Cast(sums, to=onnx.TensorProto.FLOAT))
    return b.q(b.Relu(y), 0.03, 10)


@case("MatMul")
def a_single_block_that_is_transposed(b):
    weights = b.DequantizeLinear(
        b.integers("i8", (1, 32)), np.float32([[0.1]]), axis=1, block_size=32
    )
    return b.MatMul(b.input("f32", 2, 32), b.Transpose(weights))


@case()
def scales_that_only_the_run_knows(b):
    x, scale, zero_point = b.DynamicQuantizeLinear(b.input("f32", 3, 9), outputs=3)

    def product():
        sums = b.MatMulInteger(x, b.integers("i8", (9, 6), 63), zero_point, b.integers("i8", 6, 9))
        return b.Mul(b.Cast(sums, to=onnx.TensorProto.FLOAT), b.Mul(scale, b.scales(0.01, 6)))

    return b.Sub(product(), product())


@case("Conv", "Add", "Sigmoid", "Mul", "Concat", "GlobalAveragePool", share=0.1)
def shared_dequantization(b):
    x = image(b)
    total = b.qdq(b.Relu(b.Add(b.qdq(conv(b, x), 0.03, 128), x)), 0.02)
    gated = b.qdq(b.Mul(total, b.qdq(b.Sigmoid(total), 1 / 256)), 0.02)
    return b.q(b.GlobalAveragePool(b.qdq(b.Concat(gated, x, axis=1), 0.03, 80)), 0.01, 80)


@case("Add", "Mul")
def constant_operands(b):
    y = b.qdq(b.Add(image(b), b.dq(b.integers("u8", (4, 1, 1)), 0.01, 3)), 0.031, 100)
    return b.q(b.Mul(y, 0.37), 0.01, 100)


@case("Pad", "Resize", "AveragePool")
def float_parameters(b):
    y = b.qdq(b.Pad(image(b), np.int64([0, 0, 1, 2] * 2), b.dq(np.int8(9), 0.1)), 0.02, 120)
    y = b.qdq(b.Resize(y, None, np.float32([1, 1, 2, 2])), 0.02, 120)
    return b.q(b.AveragePool(y, kernel_shape=[3, 3]), 0.0213, 120)


@case()
def data_that_only_moves(b):
    y = b.qdq(b.MaxPool(image(b), kernel_shape=[2, 2]), 0.02, 120)
    first, second = b.Split(b.Transpose(b.qdq(y, 0.02, 120)), num_outputs=2, outputs=2)
    return b.q(b.Flatten(first), 0.02, 120), b.q(second, 0.02, 120)


@case("Identity")
def data_that_moves_to_another_scale(b):
    return b.q(b.Transpose(image(b)), 0.031, 5, "i8")


@case("MaxPool")
def pooling_of_sixteen_bits(b):
    x = b.dq(b.input("i16", 1, 2, 9), 0.001)
    return b.q(b.MaxPool(x, kernel_shape=[3]), 0.001, 0, "i16")


@case("Conv", "Gemm")
def quantization_left_out_around_moves(b):
    pooled = b.qdq(b.MaxPool(b.Relu(conv(b, image(b))), kernel_shape=[3, 3], strides=[3, 3]), 0.03)
    flat = b.Reshape(pooled, b.Concat(b.Shape(pooled, end=1), np.int64([-1]), axis=0))
    return b.q(b.Gemm(flat, b.dq(b.integers("i8", (16, 9)), 0.004)), 0.04, 128)


def prepare(name):
    b = Builder()
    outputs = CASES[name][0](b)
    model = b.model(*([outputs] if isinstance(outputs, str) else outputs))
    return tenon.load(model.SerializeToString(), runtime=RUNTIME), model, b.inputs


def check_results(program, model, inputs, share):
    for actual, expected in zip(program.run(inputs), oracle.run(model, inputs), strict=True):
        assert_same_steps(actual.numpy(), expected, share)


def kernel_ops(program):
    return [op for step in program.report()["steps"] if step["device"] for op in step["ops"]]


@pytest.mark.parametrize("name", CASES)
def test_the_node_describes_its_group(name):
    graph, model, inputs = prepare(name)
    program = graph.compile("forms")
    steps = program.report()["steps"]
    # Each node's expansion has one step of the op itself.
    formed = [
        step["decomposed_from"].removeprefix("tenon.Quantized")
        for step in steps
        if step["expanded"] and step["decomposed_from"] == f"tenon.Quantized{step['op']}"
    ]
    assert formed == CASES[name][1]
    check_results(program, model, inputs, CASES[name][2])


@pytest.mark.parametrize("device", ["reference", "primitives", "whole,reference", "cpu"])
@pytest.mark.parametrize("name", CASES)
def test_other_devices_compute_the_same(name, device):
    graph, model, inputs = prepare(name)
    check_results(graph.compile(device), model, inputs, CASES[name][2])


@pytest.mark.parametrize("name", CASES)
def test_the_placed_graph_is_standard_onnx(name):
    graph, model, inputs = prepare(name)
    program = graph.compile("cpu")
    nodes = program.placed_graph().describe()["nodes"]
    for step in program.report()["steps"]:
        assert [nodes[i]["op"] for i in step["nodes"]] == step["ops"]
    for saved in (graph.to_onnx(), program.placed_graph().to_onnx()):
        onnx.checker.check_model(saved)
        for actual, expected in zip(
            oracle.run(saved, inputs), oracle.run(model, inputs), strict=True
        ):
            assert_same_steps(actual, expected)


def test_saving_keeps_integer_weights():
    graph, _, _ = prepare("convolution")
    graph.compile("reference")
    stored = onnx.load_from_string(graph.to_onnx()).graph.initializer
    assert [x.data_type for x in stored if len(x.dims) == 4] == [onnx.TensorProto.INT8]


@pytest.mark.parametrize("name", ["float_bias", "bias_in_another_scale", "bias_that_fills_32_bits"])
def test_a_bias_reaches_a_chip_without_floats(name):
    graph, _, _ = prepare(name)
    program = graph.compile("forms", **{"forms.claims": "integers"})
    assert all(step["expanded"] for step in program.report()["steps"])


def test_moved_data_is_never_dequantized():
    graph, _, _ = prepare("data_that_only_moves")
    assert kernel_ops(graph.compile("reference")) == ["MaxPool", "Transpose", "Split"]


FOLDED = ["DequantizeLinear", "Conv", "QuantizeLinear"]


@pytest.mark.parametrize(
    ("options", "ops"),
    [
        ({}, FOLDED),
        ({"forms.rewrite": "fuse"}, ["DequantizeLinear"] * 2 + FOLDED),
        ({"forms.rewrite": "refuse"}, FOLDED),
    ],
)
def test_weights_stay_integers_only_for_a_plugin_that_fuses_them(options, ops):
    graph, _, _ = prepare("convolution")
    program = graph.compile("forms", **{"forms.claims": "none"}, **options)
    assert kernel_ops(program) == ops
    assert len(program.report()["steps"]) == (1 if options else 3)
    assert {step["dequantized_from"] for step in program.report()["steps"]} == {
        "tenon.QuantizedConv"
    }


def test_a_plugin_that_claims_qlinear_ops_keeps_them():
    graph, _, _ = prepare("qlinear_convolution")
    assert kernel_ops(graph.compile("reference")) == ["QLinearConv"]


@pytest.mark.parametrize("scale", [0.0, np.inf, np.nan])
@pytest.mark.parametrize("where", ["input", "weights", "output", "qlinear"])
def test_a_scale_with_no_meaning_names_its_node(scale, where):
    b = Builder()
    bad = lambda place, good: float(scale) if where == place else good  # noqa: E731
    x = b.DequantizeLinear(b.input("u8", 2, 3), bad("input", 0.1), name="input")
    scales = np.float32([0.1, bad("weights", 0.1), 0.1])
    weights = b.DequantizeLinear(b.integers("i8", (3, 3)), scales, name="weights")
    y = b.QuantizeLinear(b.MatMul(x, weights), bad("output", 0.1), name="output")
    zero, right = np.uint8(0), b.integers("u8", (3, 3))
    y = b.QLinearMatMul(y, 0.1, zero, right, 0.1, zero, bad("qlinear", 0.1), zero, name="qlinear")
    with pytest.raises(tenon.InvalidError, match=f'"{where}".*scale must be finite and not zero'):
        tenon.load(b.model(y).SerializeToString()).compile("cpu")


def test_scales_that_do_not_fit_their_axis_name_their_node():
    b = Builder()
    y = b.DequantizeLinear(b.input("u8", 2, 3), b.scales(0.1, 4), name="misfit")
    with pytest.raises(tenon.InvalidError, match=r'"misfit".*must have the shape \[3\]'):
        tenon.load(b.model(y).SerializeToString())
