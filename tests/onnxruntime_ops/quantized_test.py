"""The quantised ops, against ONNX Runtime. Each must also become a quantised node."""

import ml_dtypes
import numpy as np
import oracle
import pytest
from one_node import Data, Fixed, check, make, quantized_nodes

BYTES = [np.uint8, np.int8]


def steps(dtype, scale, offset=0):
    """A scale and a zero point, which is `offset` from the middle of the range, or left out."""
    middle = 128 if dtype == np.uint8 else 0
    zero_point = None if offset is None else Fixed(middle + offset, dtype)
    return [Fixed(scale, np.float32), zero_point]


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("op", ["Add", "Mul"])
@pytest.mark.parametrize("offset", [7, -9])
def test_binary(dtype, op, offset):
    d = Data()
    inputs = [d.integers(dtype, 2, 5, 9), *steps(dtype, 0.0213, offset)]
    inputs += [d.integers(dtype, 5, 1), *steps(dtype, 0.0171, offset)]
    program = check(f"QLinear{op}", [*inputs, *steps(dtype, 0.0637, offset)])
    assert quantized_nodes(program) == {op}


def unary_inputs(dtype, scale, offset=-20):
    x = Data().integers(dtype, 2, 5, 6, 7)
    return [x, *steps(dtype, 0.0313, offset and 5), *steps(dtype, scale, offset)]


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    ("op", "scale", "offset", "attributes"),
    [
        ("Sigmoid", 1 / 256, -128, {}),
        ("Sigmoid", 0.01, None, {}),
        ("LeakyRelu", 0.027, -20, {}),
        ("LeakyRelu", 0.027, None, {"alpha": 0.3}),
        ("Softmax", 1 / 256, -128, {"opset": 13}),
        ("Softmax", 1 / 256, -128, {"opset": 13, "axis": 1}),
        ("Softmax", 1 / 256, -128, {"opset": 11, "axis": 2}),
        ("GlobalAveragePool", 0.0071, 3, {}),
        ("GlobalAveragePool", 0.0071, 3, {"channels_last": 1}),
    ],
)
def test_unary(dtype, op, scale, offset, attributes):
    op, inputs = f"QLinear{op}", unary_inputs(dtype, scale, offset)
    # ONNX Runtime 1.32 aborts if the last input is missing, as in a saved file, and not just empty.
    expected = oracle.run(*make(op, inputs, **attributes)) if offset is None else None
    program = check(op, inputs, expected=expected, **attributes)
    assert quantized_nodes(program) == {op.removeprefix("QLinear")}


WINDOWS = [
    {},
    {"strides": [2, 2], "ceil_mode": 1},
    {"pads": [1, 0, 1, 1]},
    {"auto_pad": "SAME_UPPER"},
]


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("window", [*WINDOWS, {"pads": [1, 1, 1, 1], "count_include_pad": 1}])
@pytest.mark.parametrize("channels_last", [0, 1])
def test_average_pool(dtype, window, channels_last):
    attributes = {"kernel_shape": [3, 2], "channels_last": channels_last, **window}
    program = check("QLinearAveragePool", unary_inputs(dtype, 0.0217), **attributes)
    assert quantized_nodes(program) == {"AveragePool"}


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("window", [*WINDOWS, {"dilations": [1, 2]}])
def test_max_pool(dtype, window):
    check("NhwcMaxPool", [Data().integers(dtype, 2, 6, 7, 3)], kernel_shape=[3, 2], **window)


@pytest.mark.parametrize("keepdims", [0, 1])
def test_reduce_mean(keepdims):
    """ONNX Runtime has no kernel for this op, so it runs the three that define it."""
    inputs = unary_inputs(np.uint8, 0.0113)

    def standard(op, operands, **attributes):
        return oracle.run(*make(op, operands, domain="", **attributes))

    real = standard("DequantizeLinear", inputs[:3])
    mean = standard("ReduceMean", [*real, Fixed([1, -1], np.int64)], keepdims=keepdims)
    expected = standard("QuantizeLinear", mean + inputs[3:])
    check("QLinearReduceMean", inputs, expected=expected, axes=[1, -1], keepdims=keepdims)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("axis", [0, -1])
def test_concat(dtype, axis):
    d = Data()
    inputs = steps(dtype, 0.02, 3)
    for scale, offset in [(0.02, 3), (0.0131, -8), (0.0277, 0)]:
        inputs += [d.integers(dtype, 4, 9), *steps(dtype, scale, offset)]
    assert quantized_nodes(check("QLinearConcat", inputs, axis=axis)) == {"Concat"}


@pytest.mark.parametrize("dtype", BYTES)
def test_where(dtype):
    d = Data()
    inputs = [d.floats(4, 9) > 0, d.integers(dtype, 4, 9), *steps(dtype, 0.0213, 4)]
    inputs += [d.integers(dtype, 9), *steps(dtype, 0.0131, -8), *steps(dtype, 0.0277)]
    check("QLinearWhere", inputs)


# Weights have 7 bits, since ONNX Runtime's products of larger ones saturate on some processors.
PRODUCTS = [(np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8)]


def weights(d, dtype, shape, channels, zero_point=0):
    integers = Fixed(d.integers(dtype, *shape, limit=63))
    return [integers, Fixed(d.scales(*channels)), Fixed(np.full(channels, zero_point), dtype)]


@pytest.mark.parametrize(("dtype", "weight_dtype"), PRODUCTS)
@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("channels", [(), (6,)])
def test_conv(dtype, weight_dtype, channels_last, channels):
    d = Data()
    inputs = [d.integers(dtype, 2, 4, 5, 4), *steps(dtype, 0.02, 5)]
    inputs += [*weights(d, weight_dtype, (6, 2, 3, 3), channels), *steps(dtype, 0.13)]
    inputs += [Fixed(d.integers(np.int32, 6, limit=5000))] if channels else []
    attributes = {"group": 2, "pads": [1, 1, 1, 1], "strides": [1, 2]}
    program = check("QLinearConv", inputs, channels_last=channels_last, **attributes)
    assert quantized_nodes(program) == {"Conv"}


@pytest.mark.parametrize(("dtype", "weight_dtype"), PRODUCTS)
@pytest.mark.parametrize("quantized_result", [False, True])
@pytest.mark.parametrize(
    ("channels", "bias", "attributes"),
    [
        ((), None, {}),
        ((8,), (8,), {"transB": 1}),
        ((8,), (8, 8), {"transA": 1}),
        ((1,), (1,), {"alpha": 0.6}),
    ],
)
def test_gemm(dtype, weight_dtype, quantized_result, channels, bias, attributes):
    d = Data()
    inputs = [d.integers(dtype, 8, 8), *steps(dtype, 0.02, 5)]
    inputs += weights(d, weight_dtype, (8, 8), channels, 3)
    inputs += [bias and Fixed(d.integers(np.int32, *bias, limit=5000))]
    inputs += steps(dtype, 0.083) if quantized_result else []
    program = check("QGemm", inputs, **attributes)
    assert "alpha" in attributes or quantized_nodes(program) == {"Gemm"}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(("shape", "attributes"), [((), {}), ((3,), {"axis": -2})])
def test_quantize_and_dequantize(dtype, shape, attributes):
    d = Data()
    parameters = [Fixed(d.scales(*shape)), Fixed(d.integers(dtype, *shape, limit=50))]
    check("QuantizeLinear", [d.floats(2, 3, 4), *parameters], **attributes)
    check("DequantizeLinear", [d.integers(dtype, 2, 3, 4), *parameters], **attributes)
    check("DequantizeLinear", [d.integers(np.int32, 2, 3, 4), parameters[0]], **attributes)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("channels", [(), (1,), (5,)])
@pytest.mark.parametrize("optional", [False, True])
def test_dynamic_products(dtype, channels, optional):
    d = Data()
    b, scale, zero_point = weights(d, dtype, (8, 5), channels, 3)
    last = [zero_point, Fixed(d.floats(5))] if optional else []
    inputs = [d.integers(np.uint8, 2, 3, 8), b, np.float32(0.02), scale]
    for program in (
        check("DynamicQuantizeMatMul", [d.floats(2, 3, 8), b, scale, *last]),
        check("MatMulIntegerToFloat", inputs + ([np.uint8(99), *last] if optional else [])),
    ):
        assert any("MatMulInteger" in step["ops"] for step in program.report()["steps"])


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("per_column", [False, True])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_dynamic_lstm(dtype, per_column, direction):
    d = Data()
    ways, hidden = 2 if direction == "bidirectional" else 1, 4
    channels = (ways, 4 * hidden) if per_column else (ways,)
    middle = 31 if dtype == np.uint8 else 0
    w = weights(d, dtype, (ways, 5, 4 * hidden), channels, middle)
    r = weights(d, dtype, (ways, hidden, 4 * hidden), channels, middle)
    x, rest = d.floats(3, 2, 5), [None] * 5
    if per_column:
        rest = [Fixed(d.floats(ways, 8 * hidden)), np.int32([3, 2])]
        rest += [d.floats(ways, 2, hidden), d.floats(ways, 2, hidden)]
        rest += [Fixed(d.floats(ways, 3 * hidden))]
    inputs, outputs = [x, w[0], r[0], *rest, *w[1:], *r[1:]], ["y", "y_h", "y_c"]
    attributes = {"hidden_size": hidden, "direction": direction}

    def real(integers, scale, _):
        columns = (integers.array.astype(np.float32) - middle) * scale.array.reshape(ways, 1, -1)
        return Fixed(columns.transpose(0, 2, 1))

    exact = oracle.run(
        *make("LSTM", [x, real(*w), real(*r), *rest], outputs, domain="", **attributes)
    )
    check("DynamicQuantizeLSTM", inputs, outputs, expected=exact, **attributes)
    # ONNX Runtime's kernel rounds the input and the state to 8 bits, in steps of about 0.02.
    check("DynamicQuantizeLSTM", inputs, outputs, tolerance=0.03, **attributes)


def check_n_bits(bits=4, depth=64, zero_points=None, fixed=Fixed, dtype=np.float32, **more):
    d = Data()
    blocks = -(-depth // 16)
    inputs = [d.floats(2, 3, depth, dtype=dtype)]
    inputs += [fixed(d.integers(np.uint8, 5, blocks, 2 * bits))]
    inputs += [Fixed(d.scales(*more.pop("scales", (5, blocks)), dtype=dtype))]
    inputs += [
        {
            None: None,
            "packed": Fixed(d.integers(np.uint8, 5, -(-blocks * bits // 8))),
            "real": Fixed(d.floats(5, blocks) + 8),
        }[zero_points]
    ]
    inputs += [more.pop("g_idx", None), Fixed(d.floats(5), dtype) if zero_points else None]
    return check("MatMulNBits", inputs, K=depth, N=5, bits=bits, block_size=16, **more)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("depth", [64, 48, 40])
@pytest.mark.parametrize("zero_points", [None, "packed"])
def test_matmul_n_bits(bits, depth, zero_points):
    assert quantized_nodes(check_n_bits(bits, depth, zero_points)) == {"Gemm"}


@pytest.mark.parametrize(
    "variant",
    [
        {"zero_points": "real"},
        {"g_idx": Fixed(np.arange(64) * 7 % 4, np.int32)},
        {"zero_points": "packed", "fixed": np.asarray},
        {"dtype": np.float16},
        {"scales": (20,), "accuracy_level": 1},
    ],
)
def test_matmul_n_bits_in_other_forms(variant):
    check_n_bits(**variant)


def test_matmul_n_bits_keeps_zero_points_with_group_indices():
    """ONNX Runtime 1.32 ignores them then. These indices change nothing, so it gets none."""
    d = Data()
    inputs = [d.floats(3, 32), Fixed(d.integers(np.uint8, 5, 2, 8)), Fixed(d.scales(5, 2))]
    inputs += [Fixed(d.integers(np.uint8, 5, 1))]
    attributes = {"K": 32, "N": 5, "block_size": 16}
    expected = oracle.run(*make("MatMulNBits", inputs, **attributes))
    inputs += [Fixed(np.arange(32) // 16, np.int32)]
    check("MatMulNBits", inputs, expected=expected, **attributes)


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize(("depth", "columns"), [(32, 4), (21, 5)])
def test_matmul_bnb4(quant_type, depth, columns):
    d = Data()
    count = depth * columns
    inputs = [d.floats(2, 3, depth), Fixed(d.integers(np.uint8, -(-count // 2)))]
    inputs += [Fixed(d.scales(-(-count // 16), size=1))]
    check("MatMulBnb4", inputs, K=depth, N=columns, block_size=16, quant_type=quant_type)


INDICES = np.int64([[4, -1, 0], [2, 9, -6]])


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("blocks", [3, 4])
@pytest.mark.parametrize("with_zero_points", [False, True])
def test_gather_from_bytes(bits, blocks, with_zero_points):
    d = Data()
    inputs = [Fixed(d.integers(np.uint8, 5, blocks * 2 * bits)), INDICES]
    inputs += [Fixed(d.scales(5, blocks))]
    inputs += [Fixed(d.integers(np.uint8, 5, -(-blocks * bits // 8)))] if with_zero_points else []
    program = check("GatherBlockQuantized", inputs, bits=bits, block_size=16)
    assert quantized_nodes(program) == {"Gather"}


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 1), (-1, 1), (1, 0), (1, -2)])
@pytest.mark.parametrize("scale_dtype", [np.float32, np.float16])
def test_gather_from_four_bits(dtype, gather_axis, quantize_axis, scale_dtype):
    d = Data()
    shape = [20, 20, 5]
    inputs = [Fixed(d.integers(np.int8, *shape).astype(dtype)), INDICES.astype(np.int32)]
    shape[quantize_axis] = 2
    inputs += [Fixed(d.scales(*shape, dtype=scale_dtype))]
    if scale_dtype == np.float32:
        inputs += [Fixed(d.integers(np.int8, *shape).astype(dtype))]
    attributes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    check("GatherBlockQuantized", inputs, block_size=16, **attributes)
