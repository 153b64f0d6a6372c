"""The normalisations, the fused ops and the aliases, against ONNX Runtime."""

import itertools

import numpy as np
import oracle
import pytest
from one_node import Data, Fixed, assert_same, check, load, make, run


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
@pytest.mark.parametrize("skip", [(2, 3, 8), (1, 3, 8), (3, 8)])
@pytest.mark.parametrize("optional", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_skip_normalization(op, skip, optional, dtype):
    d = Data()
    inputs = [d.floats(2, 3, 8, dtype=dtype), d.floats(*skip, dtype=dtype)]
    vectors = 1 if not optional else 2 if "Simplified" in op else 3
    inputs += [Fixed(d.floats(8), dtype) for _ in range(vectors)]
    check(op, inputs, ["y", "", "", "sum"] if optional else ["y"], epsilon=0.01)


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_skip_normalization_statistics(op):
    d = Data()
    check(op, [d.floats(2, 3, 8), d.floats(2, 3, 8), d.floats(8)], ["y", "mean", "inverse"])


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_skip_normalization_of_a_sum_past_half_precision(op):
    x = np.float16([[[60000, -50000, 300, 40000]]])
    check(op, [x, x, Fixed([1, 2, 3, 4], np.float16)])


TOKENS = np.int32([[4, 0, 2], [1, 1, 3]])
SEGMENTS = np.int32([[0, 0, 1], [0, 1, 1]])
MASK = np.int32([[1, 1, 1], [1, 1, 0]])


@pytest.mark.parametrize("segments", [None, SEGMENTS])
@pytest.mark.parametrize("mask", [None, MASK])
@pytest.mark.parametrize("positions", [None, np.int32([[5, 1, 0]]), TOKENS])
def test_embed_layer_normalization(segments, mask, positions):
    d = Data()
    inputs = [TOKENS, segments, Fixed(d.floats(5, 8)), Fixed(d.floats(6, 8))]
    inputs += [None if segments is None else Fixed(d.floats(2, 8))]
    inputs += [Fixed(d.floats(8)), Fixed(d.floats(8)), mask, positions]
    check("EmbedLayerNormalization", inputs, ["y", "mask_index", "sum"], epsilon=0.01)


@pytest.mark.parametrize("segments", [None, SEGMENTS])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_quantized_embed_layer_normalization(segments, dtype):
    d = Data()
    shapes = [(5, 8), (6, 8), None if segments is None else (2, 8), (8,), (8,)]
    inputs = [TOKENS, segments, *(s and Fixed(d.integers(dtype, *s)) for s in shapes), MASK]
    inputs += [s and Fixed(d.scales(1)) for s in shapes]
    inputs += [s and Fixed(d.integers(dtype)) for s in shapes]
    check("QEmbedLayerNormalization", inputs, ["y", "mask_index"])


@pytest.mark.parametrize(
    ("op", "count", "attributes"),
    [
        ("Gelu", 1, {}),
        ("BiasGelu", 2, {}),
        ("FastGelu", 1, {}),
        ("FastGelu", 2, {}),
        ("QuickGelu", 1, {}),
        ("QuickGelu", 1, {"alpha": 1.0}),
        ("QuickGelu", 1, {"alpha": -0.5}),
    ],
)
def test_gelu(op, count, attributes):
    d = Data()
    check(op, [d.floats(2, 3, 8) * 2, Fixed(d.floats(8))][:count], **attributes)


@pytest.mark.parametrize(
    "activation",
    [
        {},
        {"activation": "Relu"},
        {"activation": "Tanh"},
        {"activation": "Sigmoid"},
        {"activation": "LeakyRelu", "activation_params": [0.2]},
        {"activation": "Clip", "activation_params": [-0.5, np.inf]},
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("window", "size"),
    [
        ({}, None),
        ({"pads": [1, 1, 1, 1], "strides": [2, 2], "kernel_shape": [3, 3]}, 3),
        ({"auto_pad": "SAME_LOWER"}, 6),
        ({"auto_pad": "", "pads": [1, 1, 1, 1]}, 6),
        ({"dilations": [2, 2]}, 2),
    ],
)
def test_fused_conv(activation, window, size):
    d = Data()
    inputs = [d.floats(2, 4, 6, 6), Fixed(d.floats(6, 2, 3, 3) / 3)]
    if size:
        inputs += [Fixed(d.floats(6)), d.floats(2, 6, size, size)]
    check("FusedConv", inputs, group=2, **window, **activation)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((name, {}) for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")),
        *((name, {"alpha": 0.3}) for name in ("Elu", "LeakyRelu", "ThresholdedRelu")),
        *(
            (name, {"alpha": 0.3, "beta": 0.6})
            for name in ("HardSigmoid", "ParametricSoftplus", "ScaledTanh")
        ),
        ("Selu", {"alpha": 1.2, "gamma": 0.7}),
    ],
)
@pytest.mark.parametrize("plain", [True, False])
def test_fused_gemm(activation, parameters, plain):
    d = Data()
    attributes = {f"activation_{name}": value for name, value in parameters.items()}
    if not plain:
        attributes |= {"alpha": 0.5, "beta": 2.0, "transA": 1, "transB": 1}
    inputs = [d.floats(4, 4), Fixed(d.floats(4, 4)), None if plain else Fixed(d.floats(4))]
    check("FusedGemm", inputs, activation=activation, **attributes)


@pytest.mark.parametrize("flags", list(itertools.product([0, 1], repeat=4)))
def test_fused_matmul(flags):
    d = Data()

    def operand(rows, columns, transposed, batch_inside):
        first, last = (columns, rows) if transposed else (rows, columns)
        return d.floats(first, 2, 3, last) if batch_inside else d.floats(2, 3, first, last)

    names = ["transA", "transBatchA", "transB", "transBatchB"]
    inputs = [operand(4, 5, *flags[:2]), operand(5, 6, *flags[2:])]
    check("FusedMatMul", inputs, alpha=0.25, **dict(zip(names, flags, strict=True)))


def test_a_product_that_only_alpha_brings_into_half_precision():
    a = (Data().floats(3, 16) * 200).astype(np.float16)
    expected = a.astype(np.float64) @ a.T.astype(np.float64)
    assert expected.max() > np.finfo(np.float16).max
    check("FusedMatMul", [a, a], expected=[np.float16(expected / 64)], alpha=1 / 64, transB=1)


@pytest.mark.parametrize("op", ["FusedMatMul", "TransposeMatMul"])
@pytest.mark.parametrize("shapes", [((5,), (6, 5)), ((2, 5, 4), (6, 5))])
def test_transposed_matmul_of_other_ranks(op, shapes):
    d = Data()
    check(op, [d.floats(*shape) for shape in shapes], transA=1, transB=1)


@pytest.mark.parametrize("shape", [(5,), (6, 5), (2, 3, 6, 5)])
def test_a_transposed_operand_of_unknown_rank(shape):
    d = Data()
    model, feeds = make("FusedMatMul", [d.floats(4, 5), d.floats(*shape)], transB=1)
    model.graph.input[1].type.tensor_type.ClearField("shape")
    assert_same(run(load(model).compile("cpu"), feeds), oracle.run(model, feeds))


def test_a_transposed_batch_times_a_vector():
    """ONNX Runtime 1.32 reshapes the batch here, and does not transpose it."""
    d = Data()
    a, b = d.floats(2, 5, 4), d.floats(5)
    check("FusedMatMul", [a, b], expected=[a.transpose(0, 2, 1) @ b], transA=1)


D = Data()
ALIASES = [
    ("CDist", [D.floats(3, 4), D.floats(5, 4)], {"metric": "sqeuclidean"}),
    ("CDist", [D.floats(3, 4), D.floats(5, 4)], {"metric": "euclidean"}),
    ("ExpandDims", [D.floats(3, 4), np.int32(-1)], {}),
    ("ExpandDims", [D.floats(3, 4), Fixed(1, np.int32)], {}),
    ("GatherND", [D.floats(3, 4, 2), Fixed([[2, 1], [0, 3]], np.int32)], {}),
    ("GatherND", [D.floats(3, 4), Fixed([[2], [0]], np.int64)], {}),
    *(
        (
            "GridSample",
            [D.floats(1, 2, 4, 5), D.floats(1, 3, 3, 2) * 0.8],
            {"mode": mode, "padding_mode": padding, "align_corners": corners},
        )
        for mode, padding, corners in [
            ("bilinear", "zeros", 0),
            ("nearest", "border", 1),
            ("bicubic", "reflection", 0),
        ]
    ),
    ("MatMulInteger16", [D.integers(np.int16, n, 4, limit=9999) for n in (3, 4)], {}),
    ("Pad", [D.floats(3, 4), Fixed([[0, 1, 2, 0]], np.int64), Fixed([1.5], np.float32)], {}),
    ("Pad", [D.floats(3, 4), np.int64([1, 1, 2, 0])], {"mode": "reflect"}),
    ("Pad", [D.floats(3, 4), np.int64([1, 1, 2, 0])], {"mode": "edge"}),
    ("Range", [np.int32(2), np.int32(7)], {}),
    ("Range", [Fixed([value], np.float32) for value in (4, -1, -1.5)], {}),
    ("Trilu", [D.floats(2, 3, 4)], {}),
    ("Trilu", [D.floats(3, 4), np.int64(-1)], {"upper": 0}),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), ALIASES)
def test_aliases(op, inputs, attributes):
    check(op, inputs, **attributes)


def test_unique():
    check("Unique", [np.float32([2, 1, 1, 3, 4, 3])], ["y", "indices", "counts"])
