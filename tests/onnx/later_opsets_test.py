"""What opsets 27 to 29 added, over more forms than ONNX's node cases have.

Expected values come from ONNX's own evaluator, or from Python's integers and ml_dtypes. Each node
runs on `reference`, on a device that has only the primitives, and after it was saved.
"""

import itertools
import os

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from small_models import make_model, run_program

import tenon

RNG = np.random.default_rng(0)
BF16 = ml_dtypes.bfloat16
SIX_BITS = [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn]
TOLERANCES = {np.float16: 4e-3, BF16: 2e-2, np.float32: 1e-5, np.float64: 1e-12}


@pytest.fixture(scope="module", autouse=True)
def plugin():
    tenon.load_plugin(os.environ["TENON_TEST_PLUGIN"])


def floats(*shape, dtype=np.float32):
    return RNG.standard_normal(shape).astype(dtype)


def one_node(op, *inputs, outputs=1, opset=29, **attributes):
    names = ["" if value is None else f"in{i}" for i, value in enumerate(inputs)]
    feeds = {name: value for name, value in zip(names, inputs, strict=True) if name}
    results = [f"out{i}" for i in range(outputs)]
    node = helper.make_node(op, names, results, **attributes)
    return make_model([node], feeds, results, opset), feeds


def assert_same(got, want, exact):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "iub":
        assert_array_equal(got, want)
        return
    tolerance = 0 if exact else TOLERANCES[want.dtype.type]
    got, want = got.astype(np.float64), want.astype(np.float64)
    assert_allclose(got, want, rtol=tolerance, atol=tolerance)
    if exact:
        assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def check(op, *inputs, want=None, exact=False, devices=("reference", "primitives"), **rest):
    """Gives the saved model."""
    model, feeds = one_node(op, *inputs, **rest)
    with np.errstate(all="ignore"):
        want = want or ReferenceEvaluator(model).run(None, feeds)
    graph = tenon.load(model)
    saved = onnx.ModelProto.FromString(graph.to_onnx())
    onnx.checker.check_model(saved, full_check=True)
    for each, device in [*((graph, device) for device in devices), (tenon.load(saved), "cpu")]:
        for a, b in zip(run_program(each.compile(device), feeds), want, strict=True):
            assert_same(a, b, exact)
    return saved


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_dequantize_packed(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    x = RNG.integers(0, 256, 600 * size, np.uint8)
    check("DequantizePacked", x, format=name, shape=[300, 2 * elements], exact=True)


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE])
def test_dequantize_packed_rounds_once(dtype):
    x = RNG.integers(0, 64, 144, np.uint8)
    check("DequantizePacked", x, format="gguf:q4_k", shape=[256], output_dtype=dtype, exact=True)


PACKINGS = [{"bits": bits} for bits in range(1, 9)]
PACKINGS += [{"radix": r, "group_size": g} for r, g in [(3, 5), (5, 1), (2, 62), (3, 39), (256, 7)]]


@pytest.mark.parametrize("packing", PACKINGS, ids=str)
@pytest.mark.parametrize("words", [TensorProto.UINT8, TensorProto.UINT32])
def test_pack_and_unpack(packing, words):
    radix = packing.get("radix") or 1 << packing["bits"]
    for axis, shape in [(-1, (2, 83)), (0, (41, 2, 3)), (1, (2, 0))]:
        x = RNG.integers(0, radix, shape, np.uint8)
        check("Pack", x, axis=axis, output_type=words, **packing)
        model, feeds = one_node("Pack", x, axis=axis, output_type=words, **packing)
        (packed,) = ReferenceEvaluator(model).run(None, feeds)
        check("Unpack", packed, np.array(shape[axis]), axis=axis, want=[x], **packing)


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize(("queries", "values"), [(2, 0), (6, 0), (2, 6)])
@pytest.mark.parametrize("steps", [0, 1, 4])
def test_linear_attention(rule, queries, values, steps):
    heads = values or 2
    for is_fine, dtype in [(True, np.float32), (False, np.float16)]:
        q, k, v = (floats(2, steps, n, dtype=dtype) / 2 for n in (queries * 3, 6, heads * 5))
        decay = -np.abs(floats(2, steps, heads * 3 if is_fine else heads, dtype=dtype))
        beta = floats(2, steps, heads if is_fine else 1, dtype=dtype)
        check(
            "LinearAttention",
            *(q, k, v, None if is_fine else floats(2, heads, 3, 5)),
            *(decay if "gated" in rule else None, beta if "delta" in rule else None),
            outputs=3,
            update_rule=rule,
            q_num_heads=queries,
            kv_num_heads=2,
            v_num_heads=values,
        )


@pytest.mark.parametrize(
    ("taps", "dilation", "length"), itertools.product([1, 4, 9], [1, 3], [0, 7])
)
def test_causal_conv_with_state(taps, dilation, length):
    x, w, past = floats(2, 3, length), floats(3, 1, taps), floats(2, 3, (taps - 1) * dilation)
    check("CausalConvWithState", x, w, outputs=2, dilation=dilation, activation="silu")
    check("CausalConvWithState", x, w, floats(3), past, outputs=2, dilation=dilation)


@pytest.mark.parametrize("rows", [1, 9])
def test_grouped_matmul_reads_only_the_chosen_groups(rows):
    weights = floats(4, 3, 5)
    weights[3] = np.nan
    check("GroupedMatMul", floats(rows, 3), weights, RNG.integers(0, 3, (rows, 2)), floats(4, 5))


@pytest.mark.parametrize("device", ["reference", "primitives"])
@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("group", [-1, 4, 1 << 62])
def test_grouped_matmul_refuses_a_group_out_of_range(device, rows, group):
    groups = np.full((rows, 1), group)
    model, feeds = one_node("GroupedMatMul", floats(rows, 3), floats(4, 3, 5), groups)
    with pytest.raises(tenon.InvalidError):
        run_program(tenon.load(model).compile(device), feeds)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_shifts_of_signed_integers(dtype):
    limits = np.iinfo(dtype)
    values = [limits.min, -77, -1, 0, 1, 77, limits.max]
    counts = [limits.min, -1, 0, 1, limits.bits - 1, limits.bits, limits.max]
    a, b = np.array(values, dtype)[:, None], np.array(counts, dtype)
    counts = [n if 0 <= n < limits.bits else limits.bits for n in counts]
    left = [[((x << n) - limits.min) % 2**limits.bits + limits.min for n in counts] for x in values]
    right = [[x >> n for n in counts] for x in values]
    check("BitShift", a, b, direction="LEFT", want=[np.array(left, dtype)])
    check("BitShift", a, b, direction="RIGHT", want=[np.array(right, dtype)])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_mod_of_floats_has_the_sign_of_the_divisor(dtype):
    values = np.array([-np.inf, -7.5, -3, -0.0, 0, 1.5, 3, np.inf, np.nan], dtype)
    check("Mod", values[:, None], values, exact=True)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64, np.float16, np.float32])
def test_scattered_means_do_not_overflow(dtype):
    is_float = np.dtype(dtype).kind == "f"
    limits = np.finfo(dtype) if is_float else np.iinfo(dtype)
    x = np.array([limits.max, limits.min, 5, 9], dtype)
    updates = np.array([limits.max, limits.max - 1, limits.min, limits.min + 1, 2], dtype)
    indices = np.array([0, -4, 1, 1, 2], np.int32)
    groups = [[x[i].item(), *updates[indices % 4 == i].tolist()] for i in range(4)]
    want = np.array([sum(g) / len(g) if is_float else sum(g) // len(g) for g in groups], dtype)
    check("ScatterElements", x, indices, updates, reduction="mean", want=[want])
    check("ScatterND", x, indices[:, None], updates, reduction="mean", want=[want])


@pytest.mark.parametrize("leading", [(), (4,), (2, 4), (2, 0, 4)])
@pytest.mark.parametrize(("trans_a", "trans_b"), itertools.product([0, 1], repeat=2))
def test_gemm_of_any_rank(leading, trans_a, trans_b):
    a, b = floats(*leading, 3), floats(3, 5)
    a = np.ascontiguousarray(a.swapaxes(-1, -2)) if trans_a and leading else a
    b = np.ascontiguousarray(b.T) if trans_b else b
    for c in (None, floats(5), floats(*leading[-1:], 1)):
        check("Gemm", a, b, c, alpha=0.5, beta=2.0, transA=trans_a, transB=trans_b)


def test_other_later_forms():
    x = floats(2, 3, 4, 6)
    for dtype in (np.float16, BF16, np.float64):
        check("Celu", x.astype(dtype), alpha=1.5)
    check("SpaceToDepth", x, blocksize=2, mode="CRD", exact=True)
    check("MeanVarianceNormalization", x, epsilon=0.5, axes=[1, -1])
    check("HammingWindow", np.array(9), periodic=0, alpha=0.25, beta=0.75)
    check("Einsum", x.astype(BF16), x[0].astype(BF16), equation="nchw,chw->nc")
    check("Unique", np.array([2, 1, 2], BF16), outputs=4, exact=True, devices=["reference"])


def test_a_replacement_does_not_depend_on_the_declared_sizes():
    for op, inputs, attributes in [
        ("SpaceToDepth", [floats(3, 2, 4, 6)], {"blocksize": 2, "mode": "CRD"}),
        ("Gemm", [floats(3, 2, 4), floats(4, 5)], {}),
    ]:
        declared, _ = one_node(op, inputs[0][:1], *inputs[1:], **attributes)
        model, feeds = one_node(op, *inputs, **attributes)
        program = tenon.load(declared).compile("reference", shape={"in0": inputs[0].shape})
        (want,) = ReferenceEvaluator(model).run(None, feeds)
        assert_same(run_program(program, feeds)[0], want, exact=False)


def test_a_later_form_that_uses_nothing_new_stays_one_node():
    saved = check("SpaceToDepth", floats(1, 2, 4, 4), blocksize=2, mode="DCR")
    assert [node.op_type for node in saved.graph.node] == ["SpaceToDepth"]
    assert saved.opset_import[0].version == 7


@pytest.mark.parametrize("dtype", SIX_BITS)
@pytest.mark.parametrize("count", [1, 2, 3, 64, 4099])
def test_floats_of_six_bits(dtype, count):
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    codes = (np.arange(63, 63 + count) % 64).astype(np.uint8).view(dtype)
    x = (RNG.integers(-512, 512, count) / 16).astype(np.float32)
    scale, exactly = np.array(0.5, np.float32), {"exact": True, "devices": ["reference"]}
    check("Cast", codes, to=TensorProto.FLOAT, want=[codes.astype(np.float32)], **exactly)
    saved = check("Cast", x, to=to, want=[x.astype(dtype)], **exactly)
    assert (saved.opset_import[0].version, saved.ir_version) == (28, 14)
    check("QuantizeLinear", x + 1 / 64, scale, output_dtype=to, **exactly)
    check("DequantizeLinear", codes[codes != 0], scale, **exactly)
    cast = helper.make_node("Cast", ["w"], ["y"], to=TensorProto.FLOAT)
    graph = tenon.load(make_model([cast], {}, "y", 28, {"w": codes}))
    assert_same(run_program(graph.compile("reference"))[0], codes.astype(np.float32), exact=True)


def test_old_ops_keep_their_meaning_when_saved_beside_new_ones():
    graph = tenon.Graph.parse(
        """(i32[2,3] n, f32[4] x) => (sums, window, y) {
          sums = ReduceLogSum(n, [1])
          window = HammingWindow(4)
          y = Log1p(x)
        }"""
    )
    saved = onnx.ModelProto.FromString(graph.to_onnx())
    onnx.checker.check_model(saved, full_check=True)
    feeds = {"n": np.array([[1, 2, 9], [70, 80, 90]], np.int32), "x": np.abs(floats(4))}
    got = ReferenceEvaluator(saved).run(None, feeds)
    for a, b in zip(got, run_program(graph.compile("reference"), feeds), strict=True):
        assert_same(a, b, exact=False)


BYTES = np.zeros(18, np.uint8)
TOKENS = (floats(1, 2, 4),) * 3
HEADS = {"q_num_heads": 2, "kv_num_heads": 2, "outputs": 2}


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "word"),
    [
        ("SwiGLU", [floats(2, 3), floats(3)], {}, "f32[3]"),
        ("LogCumSumExp", [floats()], {}, "axis"),
        ("Pack", [BYTES], {}, "either bits"),
        ("Pack", [BYTES], {"bits": 2, "radix": 3, "group_size": 5}, "either bits"),
        ("Pack", [BYTES], {"bits": 9}, "bits is 9"),
        ("Pack", [BYTES], {"radix": 2, "group_size": 63}, "does not fit"),
        ("DequantizePacked", [BYTES], {"format": "q4_0", "shape": [32]}, "gguf:q4_0"),
        ("DequantizePacked", [BYTES], {"format": "gguf:q4_0", "shape": [2, 16]}, "blocks of 32"),
        ("DequantizePacked", [BYTES], {"format": "gguf:q4_0", "shape": [64]}, "36"),
        ("LinearAttention", TOKENS, HEADS, "needs decay"),
        ("LinearAttention", TOKENS, HEADS | {"v_num_heads": 3}, "multiples"),
        ("CausalConvWithState", [floats(1, 2, 3), floats(2, 1, 0)], {"outputs": 2}, "no taps"),
        ("Gemm", [floats(2, 3, 4), floats(5, 6)], {}, "f32[5,6]"),
        ("Gemm", [floats(2, 3, 4), floats(4, 6)], {"opset": 28}, "f32[2,3,4]"),
        ("ScatterND", [BYTES > 0, np.array([0]), np.array(True)], {"reduction": "mean"}, "bool"),
    ],
)
def test_a_bad_node_is_refused(refused, op, inputs, attributes, word):
    refused(one_node(op, *inputs, **attributes)[0], op, word)
