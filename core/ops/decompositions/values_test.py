"""Each example gives the same on a device with only the primitives as on the reference plugin."""

import os
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from small_models import run_program

import tenon

SIZES = {"c": 4, "h": 5, "w": 6}
DTYPES = {"f": "float", "i": "int", "u": "uint"}
TOLERANCES = {np.float16: 2e-3, np.float32: 1e-5, np.float64: 1e-13}
EDGES = [0, -0.0, 1, -1, 0.5, -1.5, 2.5, 1e-6, -1e-6, 1e-20, 0.999, 1.001, 11, -11, 89, -89, 1e20]
EDGES += [-1e20, np.inf, -np.inf, np.nan]


def examples():
    """The `example` lines of the .graph files (docs/decompositions.md)."""
    for path in sorted((Path(__file__).parents[1] / "standard").glob("*.graph")):
        for marks, text in re.findall(r"^ +example ([^(]*)(.*)", path.read_text(), re.M):
            yield pytest.param(marks, text, id=re.search(r"\{.*?= ([\w.]+)", text)[1])


@pytest.fixture(scope="module", autouse=True)
def plugin():
    tenon.load_plugin(os.environ["TENON_TEST_PLUGIN"])


def make_input(rng, dtype, shape, edges):
    if dtype == "bool":
        return rng.random(shape) < 0.5
    dtype = np.dtype(DTYPES[dtype[0]] + dtype[1:])
    if dtype.kind == "f":
        usual, special = rng.normal(size=shape), np.array(EDGES)
    else:
        limits = np.iinfo(dtype)
        usual = rng.integers(max(limits.min, -4), 5, shape)
        special = np.array([limits.min, limits.min + 1, limits.max - 1, limits.max], dtype)
    with np.errstate(over="ignore"):
        usual, special = np.asarray(usual, dtype), special.astype(dtype)
    return np.where(rng.random(shape) < 0.7, rng.choice(special, shape), usual) if edges else usual


def assert_same(actual, expected, elementwise):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    tolerance = TOLERANCES.get(expected.dtype.type)
    if tolerance is None:
        assert actual.tobytes() == expected.tobytes(), f"{actual} != {expected}"
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    # Among edge values the largest result says nothing of the others.
    scale = 1e-2 if elementwise else np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)


@pytest.mark.parametrize(("marks", "text"), examples())
def test_decomposition_agrees_with_the_kernel(marks, text):
    rng = np.random.default_rng(zlib.crc32(text.encode()))
    header = re.findall(r"(\w+)\[([^]]*)\] (\w+)", text.split("=>")[0])
    graph = tenon.Graph.parse(text)
    for batch, edges in [(2, False), (0, False), *([(2, True)] if "edges" in marks else [])]:
        sizes = {**SIZES, "n": batch}
        inputs, shapes = {}, {}
        for dtype, dims, name in header:
            shape = [sizes[dim] if dim in sizes else int(dim) for dim in dims.split(",") if dim]
            inputs[name] = make_input(rng, dtype, shape, edges)
            if shape:
                shapes[f"shape:{name}"] = "x".join(map(str, shape))
        expected = run_program(graph.compile("reference"), inputs)
        for options in [shapes] if "static" in marks else [shapes, {}]:
            actual = run_program(graph.compile("primitives", **options), inputs)
            for pair in zip(actual, expected, strict=True):
                assert_same(*pair, elementwise=edges)


def test_no_two_steps_have_one_name():
    """Steps are shared by all files, and the interpreter would find only the first."""
    paths = Path(__file__).parents[1].glob("*/*.graph")
    names = [name for path in paths for name in re.findall(r"^step (\w+)", path.read_text(), re.M)]
    assert names
    assert {name for name in names if names.count(name) > 1} == set()


def norm(x, p, axis=-1):
    return (np.abs(x) ** p).sum(axis, keepdims=True) ** (1 / p)


def standard(x, axis=-1):
    return (x - x.mean(axis, keepdims=True)) / x.std(axis, keepdims=True)


RANGES = {
    "ReduceMean(x, [-1])": lambda x: x.mean(-1, keepdims=True),
    "Mean(x, x, x)": lambda x: x,
    "Sum(x, x, -x)": lambda x: x,
    "ReduceL2(x, [-1])": lambda x: norm(x, 2),
    "ReduceLogSum(x, [-1])": lambda x: np.log(x.sum(-1, keepdims=True)),
    "GlobalLpPool<p = 5>(x)": lambda x: norm(x, 5),
    "LpPool<kernel_shape = [8]>(x)": lambda x: norm(x, 2),
    "AveragePool<kernel_shape = [8]>(x)": lambda x: x.mean(-1, keepdims=True),
    "LpNormalization(x)": lambda x: x / norm(x, 2),
    "LpNormalization<p = 1>(x)": lambda x: x / norm(x, 1),
    "RMSNormalization<epsilon = 0>(x, 1)": lambda x: x / norm(x, 2) * np.sqrt(8),
    "LayerNormalization<epsilon = 0>(x, 1)": standard,
    "InstanceNormalization<epsilon = 0>(x, [1, 1], [0, 0])": standard,
    "BatchNormalization(x, [1, 1], [0, 0], [-3e38, -3e38], [16, 16])": lambda x: (
        (x + 3e38) / np.sqrt(16 + 1e-5)
    ),
    "Gemm<alpha = 1e-30, transB = 1>(x[0], x[0])": lambda x: 1e-30 * x[0] @ x[0].T,
}


@pytest.mark.parametrize("size", [1e-30, 1e25, 1e38])
@pytest.mark.parametrize("text", RANGES)
def test_inner_values_stay_in_range_where_the_result_does(text, size):
    """plugins/level_zero/range_test.py does the same in half precision."""
    x = (np.random.default_rng(0).uniform(0.1, 2, (1, 2, 8)) * size).astype(np.float32)
    graph = tenon.Graph.parse(f"(f32[1,2,8] x) => (y) {{ y = {text} }}")
    with np.errstate(over="ignore"):
        expected = RANGES[text](x.astype(np.float64)).astype(np.float32)
    (actual,) = run_program(graph.compile("primitives"), [x])
    assert_same(actual, expected, elementwise=False)


@pytest.mark.parametrize(
    ("scale", "q_size", "k_size"), [(4, 1e38, 2e-38), (-4, 1e38, 2e-38), (2e-38, 1e38, 4)]
)
def test_attention_applies_its_scale_where_that_cannot_overflow(scale, q_size, k_size):
    rng = np.random.default_rng(0)
    q, k, v = (
        rng.uniform(1, 2, (1, 1, 4, 2)).astype(np.float32) * size for size in (q_size, k_size, 1)
    )
    header = "(f32[1,1,4,2] q, f32[1,1,4,2] k, f32[1,1,4,2] v) => (y)"
    graph = tenon.Graph.parse(f"{header} {{ y = Attention<scale = {scale}>(q, k, v) }}")
    weights = np.exp(scale * q.astype(np.float64) @ k.swapaxes(2, 3))
    expected = (weights / weights.sum(-1, keepdims=True) @ v).astype(np.float32)
    (actual,) = run_program(graph.compile("primitives"), [q, k, v])
    assert_same(actual, expected, elementwise=False)


def test_uniform_numbers_may_span_more_than_the_largest_number():
    (y,) = draw("y", "y = RandomUniform<shape = [99], dtype = f16, low = -6e4, high = 6e4>()")
    assert -6e4 <= y.min() < -5e4 < 5e4 < y.max() <= 6e4


def draw(outputs, statements):
    return run_program(
        tenon.Graph.parse(f"() => ({outputs}) {{ {statements} }}").compile("reference")
    )


def test_random_ops_have_their_distributions():
    """The reference plugin decomposes these too, so they are held against their definitions."""
    uniform, normal, coins, classes, kept, mask = draw(
        "u, g, b, m, d, mask",
        """u = RandomUniform<shape = [40000], low = -1, high = 3>()
           g = RandomNormal<shape = [40000], mean = 2, scale = 0.5>()
           b = Bernoulli(Expand(0.2, [40000]))
           m = Multinomial<sample_size = 40000>(Log(f32[1,4]{1, 0, 6, 3}))
           d, mask = Dropout(Expand(3.0, [40000]), 0.25, true)""",
    )
    assert -1 <= uniform.min() < -0.99 < 2.99 < uniform.max() < 3
    moments = [
        uniform.mean(),
        uniform.var(),
        normal.mean(),
        normal.std(),
        coins.mean(),
        mask.mean(),
    ]
    np.testing.assert_allclose(moments, [1, 4 / 3, 2, 0.5, 0.2, 0.75], rtol=0.04)
    np.testing.assert_allclose(np.bincount(classes[0]) / 40000, [0.1, 0, 0.6, 0.3], rtol=0.06)
    np.testing.assert_array_equal(kept, np.where(mask, 4, 0))


def test_each_random_node_has_its_own_stream_unless_seeds_agree():
    seeds = ["", "", ", seed = 1", ", seed = 2", ", seed = 1"]
    nodes = [f"y{i} = RandomUniform<shape = [8]{seed}>()" for i, seed in enumerate(seeds)]
    streams = [y.tobytes() for y in draw("y0, y1, y2, y3, y4", " ".join(nodes))]
    assert len(set(streams[:4])) == 4
    assert streams[2] == streams[4]
