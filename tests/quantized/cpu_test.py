"""The integer kernels, against NumPy in 64 bits, and whole graphs against ONNX Runtime."""

import numpy as np
import oracle
import pytest
from builder import DTYPES, Builder, assert_same_steps
from cpu_isas import instruction_sets

import tenon


@pytest.fixture(params=instruction_sets())
def run(request):
    def run(b, y, steps=None, threads=3, **options):
        """The output, once the steps that do work have been seen to be these."""
        graph = tenon.load(b.model(y).SerializeToString())
        program = graph.compile("cpu", threads=threads, **{"cpu.isa": request.param}, **options)
        done = [s for s in program.report()["steps"] if s["kind"] != "alias"]
        names = ["~" if s["kind"] == "layout" else s["op"].split(".")[-1] for s in done]
        assert steps is None or " ".join(names).replace("Quantized", "") == steps
        return program.run(b.inputs)[0].numpy()

    return run


def convolve(x, w, group=1, pads=(0, 0, 0, 0), strides=(1, 1), dilations=(1, 1)):
    x = np.pad(x, ((0, 0), (0, 0), pads[::2], pads[1::2]))
    reach = [(k - 1) * d + 1 for k, d in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, (2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    parts = zip(np.split(windows, group, 1), np.split(w, group), strict=True)
    return np.concatenate([np.einsum("nchwij,kcij->nkhw", *p, optimize=True) for p in parts], 1)


def assert_rounded(actual, steps, zero_point):
    """Each integer is the nearest to the exact result, or else that is all but a tie."""
    limits = np.iinfo(actual.dtype)
    exact = np.clip(steps + zero_point, limits.min, limits.max)
    assert np.abs(actual - exact).max() <= 0.5 + 2e-4


def check_convolution(
    run, b, x, w, x_zero, w_zero, *, offset=0, scale=None, steps="~ Conv ~", **attributes
):
    dtype = "u8" if b.inputs[x].dtype == np.uint8 else "i8"
    centred = np.float64(w.astype(np.int64)) - np.reshape(w_zero.astype(np.int64), (-1, 1, 1, 1))
    sums = convolve(np.float64(b.inputs[x]) - x_zero, centred, **attributes)
    bias = np.int32(b.integers("i32", len(w), 1 + int(sums.std())) if scale is None else offset)
    w_scale = b.scales(1, len(w)) if scale is None else np.ones(len(w), np.float32)
    y_scale = np.float32(scale or max(sums.std(), 1) / 60)
    weights = b.DequantizeLinear(w, w_scale, w_zero, axis=0)
    y = b.Conv(b.dq(x, 1, x_zero, dtype), weights, b.dq(bias, w_scale, axis=0), **attributes)
    y_dtype, y_zero = [("u8", 131), ("i8", -4)][b.rng.integers(2)]
    exact = (sums + bias.reshape(-1, 1, 1)) * np.float64(w_scale).reshape(-1, 1, 1) / y_scale
    assert_rounded(run(b, b.q(y, y_scale, y_zero, y_dtype), steps), exact, y_zero)


@pytest.mark.parametrize("seed", range(90))
def test_random_convolutions(run, seed):
    b = Builder(seed)
    pick = lambda *choices: choices[b.rng.integers(len(choices))]  # noqa: E731
    some = lambda low, high, count: b.rng.integers(low, high + 1, count).tolist()  # noqa: E731
    kernel, window = some(1, 3, 2), {"strides": some(1, 3, 2), "dilations": some(1, 2, 2)}
    group, channels, filters = pick(1, 1, 3), pick(1, 3, 4, 7, 16, 33), pick(1, 9, 16, 24, 70, 144)
    if seed % 3 == 1:
        group, channels, filters = pick(2, 8, 13, 24, 32, 75, 144), 1, 1
        kernel, window = pick((kernel, window), ([3, 3], {}), ([5, 3], {"strides": [2, 2]}))
    elif seed % 3 == 2:
        group, channels, filters, kernel, window = 1, pick(32, 64), pick(16, 21, 80), [3, 3], {}
    x_dtype, w_dtype = pick("u8", "i8"), pick("i8", "i8", "u8", "i4", "u2")
    x = b.input(x_dtype, pick(1, 2), group * channels, *some(9, pick(9, 30), 2))
    w = b.integers(w_dtype, (group * filters, channels, *kernel), pick(None, 64))
    w_zero = pick(np.zeros(len(w), DTYPES[w_dtype]), b.integers(w_dtype, len(w)))
    x_zero = int(b.integers(x_dtype, ()))
    check_convolution(run, b, x, w, x_zero, w_zero, group=group, pads=some(0, 2, 4), **window)


# Each is just within or just past a limit: of 16-bit pairs, of the two sizes of Winograd's tile,
# and of a depthwise window in f32.
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("weight", "shape", "group"),
    [
        (64, (16, 32, 1, 1), 1),
        (65, (16, 32, 1, 1), 1),
        (114, (16, 128, 3, 3), 1),
        (115, (16, 128, 3, 3), 1),
        (255, (16, 896, 3, 3), 1),
        (255, (16, 928, 3, 3), 1),
        (255, (2, 1, 16, 16), 2),
        (255, (2, 1, 17, 17), 2),
    ],
)
def test_the_largest_sums_are_exact(run, sign, weight, shape, group):
    """The bias cancels the sum, and the result's step is 1, so a sum that is off by 1 shows."""
    b = Builder()
    x = b.input("u8", 1, shape[1] * group, shape[2] + 7, shape[3] + 7)
    b.inputs[x][:] = 255
    b.inputs[x][0, 0, ::3, ::4] = 254
    if weight < 128:
        w, w_zero = np.full(shape, sign * weight, np.int8), np.zeros(shape[0], np.int8)
    else:
        w, w_zero = (
            np.full(s, 255 * (side == sign), np.uint8) for s, side in [(shape, 1), (shape[0], -1)]
        )
    offset = np.full(shape[0], -sign * weight * 255 * int(np.prod(shape[1:])) + 7)
    check_convolution(run, b, x, w, 0, w_zero, offset=offset, scale=1, group=group)


def test_sums_that_could_overflow_are_left_to_floats(run):
    b = Builder()
    x = b.input("u8", 1, 70_000)
    b.inputs[x][:] = 255
    y = b.MatMul(b.dq(x, 1), b.dq(np.full((70_000, 2), 127, np.int8), 1))
    actual = run(b, b.q(y, 1e7), "DequantizeLinear MatMul QuantizeLinear")
    assert actual.tolist() == [[round(70_000 * 255 * 127 / 1e7)] * 2]


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul"])
@pytest.mark.parametrize(
    "shapes", [[(3, 50), (3, 50)], [(70, 1), (45,)], [(), (9000,)], [(2, 41), ()], [(1,), (1,)]]
)
def test_arithmetic(run, op, shapes):
    b = Builder()
    x, z = b.input("u8", *shapes[0]), b.input("i8", *shapes[1])
    y = getattr(b, op)(b.dq(x, 0.021, 99), b.dq(z, 0.033, -7, "i8"))
    left = (np.float64(b.inputs[x]) - 99) * np.float32(0.021)
    right = (np.float64(b.inputs[z]) + 7) * np.float32(0.033)
    exact = {"Add": left + right, "Sub": left - right, "Mul": left * right}[op] / np.float32(0.037)
    assert_rounded(run(b, b.q(y, 0.037, 11, "i8"), op), exact, 11)


def layer(b, x, channels, filters, kernel=1, **attributes):
    shape = (filters, channels, kernel, kernel)
    weights = b.dq(b.integers("i8", shape), 0.014 / np.sqrt(np.prod(shape[1:])))
    return b.Conv(x, weights, pads=[kernel // 2] * 4, **attributes)


def residual_network(b, x, qdq):
    x = qdq(b.MaxPool(qdq(b.Relu(layer(b, x, 3, 40, 3))), kernel_shape=[3, 3], pads=[1] * 4))
    x = qdq(b.Add(qdq(layer(b, x, 1, 40, 3, group=40)), x))
    # In another scale, since in the same one many means are exact ties.
    x = qdq(b.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 0.0273)
    x = b.Flatten(qdq(b.GlobalAveragePool(x)))
    return b.Gemm(x, b.dq(b.integers("i8", (40, 50)), 0.003))


def gates_and_branches(b, x, qdq):
    x = qdq(layer(b, x, 3, 20))
    x = qdq(b.Mul(x, qdq(b.Sigmoid(x), 1 / 128)))
    gate = qdq(b.HardSigmoid(qdq(layer(b, qdq(b.ReduceMean(x, np.int64([2, 3]))), 20, 20))), 0.01)
    left, right = b.Split(qdq(b.Mul(x, gate)), axis=1, num_outputs=2, outputs=2)
    return b.Concat(qdq(b.LeakyRelu(qdq(left)), 0.013), qdq(right), axis=1)


def float_op_between_layers(b, x, qdq):
    x = qdq(layer(b, x, 3, 9))
    return layer(b, qdq(b.Div(x, 1.3)), 9, 5)


@pytest.mark.parametrize(("dtype", "zero_point"), [("u8", 120), ("i8", -3)])
@pytest.mark.parametrize(
    ("network", "steps"),
    [
        (residual_network, "~ Conv Pool Conv Arithmetic Pool Pool Gemm"),
        (gates_and_branches, "~ Conv Table Pool ~ Conv Table Arithmetic Split Table Concat ~"),
        (float_op_between_layers, "~ Conv Convert Arithmetic Convert Conv ~"),
    ],
)
def test_images_stay_integers_and_channels_last(run, network, steps, dtype, zero_point):
    b = Builder()
    x = b.dq(b.input(dtype, 2, 3, 13, 12), 0.02, zero_point, dtype)
    y = network(b, x, lambda y, scale=0.0291: b.qdq(y, scale, zero_point, dtype))
    y = b.q(y, 0.0291, zero_point, dtype)
    actual = run(b, y, steps)
    assert_same_steps(actual, oracle.run(b.model(y), b.inputs)[0], share=0.05)
    np.testing.assert_array_equal(run(b, y, threads=1, fuse=False), actual)
