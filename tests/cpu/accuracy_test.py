"""Inputs on which a faster way to compute a graph could lose its answer, against NumPy."""

import numpy as np
import onnx
import onnx.parser
import pytest

import tenon

LOWEST = np.finfo(np.float32).min


@pytest.fixture(params=[{}, {"cpu.isa": "portable"}], ids=["best", "portable"])
def run(request):
    def run(body, inputs, **weights):
        ports = ", ".join(f"float{list(x.shape)} {name}" for name, x in inputs.items())
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["" : 21]> main ({ports}) => (y) {{ {body} }}'
        )
        for name, value in weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(value), name))
        program = tenon.load(model.SerializeToString()).compile("cpu", **request.param)
        return program.run({name: np.float32(x) for name, x in inputs.items()})[0].numpy()

    return run


def convolve(x, w):
    padded = np.pad(np.float64(x), ((0, 0), (0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwij,kcij->nkhw", windows, np.float64(w), optimize=True)


def image_and_filters():
    rng = np.random.default_rng(0)
    x, w = rng.normal(1, 0.2, (2, 32, 22, 26)), rng.normal(0, 1 / 17, (32, 32, 3, 3))
    return np.float32(x), np.float32(w)


def assert_outliers_stay_put(run, x, w, scale=1.0):
    """Each error is small beside `scale`, or beside the terms of its own sum."""
    y = run("y = Conv<pads = [1, 1, 1, 1]>(x, w)", {"x": x}, w=w)
    allowed = 5e-4 * scale + 1e-5 * convolve(np.abs(x), np.abs(w))
    assert (np.abs(y - convolve(x, w)) / allowed).max() < 1


PLACES = {
    "one value": np.s_[0, 5, 9, 9],
    "one pixel": np.s_[1, :, 12, 7],
    "corner": np.s_[1, :, -1, -1],
    "column": np.s_[:, :, :, 13],
    "region": np.s_[0, :, 5:, 6:],
    "lattice": np.s_[:, :, ::4, ::4],
    "channel": np.s_[:, 3],
    "other image": np.s_[0],
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("marker", [-60, 250, -2000, -9999, 1e6, 1e30])
def test_an_outlier_reaches_only_the_outputs_that_read_it(run, place, marker):
    x, w = image_and_filters()
    x[PLACES[place]] = marker
    assert_outliers_stay_put(run, x, w)


@pytest.mark.parametrize("scale", [1e-20, 1e-6, 1e6])
def test_an_outlier_is_one_at_any_scale(run, scale):
    x, w = image_and_filters()
    x[0, :, 9, 9] = -9999
    x[1] *= 1e4
    assert_outliers_stay_put(run, x * np.float32(scale), w, scale)


@pytest.mark.parametrize("weight", [0, 1e-6, 1])
@pytest.mark.parametrize("filters", [np.s_[:], np.s_[7], np.s_[16:]], ids=["all", "one", "half"])
def test_large_channels_that_some_filters_ignore_hide_no_outlier(run, filters, weight):
    x, w = image_and_filters()
    x[:, 1:] *= 1e6
    w[filters, 1:] *= weight
    x[0, 0, 9, 9] = 1e6
    assert_outliers_stay_put(run, x, w)


def test_an_outlier_does_not_pass_through_taps_of_zero(run):
    x, w = image_and_filters()
    w[:, :, 0] = w[:, :, 2] = 0
    x[:, :, ::3] = 1e6
    assert_outliers_stay_put(run, x, w)


SIDE = 1024
MEANS = {
    "GlobalAveragePool": "y = GlobalAveragePool(c)",
    "ReduceMean": "axes = Constant<value_ints = [2, 3]>()  y = ReduceMean(c, axes)",
    "all axes": "y = ReduceMean(c)",
    "AveragePool": f"y = AveragePool<kernel_shape = [{SIDE}, {SIDE}]>(c)",
    "depthwise": "y = Conv<group = 2>(c, box)",
    "Conv": "halves = Constant<value_float = 0.5>()  b = Reshape(box, one)  t = Conv(c, b)"
    "  y = Mul(t, halves)",
    "MatMul": "r = Reshape(c, rows)  b = Reshape(box, rows)  t = Transpose(b)  y = MatMul(r, t)",
}


@pytest.mark.parametrize("mean", MEANS)
def test_the_mean_of_a_large_flat_image_is_its_value(run, mean):
    y = run(
        f"one = Constant<value_ints = [1, 2, {SIDE}, {SIDE}]>()"
        f"  rows = Constant<value_ints = [2, -1]>()  c = Conv(x, w)  {MEANS[mean]}",
        {"x": np.full((1, 1, SIDE, SIDE), 0.1)},
        w=np.ones((2, 1, 1, 1)),
        box=np.full((2, 1, SIDE, SIDE), 1 / SIDE**2),
    )
    np.testing.assert_allclose(y, 0.1, rtol=1e-4)


@pytest.mark.parametrize("op", ["LayerNormalization", "InstanceNormalization"])
def test_equal_numbers_are_normalised_to_zero(run, op):
    length = 4099 if op == "LayerNormalization" else 1
    inputs = {"x": np.full((1, 1, 4099), 1000.1)}
    y = run(f"y = {op}(x, scale, bias)", inputs, scale=np.ones(length), bias=np.zeros(length))
    np.testing.assert_array_equal(y, 0)


X = np.float32([[1, 1], [0, 1], [1, 0.5]])
W, B = np.float32([[-0.5], [-0.5]]), np.float32([1])


@pytest.mark.parametrize("scale", [LOWEST, 3e38, -1e9, -np.inf, 1e-44])
@pytest.mark.parametrize(
    "body",
    [
        "p = MatMul(x, w)  s = Add(p, b)  y = Mul(s, k)",
        "s = Gemm(x, w, b)  y = Mul(k, s)",
        "to = Constant<value_ints = [3, 2, 1, 1]>()  by = Constant<value_ints = [1, 2, 1, 1]>()"
        "  i = Reshape(x, to)  f = Reshape(w, by)  s = Conv(i, f, b)  y = Mul(s, k)",
    ],
    ids=["MatMul", "Gemm", "Conv"],
)
def test_an_extreme_scale_applies_to_the_finished_sum(run, body, scale):
    y = run(body, {"x": X}, w=4 * W, b=4 * B, k=scale)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(y.ravel(), (X @ (4 * W) + 4 * B).ravel() * np.float32(scale))


@pytest.mark.parametrize(
    ("body", "x", "weights", "want"),
    [
        ("y = Gemm<alpha = 3e38>(x, w)", [2, -2], {"w": [[4], [4]]}, 0),
        ("p = MatMul(x, w)  y = Mul(p, k)", [0, 1], {"w": [[3e38], [1]], "k": 8}, 8),
        ("p = MatMul(x, w)  y = Mul(p, k)", [1e36], {"w": [[1e-36]], "k": 1e-10}, 1e-10),
        ("p = MatMul(x, w)  y = Mul(p, k)", [1e25], {"w": [[1e-25]], "k": 1e-25}, 1e-25),
        ("p = MatMul(x, w)  q = Mul(p, k)  y = Mul(q, k)", [1e-30], {"w": [[1]], "k": 1e30}, 1e30),
        ("p = MatMul(x, w)  q = Add(p, k)  y = Add(q, k)", [-3e38], {"w": [[1]], "k": 3e38}, 3e38),
    ],
    ids=["alpha", "huge weight", "tiny weight", "tiny scale", "two scales", "two shifts"],
)
def test_constants_are_not_combined_beyond_the_range_of_f32(run, body, x, weights, want):
    np.testing.assert_allclose(run(body, {"x": np.float32([x])}, **weights), want, rtol=1e-6)


@pytest.mark.parametrize("first", ["c = Identity(x)", "c = Conv(x, w)"])
@pytest.mark.parametrize(("mean", "gamma"), [(3e38, 4), (3, 3e38), (1e7, 0.3)])
def test_batch_normalisation_takes_its_mean_to_its_bias(run, first, mean, gamma):
    y = run(
        f"{first}  y = BatchNormalization(c, gamma, bias, mean, variance)",
        {"x": np.full((1, 1, 2, 2), mean)},
        w=np.ones((1, 1, 1, 1)),
        gamma=[gamma],
        bias=[0.3],
        mean=[mean],
        variance=[0.5],
    )
    np.testing.assert_allclose(y, 0.3, rtol=1e-6)


@pytest.mark.parametrize(
    ("x", "mean", "variance", "gamma", "bias"),
    [(3e38, -3e38, 16, 1, 0), (3e38, 0, 1, 2, -3e38), (3e38, 0, 1e-4, 1e-20, 0)],
    ids=["difference", "product", "quotient"],
)
def test_batch_normalisation_does_not_overflow_on_the_way(run, x, mean, variance, gamma, bias):
    y = run(
        "y = BatchNormalization(x, gamma, bias, mean, variance)",
        {"x": np.full((1, 1, 2, 2), x)},
        gamma=[gamma],
        bias=[bias],
        mean=[mean],
        variance=[variance],
    )
    np.testing.assert_allclose(y, (x - mean) / np.sqrt(variance + 1e-5) * gamma + bias, rtol=1e-6)


@pytest.mark.parametrize("size", [1e25, 1e-25])
def test_attention_scales_its_operands_before_their_product_can_overflow(run, size):
    q, k, v = np.random.default_rng(0).normal(size=(3, 4, 4))
    y = run(
        "a = Mul(q, s)  b = Mul(k, s)  p = MatMul(a, b)  e = Softmax(p)  y = MatMul(e, v)",
        {"q": q * size, "k": k * size, "v": v},
        s=1 / size,
    )
    powers = np.exp(q @ k)
    np.testing.assert_allclose(y, powers / powers.sum(1, keepdims=True) @ v, atol=1e-5)


def test_softmax_keeps_the_smallest_probabilities(run):
    x = np.float32([0, -88, -95, -1e9, -np.inf])
    y = run("p = Softmax(x)  y = Log(p)", {"x": x})
    np.testing.assert_allclose(y, [0, -88, -95, -np.inf, -np.inf], atol=1e-3)


def test_zeros_are_quantised_with_a_scale_of_one(run):
    assert run("q, y, z = DynamicQuantizeLinear(x)", {"x": np.zeros(5)}) == 1
