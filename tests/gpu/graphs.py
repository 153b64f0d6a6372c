"""Models of many independent nodes, which between them reach every shader of the GPU plugins."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import oracle
from onnx import TensorProto, helper
from small_models import make_model

F32, F64, F16, I32, I64, I8, U8 = "f4", "f8", "f2", "i4", "i8", "i1", "u1"
TILES = ["128x128", "64x64", "32x32", "8x64", "4x4"]
MODULES = set(
    re.findall(
        r"\w+\.[fi]\d\d", (Path(__file__).parents[2] / "plugins/gpu/Shaders.cmake").read_text()
    )
)


class Builder:
    """`b.Add(x, y)` adds a node. What no other node reads becomes an output."""

    def __init__(self):
        self.rng = np.random.default_rng(5)
        self.nodes, self.inputs, self.constants = [], {}, {}

    def given(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = np.asarray(array)
        return name

    def fixed(self, array, dtype=None):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(array, dtype)
        return name

    def random(self, shape, dtype):
        if np.dtype(dtype).kind == "f":
            return self.rng.standard_normal(shape).astype(dtype)
        return self.rng.integers(
            0 if dtype in (U8, bool) else -9, 2 if dtype is bool else 10, shape
        ).astype(dtype)

    def x(self, *shape, dtype=F32):
        return self.given(self.random(shape, dtype))

    def w(self, *shape):
        return self.fixed(self.random(shape, F32))

    def indices(self, bound, *shape):
        return self.given(self.rng.integers(-bound, bound, shape))

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"{op}{len(self.nodes)}_{i}" for i in range(outputs)]
            inputs = [x if isinstance(x, str) else self.fixed(x) for x in inputs]
            self.nodes.append(helper.make_node(op, inputs, names, **attributes))
            return names[0]

        return add

    def finish(self, opset=21):
        """The model, its inputs, and ONNX Runtime's outputs by name."""
        read = {name for node in self.nodes for name in node.input}
        names = [name for node in self.nodes for name in node.output if name not in read]
        model = make_model(self.nodes, self.inputs, names, opset, constants=self.constants)
        return model, self.inputs, dict(zip(names, oracle.run(model, self.inputs), strict=True))


def general():
    """Every shader that reads its modes at run time, in each of its arithmetic types."""
    b = Builder()
    for dtype in (F32, F64, I32, I64):
        b.Mul(b.x(3, 1, 67, dtype=dtype), b.x(5, 1, dtype=dtype))
        b.Less(b.x(131, dtype=dtype), b.x(131, dtype=dtype))
        b.ReduceSum(b.x(3, 600, dtype=dtype), [1])
        b.CumSum(b.x(2, 90, dtype=dtype), 1, reverse=1)
        b.MatMul(b.x(2, 3, 5, dtype=dtype), b.x(5, 7, dtype=dtype))
        b.ScatterElements(
            b.x(5, 3, dtype=dtype), b.indices(5, 9, 3), b.x(9, 3, dtype=dtype), reduction="add"
        )
    for dtype in (F32, F64):
        b.Softmax(b.x(5, 70, dtype=dtype))
        b.Sigmoid(b.x(9, dtype=dtype))
    for dtype in (I32, I64):
        divisors = b.given(np.array([[-3], [1], [4]], dtype))
        b.Div(b.x(67, dtype=dtype), divisors)
        b.Mod(b.x(67, dtype=dtype), divisors)
    for dtype in (F32, F64, I8):
        b.MaxPool(b.x(1, 2, 7, 6, dtype=dtype), kernel_shape=[3, 2], pads=[1, 0, 1, 1], outputs=2)
    b.AveragePool(b.x(1, 2, 9), kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1)
    b.LayerNormalization(b.x(3, 40), b.w(40), b.w(40), outputs=3)
    b.GroupNormalization(b.x(2, 4, 9), b.w(4), b.w(4), num_groups=2)
    b.ArgMin(b.x(70, 3, dtype=I32), axis=0, select_last_index=1)
    b.TopK(b.x(3, 50, dtype=I32), [7], outputs=2)
    b.Conv(b.x(1, 2, 4, 5, 3), b.w(3, 2, 2, 3, 2), b.w(3), pads=[1, 0, 1, 0, 1, 0])
    b.Cast(b.x(33), to=TensorProto.FLOAT16)
    b.Cast(b.x(33, dtype=I64), to=TensorProto.FLOAT)
    x = b.x(4, 35)
    b.Mul(b.Mul(x, b.Add(b.Erf(b.Div(x, np.float32(1.5))), b.w(35))), np.float32(0.5))
    b.Relu(b.Add(b.Add(b.MatMul(b.x(3, 8), b.w(8, 70)), b.w(70)), b.x(3, 70)))
    for dtype in (U8, F16, F32, I64):
        b.Transpose(b.x(3, 5, 7, dtype=dtype), perm=[2, 0, 1])
        b.Concat(b.x(3, 1, dtype=dtype), b.x(3, 0, dtype=dtype), b.x(3, 2, dtype=dtype), axis=1)
    b.Gather(b.x(3, 7, 5, dtype=U8), b.indices(7, 2, 3), axis=1)
    b.GatherND(b.x(2, 4, 4, 3), b.indices(4, 2, 5, 2), batch_dims=1)
    b.ScatterND(b.x(4, 3, dtype=I8), b.given([[3], [0]]), b.x(2, 3, dtype=I8))
    b.Slice(b.x(9, 8), [-1, 1], [-99, 7], [0, 1], [-2, 3])
    b.Pad(b.x(2, 3, 4), [0, 2, -1, 0, 1, 2], mode="reflect")
    b.Pad(b.x(3, 2, dtype=U8), [1, 0, 1, 3], b.x(dtype=U8))
    return b.finish()


def products():
    """Each way to read A and B, with edges that no tile divides."""
    b = Builder()
    b.Relu(b.Add(b.Add(b.MatMul(b.x(2, 10, 20), b.w(20, 70)), b.w(70)), b.x(2, 10, 70)))
    b.MatMul(b.x(2, 1, 7, 19), b.x(3, 19, 9))
    b.Gemm(b.x(9, 12), b.x(9, 8), b.x(12, 1), transA=1, alpha=0.5, beta=2.0)
    b.Gemm(b.x(1, 24), b.x(6, 24), transB=1)
    conv = b.Conv(
        b.x(2, 4, 7, 9),
        b.w(10, 2, 3, 2),
        b.w(10),
        group=2,
        pads=[1, 0, 1, 1],
        strides=[2, 1],
        dilations=[1, 2],
    )
    b.Clip(b.Add(conv, b.x(2, 10, 4, 8)), np.float32(-1), np.float32(2))
    b.LeakyRelu(
        b.Conv(b.x(1, 3, 9, 7), b.w(6, 1, 3, 3), b.w(6), group=3, pads=[1] * 4, strides=[2, 1])
    )
    return b.finish()


def endings():
    """Products that end in each smooth activation."""
    b = Builder()
    b.Gelu(b.Add(b.MatMul(b.x(3, 8), b.w(8, 70)), b.w(70)))
    b.Gelu(b.Gemm(b.x(1, 24), b.x(6, 24), transB=1), approximate="tanh")
    x = b.Conv(b.x(1, 2, 5, 9), b.w(4, 2, 1, 1))
    b.Mul(b.Sigmoid(x), x)
    return b.finish()


def decoder():
    """Rotation, writing to a cache and attention on it, in both layouts."""
    b = Builder()
    b.RotaryEmbedding(b.x(2, 3, 2, 8), b.w(9, 4), b.w(9, 4), b.given([[8, 0], [3, 3]]))
    b.RotaryEmbedding(
        b.x(2, 3, 16),
        b.x(2, 3, 2),
        b.x(2, 3, 2),
        num_heads=2,
        interleaved=1,
        rotary_embedding_dim=4,
    )
    keys = b.TensorScatter(b.Neg(b.x(2, 2, 70, 8)), b.x(2, 2, 3, 8), b.given([67, 2]))
    b.Attention(b.x(2, 4, 3, 8), keys, b.x(2, 2, 70, 8), "", "", "", b.given([70, 5]), is_causal=1)
    b.Attention(
        b.x(1, 1, 10),
        b.x(1, 9, 5),
        b.x(1, 9, 3),
        b.x(1, 9),
        "",
        "",
        b.given([7]),
        q_num_heads=2,
        kv_num_heads=1,
        softcap=2.0,
    )
    return b.finish(24)


def quantized():
    """Products with weights of 4 and 8 bits, one of which is a table of embeddings too."""
    b = Builder()

    def weights(dtype, shape, scales, has_zero_points, **attributes):
        limits = ml_dtypes.iinfo(dtype)
        w, points = (
            b.rng.integers(limits.min, limits.max + 1, dims).astype(dtype)
            for dims in (shape, scales)
        )
        operands = (w, b.random(scales, F32) ** 2 + np.float32(0.1), points)
        return b.DequantizeLinear(*operands[: 2 + has_zero_points], **attributes)

    table = weights(ml_dtypes.uint4, (300, 96), (300, 3), True, axis=1, block_size=32)
    b.Gemm(b.Gather(table, b.indices(300, 5)), table, b.w(300), transB=1)
    b.Add(
        b.MatMul(
            b.x(1, 128), weights(ml_dtypes.int4, (128, 11), (2, 11), False, axis=0, block_size=64)
        ),
        b.x(1, 11),
    )
    b.MatMul(b.x(2, 3, 37), weights(np.int8, (37, 9), (9,), True, axis=1))
    return b.finish()


def recurrent():
    b = Builder()

    def layer(gates, directions):
        rows = (directions, gates * 9)
        return (
            b.x(4, 2, 3),
            b.w(*rows, 3),
            b.fixed(b.random((*rows, 9), F32) / 4),
            b.w(directions, 2 * rows[1]),
        )

    b.LSTM(
        *layer(4, 2),
        "",
        b.x(2, 2, 9),
        b.x(2, 2, 9),
        hidden_size=9,
        direction="bidirectional",
        outputs=3,
    )
    b.GRU(*layer(3, 1), hidden_size=9, direction="reverse", outputs=2)
    b.GRU(*layer(3, 1)[:3], hidden_size=9, linear_before_reset=1)
    b.RNN(*layer(1, 1), hidden_size=9, outputs=2)
    return b.finish()


def twins(dtype):
    """A node for each kind of kernel that has f16, large enough to get a tuned shader."""
    b = Builder()

    def x(*shape):
        return b.x(*shape, dtype=dtype)

    b.Add(x(4096), x(4096))
    b.Mul(x(8, 64, 8), x(64, 1))
    b.Relu(x(4096))
    b.Sigmoid(x(4096))
    b.Gelu(x(4096))
    b.Transpose(x(64, 64))
    b.Gather(x(64, 64), b.indices(64, 9))
    b.ReduceSum(x(8, 1024), [1])
    b.Softmax(x(8, 1024))
    b.LayerNormalization(x(8, 1024), x(1024), x(1024))
    b.MaxPool(x(1, 4, 16, 16), kernel_shape=[3, 3])
    b.MatMul(x(4, 4), x(4, 4))
    b.MatMul(x(1, 768), x(768, 768))
    b.MatMul(x(128, 128), x(128, 128))
    b.Conv(x(1, 16, 32, 32), x(32, 16, 3, 3))
    b.Conv(x(1, 32, 40, 40), x(32, 1, 3, 3), group=32)
    b.RotaryEmbedding(x(1, 2, 1, 64), x(9, 32), x(9, 32), b.given([[3]]))
    b.Attention(x(1, 4, 1, 64), x(1, 2, 256, 64), x(1, 2, 256, 64), "", "", "", b.given([99]))
    return b.finish(24)


def one_product(rows, columns):
    """A little more than one such tile, each way."""
    b = Builder()
    b.Relu(
        b.Conv(b.x(1, 2, 3, columns // 3 + 1), b.w(rows + 1, 2, 3, 3), b.w(rows + 1), pads=[1] * 4)
    )
    return b.finish()


def long_lines():
    """Lines that take many threads, or two passes, in work-groups of 8."""
    b = Builder()
    b.ReduceMean(b.Abs(b.x(2, 4500)), [1])
    b.ReduceMax(b.x(4200, 2, dtype=I32), [0])
    b.ArgMax(b.x(2, 500), axis=1)
    b.LogSoftmax(b.x(2, 300, 2), axis=1)
    b.CumSum(b.x(2, 900, dtype=I32), 1, exclusive=1)
    b.ScatterElements(b.x(7, dtype=I32), b.indices(7, 4200), b.x(4200, dtype=I32), reduction="add")
    return b.finish()


def large_weights():
    """Constants of more than 16 KiB, and values that only fit in several such buffers."""
    b = Builder()
    rows = b.Gather(b.w(500, 24), b.indices(500, 5))
    b.Add(b.MatMul(rows, b.w(24, 333)), b.w(333))
    b.Gemm(rows, b.w(400, 24), transB=1)
    b.Sum(*(b.Transpose(b.x(50, 60)) for _ in range(4)))
    b.Conv(b.x(1, 4, 20, 20), b.w(4, 4, 3, 3))
    return b.finish()


def dependent_steps():
    """Each dispatch reads what the one before wrote, and some share local memory."""
    b = Builder()
    b.Softmax(b.Transpose(b.Softmax(b.x(40, 40))))
    return b.finish()


def independent_steps():
    b = Builder()
    for _ in range(3):
        b.Softmax(b.x(40, 40))
    return b.finish()


def assert_right(outputs, expected):
    """Whole numbers are exact. Others are within a share of the output's largest value."""
    for got, (name, want) in zip(outputs, expected.items(), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), name
        share = {F32: 1e-5, F64: 1e-12}.get(want.dtype.str[1:], 0)
        np.testing.assert_allclose(got, want, rtol=0, atol=share * np.abs(want).max(), err_msg=name)
