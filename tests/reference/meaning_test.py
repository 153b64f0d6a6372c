"""What docs/reference.md promises: extreme values, bad data, and cases where ONNX is silent."""

import math

import ml_dtypes
import numpy as np
import pytest
from one_node import Node
from onnx import TensorProto as T

import tenon

NAN, INF = math.nan, math.inf
F32, I32, I64, U64 = np.float32, np.int32, np.int64, np.uint64
INTEGERS = (np.int8, np.int16, I32, I64, np.uint8, np.uint16, np.uint32, U64)


def run(op, *inputs, **attributes):
    return Node(op, *inputs, **attributes).run()[0]


def texts(*strings):
    return np.array(strings, object)


def wrap(value, dtype):
    limits = np.iinfo(dtype)
    return (int(value) - limits.min) % 2**limits.bits + limits.min


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def extremes(dtype):
    limits = np.iinfo(dtype)
    near = (limits.min, limits.min + 1, -7, -1, 0, 1, 2, 7, limits.max - 1, limits.max)
    return np.array(sorted({value for value in near if value >= limits.min}), dtype)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    ("op", "attributes", "exact"),
    [
        ("Add", {}, lambda a, b: a + b),
        ("Sub", {}, lambda a, b: a - b),
        ("Mul", {}, lambda a, b: a * b),
        ("Div", {}, quotient),
        ("Mod", {}, lambda a, b: a % b),
        ("Mod", {"fmod": 1}, lambda a, b: a - b * quotient(a, b)),
        ("Max", {}, max),
        ("Less", {}, lambda a, b: a < b),
        ("Equal", {}, lambda a, b: a == b),
        ("BitwiseXor", {}, lambda a, b: a ^ b),
    ],
)
def test_integer_arithmetic_is_exact_and_wraps(op, attributes, exact, dtype):
    x = extremes(dtype)
    y = x[x != 0] if op in ("Div", "Mod") else x
    wanted = [[wrap(exact(a, b), dtype) for b in y.tolist()] for a in x.tolist()]
    assert run(op, x[:, None], y, **attributes).tolist() == wanted


@pytest.mark.parametrize("dtype", [I32, I64, U64])
def test_integer_sums_are_exact_and_wrap(dtype):
    x = extremes(dtype)[1:]
    whole = x.tolist()
    squares = wrap(sum(value * value for value in whole), dtype)
    assert run("MatMul", x, x) == squares
    assert run("Gemm", x[None], x[:, None], alpha=3.0) == wrap(3 * squares, dtype)
    assert run("Einsum", x, x, equation="i,i") == squares
    assert run("ReduceSumSquare", x) == squares
    assert run("ReduceProd", x[x != 0]) == wrap(math.prod(filter(None, whole)), dtype)
    assert run("ReduceMean", x[-2:]) == whole[-2]
    assert run("CumSum", x, 0)[-1] == wrap(sum(whole), dtype)
    assert run("ArgMax", x) == len(x) - 1


def case(op, *inputs, gives, **attributes):
    return pytest.param(Node(op, *inputs, **attributes), gives, id=op)


WITH_NAN = F32([1, NAN, 3, NAN])
NOTHING = np.zeros(0, F32)
HUGE = F32([NAN, INF, -INF, 3e9, -3e9, 300.7, -1.7])
NAN_IMAGE = F32([[[1, NAN, 3, 2]]])


@pytest.mark.parametrize(
    ("node", "wanted"),
    [
        case("Max", WITH_NAN, F32([NAN, 0, 4, NAN]), gives=[NAN, NAN, 4, NAN]),
        case("Min", WITH_NAN, F32([NAN, 0, 4, NAN]), gives=[NAN, NAN, 3, NAN]),
        case("Relu", F32([NAN, -1]), gives=[NAN, 0]),
        case("Sign", F32([NAN, -0.0]), gives=[NAN, 0]),
        case("Clip", F32([NAN, 0, 9]), F32(5), F32(2), gives=[NAN, 2, 2]),
        case("ReduceMax", WITH_NAN[:3], gives=[NAN]),
        case("ReduceMin", WITH_NAN[:3], gives=[NAN]),
        case("MaxPool", NAN_IMAGE, kernel_shape=[2], gives=[[[NAN, NAN, 3]]]),
        case("ArgMax", WITH_NAN, gives=[1]),
        case("ArgMin", WITH_NAN, gives=[1]),
        case("ArgMin", WITH_NAN, select_last_index=1, gives=[3]),
        case("TopK", F32([1, INF, NAN]), [2], outputs=2, gives=[NAN, INF]),
        case("Unique", WITH_NAN, gives=[1, 3, NAN]),
        case("NonZero", F32([-0.0, NAN]), gives=[[1]]),
        case("Equal", F32([-0.0, NAN]), F32([0, NAN]), gives=[True, False]),
        case("Reciprocal", F32([-0.0, 0]), gives=[-INF, INF]),
        case("Softmax", F32([[-INF, 5], [-INF, -INF]]), gives=[[0, 1], [NAN, NAN]]),
        case("Sigmoid", F32([-INF, -1e3, 1e3, INF]), gives=[0, 0, 1, 1]),
        case("Softplus", F32([-INF, 1e30, INF]), gives=F32([0, 1e30, INF])),
        case("ReduceLogSumExp", F32([[-INF, -INF], [INF, 0]]), [1], gives=[[-INF], [INF]]),
        case("ReduceMean", NOTHING, gives=[NAN]),
        case("ReduceMean", I32([]), gives=[0]),
        case("ReduceMean", I32([-3, -4]), gives=[-3]),
        case("ReduceMax", I32([]), gives=[-(2**31)]),
        case("ReduceMin", U64([]), gives=U64([2**64 - 1])),
        case("ReduceSum", F32([1e8, 1, -1e8]), gives=[1]),
        case("MatMul", NOTHING.reshape(2, 0), NOTHING.reshape(0, 1), gives=[[0], [0]]),
        case("Pad", NOTHING, [1, 1], F32(7), gives=[7, 7]),
        case("Pad", I32([1, 2, 3]), [-1, 3], mode="wrap", gives=[2, 3, 2, 3, 2]),
        case("Gemm", F32([[2]]), F32([[3]]), F32([NAN]), beta=0.0, gives=[[6]]),
        case("LpNormalization", F32([0, 0]), gives=[0, 0]),
        case("Neg", I64([-(2**63)]), gives=[-(2**63)]),
        case("Abs", I64([-(2**63), 1 - 2**63]), gives=[-(2**63), 2**63 - 1]),
        case(
            "BitShift", U64([3]), U64([63, 64, 2**63]), direction="LEFT", gives=U64([2**63, 0, 0])
        ),
        case("BitShift", np.uint8([255]), np.uint8([7, 8]), direction="RIGHT", gives=[1, 0]),
        case("Pow", I64([3]), I64([39, 41]), gives=[3**39, wrap(3**41, I64)]),
        case("Pow", I32([1, -1, -1, 2, 0]), I32([-3, -3, -2, -1, 0]), gives=[1, -1, 1, 0, 1]),
        case("Range", 2**62, 2**62 + 3, 2, gives=[2**62, 2**62 + 2]),
        case("ScatterElements", F32([0]), [0, 0], F32([1, 2]), gives=[2]),
        case("OneHot", F32([NAN, 2, -3, -1]), 2, I32([0, 1]), gives=[[0, 0]] * 3 + [[0, 1]]),
        case("Cast", HUGE, to=T.INT32, gives=[0, *[2**31 - 1, -(2**31)] * 2, 300, -1]),
        case("Cast", HUGE, to=T.UINT32, gives=[0, 2**32 - 1, 0, 3e9, 0, 300, 0]),
        case("Cast", HUGE, to=T.UINT8, gives=[0, 255, 0, 255, 0, 44, 255]),
        case("Cast", HUGE[:3], to=T.INT64, gives=[0, 2**63 - 1, -(2**63)]),
        case("Cast", F32([NAN, -0.0]), to=T.BOOL, gives=[True, False]),
        # Each lies just past a tie, which a first rounding to f64 or f32 would land on.
        case("Cast", I64([2**60 + 2**36 + 1]), to=T.FLOAT, gives=[2.0**60 + 2.0**37]),
        case("Cast", [1 + 2**-11 + 2**-40], to=T.FLOAT16, gives=[1 + 2**-10]),
        case("Cast", F32([0.1, 3, NAN, -INF]), to=T.STRING, gives=texts("0.1", "3", "NaN", "-INF")),
        case("Cast", texts("+1e3", " 2.5 ", "nan", "+INF"), to=T.FLOAT, gives=[1e3, 2.5, NAN, INF]),
        case("Cast", texts(str(2**63 - 2), "-100.5"), to=T.INT64, gives=[2**63 - 2, -100]),
        case("Resize", np.uint8([0, 255]), None, F32([2]), mode="cubic", gives=[0, 58, 197, 255]),
        case("Resize", texts("a", "b"), None, F32([2]), gives=texts("a", "a", "b", "b")),
        case(
            "StringSplit",
            texts(spaced := "\u3000a\xa0\u2003b\u200bc\x85é "),
            outputs=2,
            gives=np.array([spaced.split()], object),
        ),
        case(
            "StringNormalizer",
            texts("iki", "IŞIK"),
            case_change_action="UPPER",
            stopwords=["\u0131ş\u0131k"],
            locale="tr_TR.UTF-8",
            gives=texts("İKİ"),
        ),
        case(
            "StringNormalizer",
            texts("Été", "жук"),
            case_change_action="UPPER",
            gives=["ÉTÉ", "ЖУК"],
        ),
        case("StringNormalizer", texts("maß"), case_change_action="UPPER", gives=["MAß"]),
        case("RegexFullMatch", texts("a" * 100_000), pattern="(a*)*b|(a|aa)+", gives=[True]),
        case("RegexFullMatch", texts("a*{", "a{"), pattern=r"(?P<n>\Qa*\E){", gives=[True, False]),
    ],
)
def test_value(node, wanted):
    np.testing.assert_array_equal(node.run()[0], wanted, str(node))


def test_signed_zero_survives_arithmetic():
    zero = F32([-0.0])
    for result in (run("Add", zero, zero), run("Sqrt", zero), run("Round", F32([-0.4]))):
        assert np.signbit(result)
    assert not np.signbit(run("Abs", zero))


@pytest.mark.parametrize(
    ("dtype", "to"),
    [
        (np.float16, T.FLOAT16),
        (ml_dtypes.bfloat16, T.BFLOAT16),
        (ml_dtypes.float8_e4m3fn, T.FLOAT8E4M3FN),
        (ml_dtypes.float8_e4m3fnuz, T.FLOAT8E4M3FNUZ),
        (ml_dtypes.float8_e5m2, T.FLOAT8E5M2),
        (ml_dtypes.float8_e5m2fnuz, T.FLOAT8E5M2FNUZ),
    ],
)
def test_every_code_and_tie_of_a_small_float_casts_as_in_numpy(dtype, to):
    size = np.dtype(dtype).itemsize
    codes = np.arange(256**size).astype(f"u{size}").view(dtype)
    with np.errstate(all="ignore"):
        values = codes.astype(F32)
        ties = values[:-1] / 2 + values[1:] / 2
        x = np.concatenate([values, ties, np.nextafter(ties, INF), np.nextafter(ties, -INF)])
        wanted = x.astype(dtype).astype(F32)
    np.testing.assert_array_equal(run("Cast", codes, to=T.FLOAT), values)
    np.testing.assert_array_equal(run("Cast", x, to=to, saturate=0).astype(F32), wanted)


def test_packed_elements_move_across_bytes():
    x = (np.arange(15) - 8).reshape(3, 5).astype(ml_dtypes.int4)
    np.testing.assert_array_equal(run("Transpose", x), x.T)
    np.testing.assert_array_equal(run("Pad", x, [0, 1, 0, 1]), np.pad(x, [(0, 0), (1, 1)]))


V = F32([1, 2, 3])
IMAGE = np.ones((1, 1, 2, 2), F32)
CELL = np.ones((1, 1, 1), F32)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        case("Gather", V, [3], gives="index 3 is out of range for a dimension of 3"),
        case("GatherElements", V, [-4], gives="index -4"),
        case("GatherND", V, [[-(2**63)]], gives="out of range"),
        case("ScatterElements", V, [2**40], V[:1], gives="out of range"),
        case("ScatterND", V, [[3]], V[:1], gives="index 3"),
        case("TensorScatter", IMAGE, IMAGE, [1], opset=24, gives="write index 1"),
        case("Compress", V, [False, False, False, True], gives="index 3"),
        case("ReverseSequence", V[:, None], [4], gives="length 4"),
        case("RNN", CELL, CELL, CELL, None, I32([2]), hidden_size=1, gives="length 2"),
        case("NegativeLogLikelihoodLoss", V[None], [-1], gives="index -1"),
        case("MaxUnpool", CELL, [[[2]]], kernel_shape=[2], gives="index 2"),
        case("RoiAlign", IMAGE, F32([[0, 0, 1, 1]]), [1], gives="index 1"),
        case("RoiAlign", IMAGE, F32([[0, 0, 1e30, NAN]]), [0], gives="samples"),
        case("MaxRoiPool", IMAGE, F32([[NAN, 0, 0, 1, 1]]), pooled_shape=[1, 1], gives="index"),
        case("RotaryEmbedding", IMAGE, CELL[0], CELL[0], [[0, 1]], opset=23, gives="index 1"),
        case("SplitToSequence", V, [1, 1], gives="add up to 3"),
        case("SplitToSequence", V, 0, gives="positive"),
        case("Cast", texts("12 monkeys"), to=T.FLOAT, gives="12 monkeys"),
        *(
            case("RegexFullMatch", texts("a"), pattern=pattern, gives="not a regular expression")
            for pattern in ("(", ")", "[a", "a**", r"\1", "(?=a)", "[b-a]", "a{1001}", "(" * 9999)
        ),
    ],
)
def test_bad_data_is_refused(node, message):
    with pytest.raises(tenon.InvalidError, match=message):
        node.run()


def test_unicode_classes_are_declined():
    with pytest.raises(tenon.UnsupportedError, match="patterns cannot use"):
        run("RegexFullMatch", texts("a"), pattern=r"\pL")


def random_bits(state, count):
    graph = tenon.Graph.parse(f"(i64[2] state) => (y) {{ y = tenon.RandomBits(state, [{count}]) }}")
    return graph.compile("reference").run(U64(state).view(I64))[0].tolist()


def philox(counter, key):
    a, b, c, d = counter
    for i in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        k0, k1 = (key[0] + i * 0x9E3779B9) % 2**32, (key[1] + i * 0xBB67AE85) % 2**32
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
    return [a, b, c, d]


def test_random_bits_are_philox():
    # Random123's known answers. No tensor is long enough to reach the counters of the last two, so
    # they check the model above, and the model checks the kernel.
    assert random_bits([0, 0], 4) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    ones = 2**32 - 1
    assert philox([ones] * 4, [ones] * 2) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    counter, key = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0]
    assert philox(counter, key) == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]

    wanted = [word for block in range(3) for word in philox([block, 0, *counter[:2]], key)]
    state = [key[0] | key[1] << 32, counter[0] | counter[1] << 32]
    assert random_bits(state, 11) == wanted[:11]


def test_no_op_but_the_random_ones_rests_on_its_decomposition():
    lacking = {
        op["name"]: set(op["dtypes"]) - set(op["native"])
        for op in tenon.Runtime().ops("reference")
        if not op["host"] and set(op["dtypes"]) - set(op["native"])
    }
    assert lacking.pop("Col2Im") == {"c64", "c128", "string"}
    assert {op for op in lacking if "Random" not in op} == {"Bernoulli", "Dropout", "Multinomial"}
    assert "tenon.RandomBits" not in lacking
