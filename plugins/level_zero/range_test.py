"""Results that fit half precision are right, however large or small the values on the way to them.

Runs inside scripts/with-npu-simulator.sh. ONNX Runtime in f32 or NumPy gives the expected values.
"""

import os
import re
import zlib

import numpy as np
import onnxruntime
import pytest
from small_models import run_program

import tenon

LARGEST = 65504
# CMakeLists.txt also runs some tests with a compiler that has little more than the primitives.
DECOMPOSED = "TENON_NPU_SIMULATOR_WITHOUT" in os.environ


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


@pytest.mark.parametrize(
    ("image", "filters", "attributes"),
    [
        ([2, 5, 4], [3, 2, 3, 3], "pads = [1, 1, 1, 1]"),
        ([2, 7, 4], [4, 1, 2, 1], "strides = [3, 2], group = 2"),
        ([1, 6], [2, 1, 3], "strides = [2], dilations = [2], pads = [4, 0]"),
        ([2, 3, 2, 2], [2, 2, 1, 2, 2], "pads = [0, 0, 1, 2, 1, 0]"),
    ],
)
def test_images_of_a_large_batch_stay_apart(image, filters, attributes, tmp_path):
    """The plugin stacks them into one tall image. Every other one is huge, so any leak shows."""
    rng = np.random.default_rng(0)
    weights = ", ".join(map(str, rng.integers(1, 4, np.prod(filters))))
    x = rng.integers(0, 4, [301, *image]).astype(np.float32)
    x[::2] *= 256
    text = (
        f"(f32{list(x.shape)} x) => (y) {{ y = Conv<{attributes}>(x, f32{filters}{{{weights}}}) }}"
    )
    compare(text, {"x": x}, tmp_path, devices="level_zero")


def floats(*values):
    return {"x": np.array(values, np.float32)}


@pytest.mark.parametrize(
    ("size", "alpha", "beta", "bias"),
    [(5, 1e-4, 0.75, 2), (2, 1, 0.5, 2), (11, 9, 0.25, 2), (3, 1e-4, 1.25, 1), (3, 1, 0.75, 1e-4)],
)
def test_local_response_normalisation(size, alpha, beta, bias):
    """ONNX Runtime keeps a running sum over the channels, which an outlier spoils."""
    node = f"LRN<size = {size}, alpha = {alpha}, beta = {beta}, bias = {bias}>(x)"
    graph = tenon.Graph.parse(f"(f32{list(SHAPE)} x) => (y) {{ y = {node} }}")
    program = graph.compile("level_zero")
    assert ("LRN" in ops_on_the_npu(program)) != DECOMPOSED
    for name, draw in DATA.items():
        x = draw(np.random.default_rng(0), SHAPE).astype(np.float16).astype(np.float64)
        squares = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2), (0, 0), (0, 0)])
        sums = np.lib.stride_tricks.sliding_window_view(squares, size, axis=1).sum(-1)
        expected = x / (bias + alpha / size * sums) ** beta
        (actual,) = run_program(program, [x.astype(np.float32)])
        np.testing.assert_allclose(actual, expected, 1e-2, 4e-6, err_msg=name)


# `x` is [[[60000], [50000]]] and `b` is [-60000]. Each result fits, but would not without `b`.
BIASED = {
    "Gemm(Reshape(x, [1, 2]), f32[2,1]{1, 1}, b)": 50000,
    "Gemm<alpha = 4, beta = 0.5>(Reshape(x, [1, 2]), f32[2,1]{0.25, 0.125}, b)": 55000,
    # This `alpha` is too small for the plugin's rule, so the node is decomposed.
    "Gemm<alpha = 1e-6, transB = 1>(Expand(x[0][0], [1, 32]), Expand(x[0][0], [1, 32]), b)": 55200,
    "Conv(x, f32[1,2,1]{1, 1}, b)": 50000,
    "ConvTranspose(x, f32[2,1,1]{1, 1}, b)": 50000,
    "BatchNormalization(ReduceMax(x), [1.0], [0.0], b, [16.0])": 30000,
    "BatchNormalization(ReduceMax(x), [2.0], b, [10000.0], [1.0])": 40000,
}


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("call", BIASED)
def test_a_bias_brings_a_product_into_range(call, constant):
    header, inputs = "f32[1,2,1] x", floats([[60000], [50000]])
    if not constant:
        header, inputs["b"] = f"{header}, f32[1] b", np.float32([-60000])
    text = f"({header}) => (y) {{ {'b = [-60000.0]' * constant}  y = {call} }}"
    (y,) = run_program(tenon.Graph.parse(text).compile("level_zero"), inputs)
    np.testing.assert_allclose(y, BIASED[call], 4e-3)


@pytest.mark.parametrize(
    "call",
    [
        "y = LayerNormalization(x, s, b)",
        "y = InstanceNormalization(x, s, b)",
        "y = GroupNormalization<num_groups = 1>(x, s, b)",
        "y, _, _ = BatchNormalization<training_mode = 1>(x, s, b, s, s)",
    ],
)
def test_a_bias_brings_a_scaled_norm_into_range(call):
    text = f"(f32[1,1,8] x) => (y) {{ s = [30000.0]  b = [-30000.0]  {call} }}"
    x = np.float64([[[8, 0, 0, 0, 0, 0, 0, 0]]])
    (y,) = run_program(tenon.Graph.parse(text).compile("level_zero"), [x.astype(np.float32)])
    np.testing.assert_allclose(y, (x - x.mean()) / x.std() * 30000 - 30000, 4e-3)


def test_batch_normalisation_by_a_factor_that_does_not_fit():
    text = """(f32[1,2] x, f32[2] s, f32[2] v) => (y) {
      y = BatchNormalization(x, s, [0.0, 0.0], [0.0, 0.0], v) }"""
    x, s, v = np.float64([[2**-7, 6e4]]), np.float64([-6e4, 2**-13]), np.float64([2**-10, 6e4])
    program = tenon.Graph.parse(text).compile("level_zero")
    (y,) = run_program(program, [array.astype(np.float32) for array in (x, s, v)])
    np.testing.assert_allclose(y, x / np.sqrt(v + 1e-5) * s, 1e-2)


PARTIAL_PRODUCTS = {
    "ReduceProd(ReduceSum(x, [0]))": lambda x, _: x.sum(0).prod(),
    "Det(x)": lambda x, _: np.linalg.det(x),
    'Einsum<equation = "ij,jk,kl">(x, x, small)': lambda x, small: x @ x @ small,
    'Einsum<equation = "ij,kl->il">(Expand(x[0][0] * 64, [4, 4]), small)': lambda x, small: (
        np.einsum("ij,kl->il", np.full((4, 4), x[0, 0] * 64), small)
    ),
}


@pytest.mark.parametrize("call", PARTIAL_PRODUCTS)
def test_partial_products_need_not_fit_if_another_device_is_listed(call):
    x, small = np.diag([512, 512, 512, 2**-12]), np.eye(4) / 512
    graph = tenon.Graph.parse(f"(f32[4,4] x, f32[4,4] small) => (y) {{ y = {call} }}")
    (y,) = run_program(graph.compile("level_zero,cpu"), [np.float32(x), np.float32(small)])
    np.testing.assert_allclose(y, PARTIAL_PRODUCTS[call](x, small), 4e-3)


@pytest.mark.parametrize(
    ("equation", "devices", "on_the_npu"),
    [
        ("ij,jk", "level_zero,cpu", True),
        ("ij,kl->il", "level_zero,cpu", False),
        ("ij,kl->il", "level_zero", True),
    ],
)
def test_einsum_leaves_the_npu_only_for_partial_results(equation, devices, on_the_npu, tmp_path):
    text = f'(f32[2,2] x) => (y) {{ y = Einsum<equation = "{equation}">(x, x) }}'
    assert ("MatMul" in compare(text, floats([1, 2], [3, 4]), tmp_path, devices)) == on_the_npu


def test_small_losses_keep_their_digits():
    x = np.zeros((24, 1000))
    x[:12, 0] = np.arange(4, 16)
    x[12:, 0], x[12:, 2:] = np.arange(-2, 10), -np.inf
    graph = tenon.Graph.parse("(f32[24,1000] x) => (y) { y = LogSoftmax(x) }")
    (y,) = run_program(graph.compile("level_zero"), [x.astype(np.float32)])
    np.testing.assert_allclose(y, x - np.log(np.exp(x).sum(1, keepdims=True)), 4e-3)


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
    # With larger weights, ONNX Runtime's sums saturate on processors without VNNI.
    weights = ", ".join(map(str, rng.integers(0, 64, sizes).flat))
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
        with pytest.raises(tenon.InvalidError, match=f"index {index} is outside .* -3 to 2"):
            program.run(x, np.array([0, index], kind))
        assert run_program(program, [x, np.array([0, 2], kind)]) == [7]
