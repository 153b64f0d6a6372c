"""What cpu makes of several nodes: chains, layouts, halves and attention, against ONNX Runtime."""

import numpy as np
import onnx
import oracle
import pytest
from builder import Builder
from cpu_isas import instruction_sets

import tenon


@pytest.fixture(params=instruction_sets())
def check(request):
    def check(b, *outputs, steps=None, tolerance=2e-5):
        """The outputs are right, and these steps do the work, with ~ for a change of layout."""
        model = b.model(*outputs, opset=24 if "Attention" in str(outputs) else 21)
        graph = tenon.load(model.SerializeToString())
        program = graph.compile("cpu", threads=3, **{"cpu.isa": request.param})
        done = [s for s in program.report()["steps"] if s["kind"] != "alias"]
        names = ["~" if s["kind"] == "layout" else s["op"].split(".")[-1] for s in done]
        assert steps is None or " ".join(names) == steps
        assert not any(step["borrowed"] for step in done)
        for got, want in zip(program.run(b.inputs), oracle.run(model, b.inputs), strict=True):
            assert (got.numpy().dtype, got.numpy().shape) == (want.dtype, want.shape)
            actual, expected = np.float64(got.numpy()), np.float64(want)
            assert np.isfinite(expected).all()
            np.testing.assert_allclose(actual, expected, 0, tolerance * np.abs(expected).max())

    return check


def weights(b, *shape):
    return np.float32(b.rng.normal(size=shape) / np.sqrt(np.prod(shape[1:])))


def image(b, channels, *size):
    """A value that is channels-last."""
    return b.Conv(b.input("f32", 2, 3, *size), weights(b, channels, 3, *[1] * len(size)))


def test_a_chain_with_broadcasts_dtypes_and_two_results_is_one_step(check):
    b = Builder()
    x, row, column = b.input("f32", 3, 70, 33), b.input("f32", 33), b.input("i16", 70, 1)
    wave = b.Mul(b.Sin(b.Add(x, row)), 100.0)
    whole = b.Add(b.Cast(b.Floor(x), to=onnx.TensorProto.INT16), column)
    y = b.Where(b.Less(x, row), b.Cast(whole, to=onnx.TensorProto.FLOAT), wave)
    check(b, y, wave, steps="Elementwise")


def test_a_chain_ends_where_a_path_leaves_it_and_comes_back(check):
    b = Builder()
    x = b.Exp(b.Neg(b.input("f32", 5, 40)))
    check(b, b.Abs(b.Sub(b.Softmax(x), x)), steps="Elementwise Softmax Elementwise")


@pytest.mark.parametrize("seed", range(25))
def test_random_element_wise_graphs(check, seed):
    b = Builder(seed)
    values = [image(b, 9, 7, 20), b.input("f32", 2, 9, 7, 20), b.input("f32", 9, 1, 1)]
    values += [b.input("f32", 20), b.name(weights(b, 1, 9, 7, 20)), b.input("f32", 1)]
    for _ in range(b.rng.integers(3, 100)):
        x, other = (values[i] for i in b.rng.integers(len(values), size=2))
        makers = [
            lambda x, _: b.Tanh(x),
            lambda x, _: b.Mul(x, b.Sigmoid(x)),
            lambda x, other: b.Mul(b.Sub(x, other), 0.5),
            lambda x, other: b.Max(x, other, 0.1),
            lambda x, other: b.Mul(b.Cos(x), other),
            lambda x, _: b.ReduceMean(x, np.int64([-1])),
        ]
        values.append(makers[b.rng.integers(len(makers))](x, other))
    check(b, *dict.fromkeys(values[-1:-4:-1] + values[6::5]), tolerance=1e-4)


def regions(b):
    return np.float32(np.sort(b.rng.uniform(-2, 14, (6, 2, 2)), axis=1).reshape(6, 4))


IMAGE_OPS = {
    "Pad": lambda b, x: b.Pad(x, np.int64([0, 0, 2, 1, 0, 0, 1, 3]), mode="reflect"),
    "Pad channels": lambda b, x: b.Pad(x, np.int64([0, 2, 0, -1, 0, 1, 1, 0]), 0.5),
    "Resize": lambda b, x: b.Resize(x, None, np.float32([1, 1, 2, 3])),
    "Resize linear": lambda b, x: b.Resize(x, None, np.float32([1, 1, 0.5, 2]), mode="linear"),
    "Resize cubic": lambda b, x: b.Resize(x, None, np.float32([1, 1, 2, 1.5]), mode="cubic"),
    "Sample grid": lambda b, x: b.GridSample(x, b.input("f32", 2, 5, 6, 2), padding_mode="border"),
    "Sample regions": lambda b, x: b.RoiAlign(x, regions(b), np.int64([0, 1] * 3), output_width=3),
    "Sample maxima": lambda b, x: b.MaxRoiPool(
        x, np.float32(np.column_stack([[0, 1] * 3, regions(b)])), pooled_shape=[2, 3]
    ),
    "GroupNormalization": lambda b, x: b.GroupNormalization(
        x, weights(b, 12), weights(b, 12), num_groups=3
    ),
    "GroupNormalization instance": lambda b, x: b.InstanceNormalization(
        x, weights(b, 12), weights(b, 12)
    ),
    "ConvTranspose": lambda b, x: b.Relu(
        b.ConvTranspose(
            x, weights(b, 12, 5, 4, 3), weights(b, 10), group=2, strides=[2, 3], pads=[1, 0, 2, 1]
        )
    ),
    "ConvTranspose without a bias": lambda b, x: b.Clip(
        b.ConvTranspose(x, weights(b, 12, 5, 2, 2), strides=[2, 2]), -0.5, 6.0
    ),
    "Elementwise": lambda b, x: b.Add(x, b.Pow(b.Sin(b.Mul(x, weights(b, 12, 1, 1))), 2.0)),
}


@pytest.mark.parametrize("name", IMAGE_OPS)
def test_an_image_stays_channels_last(check, name):
    b = Builder()
    y = b.MaxPool(IMAGE_OPS[name](b, image(b, 12, 10, 12)), kernel_shape=[1, 1])
    check(b, y, steps=f"~ Conv {name.split()[0]} Pool ~")


def test_an_instance_normalisation_that_is_spelled_out_stays_channels_last(check):
    b = Builder()
    x, last = b.Add(image(b, 11, 300), 50.0), np.int64([-1])
    centred = b.Sub(x, b.ReduceMean(x, last))
    y = b.Div(centred, b.Sqrt(b.Add(b.ReduceMean(b.Mul(centred, centred), last), 1e-5)))
    check(b, y, steps="~ Conv GroupNormalization ~")


@pytest.mark.parametrize(
    "attributes",
    [
        {"pads": [1] * 6},
        {"strides": [2, 1, 2], "dilations": [2, 1, 1], "pads": [3, 0, 1, 0, 2, 1]},
        {"group": 4, "auto_pad": "SAME_LOWER"},
    ],
)
def test_volumes(check, attributes):
    b = Builder()
    filters = weights(b, 24, 16 // attributes.get("group", 1), 3, 3, 3)
    y = b.Relu(b.Conv(image(b, 16, 7, 18, 17), filters, weights(b, 24), **attributes))
    y = b.AveragePool(y, kernel_shape=[3, 2, 2], pads=[1, 0, 1, 1, 1, 0])
    check(b, b.MaxPool(y, kernel_shape=[2] * 3, strides=[2] * 3), steps="~ Conv Conv Pool Pool ~")


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers_with_stored_weights(check, op, gates):
    b = Builder()
    matrices = [weights(b, 2, gates * 70, size) * 8 for size in (33, 70)]
    inputs = [b.input("f32", 9, 7, 33), *matrices, weights(b, 2, gates * 140)]
    inputs += [np.int32([9, 1, 4, 9, 2, 8, 7]), b.input("f32", 2, 7, 70)]
    outputs = getattr(b, op)(*inputs, outputs=2, direction="bidirectional", hidden_size=70)
    check(b, *outputs, steps=op)


def halves(b, *shape):
    name = b.input("f32", *shape)
    b.inputs[name] = np.float16(b.inputs[name])
    return name


def test_a_model_in_f16_fuses_as_one_in_f32(check):
    b = Builder()
    x = b.MatMul(halves(b, 6, 40), np.float16(weights(b, 40, 24)))
    x = b.Relu(b.Add(x, np.float16(weights(b, 24))))
    x = b.Transpose(b.Reshape(x, np.int64([6, 4, 6])), perm=[1, 0, 2])
    check(b, b.Softmax(x), steps="Cast Linear Transpose Softmax Cast", tolerance=2e-3)


def test_a_cast_to_f16_that_the_model_asks_for_still_rounds():
    text = "(f32[2] x) => (y) { h = Cast<to = f16>(x * x) y = Cast<to = f32>(h + h) }"
    x = np.float32([1.0001, 300])
    (y,) = tenon.Graph.parse(text).compile("cpu").run({"x": x})
    assert y.numpy().tolist() == [2, np.inf]


def spelled_attention(b, q, k, v, mask):
    scores = b.Add(b.MatMul(b.Mul(q, 0.5), b.Transpose(k, perm=[0, 1, 3, 2])), mask)
    shares = b.Softmax(scores)
    return b.MatMul(b.Where(b.IsNaN(shares), 0.0, shares), v)


def test_attention_as_pytorch_exports_it(check):
    b = Builder()
    q, k, v = (b.input("f32", 2, 3, 50, 8) for _ in range(3))
    mask = np.float32(np.where(np.tri(50, k=-2), 0, -np.inf))
    check(b, spelled_attention(b, q, k, v, mask), steps="Attention")


@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_grouped_heads_a_mask_and_a_past(check, causal):
    b = Builder()
    q, k, v = (b.input("f32", 2, 90, width) for width in (6 * 8, 2 * 8, 2 * 20))
    past = [b.input("f32", 2, 2, 37, width) for width in (8, 20)]
    mask = b.rng.random((90, 127)) > 0.2
    heads = {"q_num_heads": 6, "kv_num_heads": 2}
    outputs = b.Attention(q, k, v, mask, *past, outputs=3, is_causal=causal, **heads)
    check(b, *outputs, steps="Attention")


@pytest.mark.parametrize("spelled", [False, True])
def test_attention_needs_memory_in_proportion_to_its_tokens(spelled):
    b = Builder()
    q, k, v = (b.input("f32", 1, 1, 8192, 8) for _ in range(3))
    padding = b.input("f32", 8192)
    y = spelled_attention(b, q, k, v, padding) if spelled else b.Attention(q, k, v, is_causal=1)
    graph = tenon.load(b.model(y).SerializeToString())
    (y,) = graph.compile("cpu", threads=2, memory_budget=8 << 20).run(b.inputs)
    q, k, v, padding = (np.float64(x).squeeze() for x in b.inputs.values())
    shares = np.exp(k @ q[-1] * 0.5 + padding if spelled else k @ q[-1] / np.sqrt(8))
    np.testing.assert_allclose(y.numpy()[0, 0, -1], shares @ v / shares.sum(), atol=1e-6)
