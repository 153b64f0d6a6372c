"""Results that fit half precision are right, however large or small the values on the way to them.

Runs inside scripts/with-npu-simulator.sh. ONNX Runtime gives the expected values, in f32.
"""

import re
import zlib

import numpy as np
import onnxruntime
import pytest
from small_models import run_program

import tenon

LARGEST = 65504


def with_outliers(rng, shape, size):
    x = rng.normal(size=shape)
    x.flat[:: shape[-1] * 3 + 1] = size
    return x


DATA = {
    "usual": lambda rng, shape: rng.normal(size=shape),
    "outliers of 300": lambda rng, shape: with_outliers(rng, shape, 300),
    "outliers of 60000": lambda rng, shape: with_outliers(rng, shape, 60000),
    "thousands": lambda rng, shape: rng.normal(size=shape) * 2000,
    "near the limit": lambda rng, shape: rng.uniform(30000, 65000, shape),
    "at both limits": lambda rng, shape: rng.choice([-60000, 50000, 60000], shape),
    "small": lambda rng, shape: rng.uniform(1e-4, 4e-4, shape),
    "every size": lambda rng, shape: rng.choice([-1, 1], shape) * 10 ** rng.uniform(-4, 4.8, shape),
    "zeros": lambda rng, shape: np.zeros(shape),
}

# In the cases, `x` has this shape unless they start with another. `ones` fits its last axis, and
# `four` its channels.
SHAPE = (2, 4, 6, 16)
PRELUDE = "ones = Expand(1.0, Shape<start = -1>(x))  four = f32[4]{1, 2, 0.5, 1}"

# Each element is right to 1% of itself, or to 1e-3.
UNARY = """Acos Acosh Asin Asinh Atan Atanh Celu Cosh Elu Gelu HardSigmoid HardSwish Mish Reciprocal
    Round Selu Shrink Sigmoid Sinh Softplus Softsign Swish Tanh"""
FUNCTIONS = [
    *(f"y = {op}(x)" for op in UNARY.split()),
    'y = Gelu<approximate = "tanh">(x)',
    "y = Softmax(x)",
    "y = LogSoftmax(x)",
    "y = ReduceLogSumExp(x, [-1])",
    "y = ReduceLogSum(Abs(x), [-1])",
    "[1,100000] y = LogSoftmax(x * 0)",
    "[1,100000] y = ReduceLogSumExp(x * 0, [-1])",
]

# Each element is right to 1% of itself.
NORMS = [
    *(f"y = {op}(x, [-1])" for op in ["ReduceL1", "ReduceL2", "ReduceSumSquare"]),
    *(f"y = GlobalLpPool<p = {p}>(x)" for p in (1, 2, 3)),
    *(f"y = LpPool<kernel_shape = [2, 3], pads = [1, 0, 0, 1], p = {p}>(x)" for p in (1, 2, 4)),
    *(f"y = LpNormalization<p = {p}>(x)" for p in (1, 2)),
    "y = ReduceMean(Abs(x), [2, 3])",
    "y = GlobalAveragePool(Abs(x))",
    "y = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(Abs(x))",
    "y = AveragePool<kernel_shape = [2, 3], dilations = [2, 2]>(Abs(x))",
    "y = Mean(Abs(x), Abs(x), Abs(x))",
    "y = Sum(x, x, Neg(x))",
    "y = RMSNormalization(x, ones)",
    "y = RMSNormalization<epsilon = 1e-12>(x, ones)",
    "[1,100000] y = RMSNormalization(x, ones)",
    "[1,100000] y = ReduceL2(x)",
    "[1,100000] y = ReduceMean(Abs(x))",
    "[1,100000] y = LpNormalization(x)",
]

# Terms cancel, so each element is right to 1% of the largest.
SUMS = [
    "y = LayerNormalization(x, ones)",
    "y = LayerNormalization<epsilon = 1e-12>(x, ones)",
    "y, mean, inverse = LayerNormalization(x, ones)",
    "y = InstanceNormalization(x, four, four)",
    "y = GroupNormalization<num_groups = 2>(x, four, four)",
    "y = MeanVarianceNormalization(x + f32[2,1,1,1]{0.001, 0})",
    "y, mean, variance = BatchNormalization<training_mode = 1>(x, four, four, four, four)",
    "[8,16] y = Gemm<alpha = 0.0001, transB = 1>(x, x)",
    "y = DFT<inverse = 1>(Unsqueeze(x, [-1]))",
]

# What exporters write. Only the plugin's own layers can make these right.
VARIANCE = "d = x - ReduceMean(x, [-1])  v = ReduceMean(Pow(d, 2), [-1])"
WRITTEN_OUT_NORMS = [
    "y = x / Sqrt(ReduceMean(Pow(x, 2), [-1]) + 1e-6)",
    "y = x * (1 / Sqrt(ReduceMean(Pow(x, 2.0), [-1]) + 1e-12))",
    "y = Reciprocal(Sqrt(1e-6 + ReduceMean(x * x, [-1]))) * x",
    "y = x * Pow(ReduceMean(x * x, [1]) + 1e-5, -0.5)",
    "y = x * Reciprocal(Sqrt(Max(ReduceSum(x * x, [-1]), 1e-12)))",
    "y = x / Expand(Clip(ReduceL2(x * 0.125, [-1]), 1e-12), Shape(x))",
    "y = Sqrt(ReduceSum<keepdims = 0>(Pow(x, 2), [-1]))",
    "y = ReduceMean(x * x, [2, 3])",
    "y = ReduceSum(x * x, [2, 3]) / 95",
    "y = ReduceSum(Abs(x), [2, 3]) / 96",
    "y = Log(Relu(x) + 1e-10)",
    "y = Log(Clip(x, 1e-10))",
]
WRITTEN_OUT_SUMS = [
    f"{VARIANCE}  y = d / Sqrt(v + 1e-12)",
    f"{VARIANCE}  y = d * Reciprocal(Sqrt(v + 1e-5))",
    "d = x * 0.5  d = d - ReduceMean(d, [1])  y = d / Sqrt(ReduceMean(Pow(d, 2), [1]) + 1e-6)",
    "y = MatMul(x, Transpose<perm = [0, 1, 3, 2]>(x)) / 12",
]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))


def oracle(graph, folder):
    graph.save(folder / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def ops_on_the_npu(program):
    steps = [step for step in program.report()["steps"] if step["kind"] == "kernel"]
    return [op for step in steps if step["device"] == "level_zero:0" for op in step["ops"]]


def sweep(case, folder, floor):
    """Runs a case on the NPU alone, with each kind of data. `floor` gives the absolute error."""
    dims, text = re.fullmatch(r"(?:\[([\d,]+)\] )?(.*)", case).groups()
    shape = tuple(map(int, dims.split(","))) if dims else SHAPE
    outputs = re.search(r"\by(, \w+)*(?= =)", text).group()
    graph = tenon.Graph.parse(f"(f32{list(shape)} x) => ({outputs}) {{ {PRELUDE}  {text} }}")
    program, session = graph.compile("level_zero"), oracle(graph, folder)
    rng = np.random.default_rng(zlib.crc32(case.encode()))
    compared = 0
    for name, draw in DATA.items():
        inputs = {"x": draw(rng, shape).astype(np.float16).astype(np.float32)}
        results = zip(run_program(program, inputs), session.run(None, inputs), strict=True)
        for actual, expected in results:
            fits = np.abs(expected) < 0.99 * LARGEST
            compared += np.count_nonzero(expected[fits])
            atol = floor(expected[fits])
            np.testing.assert_allclose(actual[fits], expected[fits], 1e-2, atol, err_msg=name)
    assert compared > 0


def subnormal(_):
    return 4e-6


def of_the_largest(expected):
    return max(1e-2 * np.abs(expected).max(initial=0), 4e-6)


def cases(texts, floor):
    return [pytest.param(text, floor, id=text) for text in texts]


OPS = cases(FUNCTIONS, lambda _: 1e-3) + cases(NORMS, subnormal) + cases(SUMS, of_the_largest)


@pytest.mark.parametrize(
    ("case", "floor"),
    OPS + cases(WRITTEN_OUT_NORMS, subnormal) + cases(WRITTEN_OUT_SUMS, of_the_largest),
)
def test_rules_and_formulas(case, floor, tmp_path):
    sweep(case, tmp_path, floor)


@pytest.mark.parametrize(("case", "floor"), OPS)
def test_decompositions(case, floor, tmp_path):
    """CMakeLists.txt runs this apart, with a compiler that has little more than the primitives."""
    probe = tenon.Graph.parse("(f32[2] x) => (y) { y = ReduceMean(x) }").compile("level_zero")
    assert "ReduceSum" in ops_on_the_npu(probe)
    sweep(case, tmp_path, floor)


def compare(text, inputs, folder, devices="level_zero,cpu", rtol=4e-3, atol=0):
    """Checks the result of graph text, and gives the ops that the NPU took."""
    graph = tenon.Graph.parse(text) if isinstance(text, str) else text
    program = graph.compile(devices)
    results = zip(
        run_program(program, inputs), oracle(graph, folder).run(None, inputs), strict=True
    )
    for actual, expected in results:
        np.testing.assert_allclose(actual, expected, rtol, atol, equal_nan=False)
    return ops_on_the_npu(program)


def floats(*values):
    return {"x": np.array(values, np.float32)}


@pytest.mark.parametrize(("size", "alpha", "beta"), [(5, 1e-4, 0.75), (2, 1, 0.5), (11, 9, 0.25)])
def test_local_response_normalisation(size, alpha, beta):
    """ONNX Runtime keeps a running sum over the channels, which an outlier spoils."""
    node = f"LRN<size = {size}, alpha = {alpha}, beta = {beta}, bias = 2>(x)"
    program = tenon.Graph.parse(f"(f32{list(SHAPE)} x) => (y) {{ y = {node} }}").compile(
        "level_zero"
    )
    for name, draw in DATA.items():
        x = draw(np.random.default_rng(0), SHAPE).astype(np.float16).astype(np.float32)
        squares = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2), (0, 0), (0, 0)])
        sums = np.lib.stride_tricks.sliding_window_view(squares, size, axis=1).sum(-1)
        expected = x / (2 + alpha / size * sums) ** beta
        np.testing.assert_allclose(run_program(program, [x])[0], expected, 1e-2, 4e-6, err_msg=name)


def test_attention_with_a_scale_above_one(tmp_path):
    """The logits are small, but four times a query does not fit."""
    rng = np.random.default_rng(0)
    inputs = {
        name: (rng.uniform(1, 2, (1, 1, 4, 2)) * size).astype(np.float16).astype(np.float32)
        for name, size in {"q": 2e4, "k": 2e-6, "v": 1}.items()
    }
    header = "(f32[1,1,4,2] q, f32[1,1,4,2] k, f32[1,1,4,2] v) => (y)"
    compare(f"{header} {{ y = Attention<scale = 4>(q, k, v) }}", inputs, tmp_path, "level_zero")


def test_running_products_whose_middle_does_not_fit():
    x = np.array([[2**-13, 500, 500, 500], [0, 6e4, 6e4, 6e4], [6e4, 1e-4, 1e-4, 100]], np.float16)
    graph = tenon.Graph.parse("(f32[3,4] x) => (y) { y = CumProd(x, 1) }")
    (y,) = run_program(graph.compile("level_zero"), [x.astype(np.float32)])
    np.testing.assert_allclose(y, np.cumprod(x.astype(np.float64), 1), 1e-2)


@pytest.mark.parametrize("product", ["MatMulInteger", "ConvInteger"])
def test_dynamic_quantisation(product, tmp_path):
    """The sums are past 65504, and the product of the scales is below the least normal half."""
    rng = np.random.default_rng(0)
    shape, sizes = ("4,64", (64, 8)) if product == "MatMulInteger" else ("1,64,2,2", (8, 64, 1, 1))
    weights = ", ".join(map(str, rng.integers(0, 128, sizes).flat))
    text = f"""(f32[{shape}] x) => (y) {{
      q, scale, zero = DynamicQuantizeLinear(x)
      sums = {product}(q, i8{list(sizes)}{{{weights}}}, zero)
      y = Tanh(Cast<to = f32>(sums) * (scale * 0.00003) + 0.01) }}"""
    x = rng.random(tuple(map(int, shape.split(","))), np.float32)
    assert compare(text, {"x": x}, tmp_path) == ["Add", "Tanh"]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(
    "formula",
    [
        "f / 1000",
        "Reshape(f - 500, [3, 1]) * 0.01 * 0.1",
        "Log(f)",
        "f / Sqrt(ReduceMean(Pow(f, 2)) + 1e-6)",
    ],
)
def test_large_integers_come_into_range_on_the_next_device(dtype, formula, tmp_path):
    name = f"i{np.iinfo(dtype).bits}"
    text = f"({name}[3] i) => (y) {{ f = Cast<to = f32>(i)  y = Neg({formula}) }}"
    assert "Neg" in compare(text, {"i": np.array([70000, 3000000, 20000], dtype)}, tmp_path)


@pytest.mark.parametrize(
    ("formula", "x"),
    [
        ("x * -1e6", [0.01, -0.001]),
        ("x / -1e6", [6e4, 300]),
        ("x * [1e5, 1.0]", [0.25, 3]),
        ("x * 1e-8", [6e4, 3e4]),
        ("x / [1e-8, 1.0]", [2**-13, 1]),
        ("x + -1e5", [6e4, 5e4]),
        ("x * 1e9 * 1e-9", [3, 4]),
        ("MatMul(x, f32[2,1]{2e5, -1e5})", [0.25, 0.125]),
        ("MatMul(x, x) * 1e-7", [6e4, 3e4]),
        ("Where(Less(x, 0), -1e9, x)", [-1, 1]),
        ("Where(Less(x, 0), -1e9, x) / 1e5", [-1, 1]),
        ("Gather(f32[2]{1e5, 3}, [0, 1]) * x", [0.5, 1]),
        ("LeakyRelu<alpha = 1e-8>(x)", [-6e4, 1]),
        ("Gemm<alpha = 1e-9>(Unsqueeze(x, [0]), Unsqueeze(x, [1]))", [6e4, 3e4]),
        ("x / Cast<to = f32>(Size(x) * 100000)", [6e4, 3e4]),
    ],
)
def test_constants_that_half_precision_cannot_hold(formula, x, tmp_path):
    compare(f"(f32[n] x) => (y) {{ y = {formula} }}", floats(*x), tmp_path)


@pytest.mark.parametrize("op", ["Less", "LessOrEqual", "Greater", "GreaterOrEqual"])
@pytest.mark.parametrize("limit", ["1e9", "-1e9", "1e-12", "-1e-12"])
def test_comparisons_with_constants_out_of_range_are_exact(op, limit, tmp_path):
    text = f"(f32[7] x) => (y, z) {{ y = {op}(x, {limit})  z = {op}({limit}, x) }}"
    x = floats(-np.inf, -LARGEST, -(2**-24), 0, 2**-24, LARGEST, np.inf)
    compare(text, x, tmp_path, "level_zero")


@pytest.mark.parametrize(
    "masked",
    [
        "x + Unsqueeze(1 - keep, [0]) * -3.4e38",
        "Where(Equal(keep, 0), -1e9, x)",
        "Max(x + Where(Equal(keep, 0), -3.4e38, 0.0), -3.4e38) / 2",
    ],
)
def test_masks_stay_on_the_npu_and_a_row_may_be_masked_entirely(masked, tmp_path):
    text = f"(f32[2,3] x, f32[2,3] keep) => (y) {{ y = Softmax({masked}) }}"
    inputs = {**floats([1, 2, 3], [1, 2, 3]), "keep": np.float32([[1, 1, 0], [0, 0, 0]])}
    compare(text, inputs, tmp_path, "level_zero")


def test_padding_below_every_number_stays_on_the_npu(tmp_path):
    text = """(f32[1,1,2] x) => (y) {
      y = MaxPool<kernel_shape = [2]>(Pad(x, [0, 0, 1, 0, 0, 1], -3.4e38)) }"""
    compare(text, floats([[-6e4, -2]]), tmp_path, "level_zero")


def test_a_mask_of_integers_is_finite_too(tmp_path):
    text = """(f32[2,3] x, i64[2,3] keep) => (y) {
      y = Softmax(x + (1 - Cast<to = f32>(keep)) * -3.4e38) }"""
    inputs = {**floats([1, 2, 3], [1, 2, 3]), "keep": np.int64([[1, 1, 0], [0, 0, 0]])}
    assert compare(text, inputs, tmp_path) == ["Mul", "Add", "Softmax"]


def test_the_factor_of_a_mask_keeps_its_size(tmp_path):
    text = "(f32[3] x) => (y) { y = Softmax(x * -100000.0) }"
    compare(text, floats(0, 2**-17, 1), tmp_path, "level_zero")


def test_a_formula_is_not_split_between_groups(tmp_path):
    """`late` must wait for `cpu`, and stands in the middle of the formula."""
    text = """(f32[4] x) => (y, late) {
      large = Abs(x) * 1e9
      squares = Pow(x, 2)
      late = Neg(Log(large * 1e-9))
      y = x / Sqrt(ReduceMean(squares) + 1e-6) }"""
    assert "ReduceMean" in compare(text, floats(300, 2, 3, 4), tmp_path)


@pytest.mark.parametrize(
    ("dtype", "indices", "bad"),
    [
        ("i64", "i", [3, -4, 2**32 + 1, -(2**32)]),
        ("i32", "Reshape(i, [2, 1])", [3, -4]),
        ("i32", "Concat<axis = 0>(i[1:], i)", [3, -4]),
        ("u8", "Cast<to = i32>(i)", [3, 255]),
    ],
)
def test_an_index_out_of_range_fails_the_run_and_not_the_next(dtype, indices, bad):
    text = (
        f"(f32[3] x, {dtype}[2] i) => (y) {{ y = ReduceMax<keepdims = 0>(Gather(x, {indices})) }}"
    )
    program = tenon.Graph.parse(text).compile("level_zero")
    kind = {"i64": np.int64, "i32": np.int32, "u8": np.uint8}[dtype]
    x = np.float32([5, 6, 7])
    for index in bad:
        with pytest.raises(tenon.InvalidError, match=f"index {index} is outside an axis of 3"):
            program.run(x, np.array([0, index], kind))
        assert run_program(program, [x, np.array([0, 2], kind)]) == [7]
