"""One node of every numeric op, at a size that models have, for sweep.py."""

from __future__ import annotations

import dataclasses
import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
from model_set import Inputs

_DTYPES = {
    "f32": "float32",
    "f16": "float16",
    "i64": "int64",
    "i32": "int32",
    "u32": "uint32",
    "i8": "int8",
    "u8": "uint8",
    "bool": "bool",
}


@dataclasses.dataclass(frozen=True)
class Data:
    """An input of seeded numbers from `low` up to `high`, by default in the dtype under test."""

    shape: tuple[int, ...]
    low: float = -3
    high: float = 3
    dtype: str | None = None
    constant: bool = False

    def draw(self, rng: np.random.Generator, dtype: str) -> npt.NDArray[Any]:
        """The numbers."""
        dtype = _DTYPES[self.dtype or dtype]
        numbers = rng.uniform(self.low, self.high, self.shape)
        if dtype == "bool":
            return np.asarray(numbers > 0)
        whole = np.floor(np.abs(numbers) if dtype[0] == "u" else numbers)
        return np.asarray(numbers if dtype[0] == "f" else whole, dtype)


@dataclasses.dataclass(frozen=True)
class Case:
    """A node. Inputs that are not Data are constants: lists of integers are i64."""

    op: str
    dtype: str
    variant: str
    inputs: tuple[Any, ...]
    outputs: int
    attributes: dict[str, Any]

    @property
    def name(self) -> str:
        """As the table shows it."""
        return f"{self.op} {self.dtype} {self.variant}".strip()

    @property
    def is_random(self) -> bool:
        """Each runtime draws its own numbers, so there are then no outputs to compare."""
        return any(case.op == self.op for case in _random())

    def build(self) -> tuple[bytes, Inputs]:
        """The model and its inputs."""
        onnx = importlib.import_module("onnx")
        helper, rng = onnx.helper, np.random.default_rng(0)
        inputs: Inputs = {}
        constants = []
        names = ["" if given is None else f"x{i}" for i, given in enumerate(self.inputs)]
        for name, given in zip(names, self.inputs, strict=True):
            if isinstance(given, Data) and not given.constant:
                inputs[name] = given.draw(rng, self.dtype)
            elif given is not None:
                value = given.draw(rng, self.dtype) if isinstance(given, Data) else given
                constants.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        outputs = [f"y{i}" for i in range(self.outputs)]
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ]
        node = helper.make_node(self.op, names, outputs, **self.attributes)
        results = map(helper.make_empty_tensor_value_info, outputs)
        graph = helper.make_graph([node], self.op, ports, list(results), constants)
        opsets = [helper.make_opsetid("", _OPSETS.get(self.op, 21))]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=11
        ).SerializeToString(), inputs


# Ops that came after opset 21.
_OPSETS = dict.fromkeys(("Attention", "RMSNormalization", "RotaryEmbedding"), 23) | {
    "Swish": 24,
    "TensorScatter": 24,
    "BitCast": 26,
    "CumProd": 26,
    "CausalConvWithState": 27,
    "LinearAttention": 27,
    "SwiGLU": 28,
    **dict.fromkeys(
        (
            "DequantizePacked",
            "Expm1",
            "GeGLU",
            "GroupedMatMul",
            "Log1p",
            "LogCumSumExp",
            "Pack",
            "Unpack",
        ),
        29,
    ),
}


def _cases(
    ops: str, dtypes: str, *inputs: Any, variant: str = "", outputs: int = 1, **attributes: Any
) -> Iterator[Case]:
    for op in ops.split():
        for dtype in dtypes.split():
            yield Case(op, dtype, variant, inputs, outputs, attributes)


def _data(*shape: int, **more: Any) -> Data:
    return Data(shape, **more)


def _weights(*shape: int, **more: Any) -> Data:
    return Data(shape, **{"low": -0.1, "high": 0.1, "constant": True, **more})


def _indices(limit: int, *shape: int) -> Data:
    return Data(shape, 0, limit, "i64")


_IMAGE = _data(1, 64, 56, 56)
_TOKENS = _data(4, 128, 384)
_POSITIVE = _data(4, 128, 384, low=1, high=9)
_UNIT = _data(4, 128, 384, low=-0.99, high=0.99)
_SAME: dict[str, Any] = {"kernel_shape": [3, 3], "pads": [1] * 4}


def _f32(numbers: npt.ArrayLike) -> npt.NDArray[np.float32]:
    return np.asarray(numbers, np.float32)


def _elementwise() -> Iterator[Case]:
    yield from _cases(
        "Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf IsNaN "
        "LeakyRelu Mish Reciprocal Relu Round Selu Shrink Sigmoid Sin Sinh Softplus Softsign Swish "
        "Tan Tanh ThresholdedRelu",
        "f32",
        _TOKENS,
    )
    yield from _cases("Relu Gelu Sigmoid", "f16", _TOKENS)
    yield from _cases("Acos Asin Atanh", "f32", _UNIT)
    yield from _cases("Acosh Expm1 Log Log1p Sqrt", "f32", _POSITIVE)
    yield from _cases("SwiGLU GeGLU", "f32", _TOKENS, _TOKENS)
    yield from _cases("Abs Neg Sign", "f32 i32 i64", _TOKENS)
    yield from _cases("Add Sub Mul Max Min", "f32 f16 i32 i64", _TOKENS, _TOKENS)
    yield from _cases("Add Mul", "f32 i64", _TOKENS, _data(384), variant="by row")
    yield from _cases("Div Pow", "f32 i32 i64", _POSITIVE, _POSITIVE)
    yield from _cases("Mod", "i32 i64", _TOKENS, _POSITIVE)
    yield from _cases("Mod", "f32", _TOKENS, _POSITIVE, fmod=1)
    yield from _cases("Sum Mean", "f32", _TOKENS, _TOKENS, _TOKENS)
    yield from _cases("PRelu", "f32", _IMAGE, _weights(64, 1, 1))
    yield from _cases("Clip", "f32 i32", _TOKENS, _data(high=-2), _data(low=2))
    yield from _cases("Equal Less LessOrEqual Greater GreaterOrEqual", "f32 i64", _TOKENS, _TOKENS)
    yield from _cases("And Or Xor", "bool", _TOKENS, _TOKENS)
    yield from _cases("Not", "bool", _TOKENS)
    yield from _cases("BitwiseAnd BitwiseOr BitwiseXor", "i32 u8", _TOKENS, _TOKENS)
    yield from _cases("BitwiseNot", "i32", _TOKENS)
    yield from _cases("BitShift", "u32 u8", _TOKENS, _TOKENS, direction="RIGHT")
    yield from _cases("Where", "f32 i64", _data(4, 128, 384, dtype="bool"), _TOKENS, _TOKENS)
    yield from _cases("Cast", "f16 i64 u8 bool", _TOKENS, variant="to f32", to=1)
    for name, to in (("f16", 10), ("i64", 7), ("bool", 9)):
        yield from _cases("Cast", "f32", _TOKENS, variant=f"to {name}", to=to)
    yield from _cases("Cast", "i64", _TOKENS, variant="to i32", to=6)
    yield from _cases("CastLike", "i32", _TOKENS, _data(dtype="f32"))
    yield from _cases("BitCast", "f32", _TOKENS, to=6)


def _reductions() -> Iterator[Case]:
    ops = "ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceSumSquare"
    for variant, axes in (("last", [-1]), ("middle", [1])):
        yield from _cases(
            f"{ops} ReduceLogSum ReduceLogSumExp", "f32", _POSITIVE, axes, variant=variant
        )
        yield from _cases(
            "ReduceProd", "f32", _data(4, 128, 384, low=0.9, high=1.1), axes, variant=variant
        )
        yield from _cases("ReduceSum ReduceMax", "i32 i64", _TOKENS, axes, variant=variant)
        yield from _cases("ArgMax ArgMin", "f32 i32", _TOKENS, variant=variant, axis=axes[0])
        yield from _cases(
            "Softmax LogSoftmax Hardmax LpNormalization",
            "f32",
            _TOKENS,
            variant=variant,
            axis=axes[0],
        )
        yield from _cases("CumSum", "f32 i64", _TOKENS, np.int64(axes[0]), variant=variant)
    yield from _cases("ReduceMax", "u8", _IMAGE, [1])
    yield from _cases("CumProd", "f32", _data(4, 128, 384, low=0.9, high=1.1), np.int64(1))
    yield from _cases("LogCumSumExp", "f32", _TOKENS, axis=1)
    yield from _cases("GlobalAveragePool GlobalMaxPool GlobalLpPool", "f32", _IMAGE)
    yield from _cases("MeanVarianceNormalization", "f32", _IMAGE)
    yield from _cases("LayerNormalization RMSNormalization", "f32 f16", _TOKENS, _weights(384))
    channel = _weights(64, low=0.5, high=1)
    yield from _cases("InstanceNormalization", "f32", _IMAGE, channel, channel)
    yield from _cases("GroupNormalization", "f32", _IMAGE, channel, channel, num_groups=8)
    yield from _cases("BatchNormalization", "f32", _IMAGE, *[channel] * 4)
    yield from _cases("LRN", "f32", _IMAGE, size=5)
    yield from _cases(
        "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
        "f32",
        _data(256, 1000),
        _indices(1000, 256),
    )


def _products() -> Iterator[Case]:
    yield from _cases("MatMul", "f32 f16", _TOKENS, _weights(384, 384))
    yield from _cases(
        "MatMul", "f32 i32", _data(12, 128, 64), _data(12, 64, 128), variant="batches"
    )
    yield from _cases("Gemm", "f32", _data(64, 512), _weights(1000, 512), _weights(1000), transB=1)
    yield from _cases(
        "Einsum", "f32", _data(12, 128, 64), _data(12, 128, 64), equation="hqd,hkd->hqk"
    )
    yield from _cases("Det", "f32", _data(2000, 3, 3))
    yield from _cases("Conv", "f32 f16", _IMAGE, _weights(64, 64, 3, 3), **_SAME)
    yield from _cases(
        "Conv", "f32", _IMAGE, _weights(64, 1, 3, 3), variant="depthwise", group=64, **_SAME
    )
    yield from _cases(
        "Conv",
        "f32",
        _data(1, 16, 8, 28, 28),
        _weights(32, 16, 3, 3, 3),
        variant="3-D",
        pads=[1] * 6,
    )
    yield from _cases(
        "ConvTranspose", "f32", _IMAGE, _weights(64, 32, 4, 4), strides=[2, 2], pads=[1] * 4
    )
    yield from _cases(
        "DeformConv",
        "f32",
        _data(1, 64, 28, 28),
        _weights(64, 64, 3, 3),
        _data(1, 18, 28, 28),
        **_SAME,
    )
    yield from _cases("MaxPool", "f32 u8", _IMAGE, strides=[2, 2], **_SAME)
    yield from _cases(
        "MaxPool", "f32", _IMAGE, variant="indices", outputs=2, kernel_shape=[2, 2], strides=[2, 2]
    )
    yield from _cases("AveragePool LpPool", "f32", _IMAGE, strides=[2, 2], **_SAME)
    yield from _cases(
        "MaxPool AveragePool",
        "f32",
        _data(1, 32, 8, 28, 28),
        variant="3-D",
        kernel_shape=[2] * 3,
        strides=[2] * 3,
    )
    places = np.arange(64 * 56 * 56).reshape(1, 64, 56, 56) * 4
    yield from _cases("MaxUnpool", "f32", _IMAGE, places, kernel_shape=[2, 2], strides=[2, 2])
    yield from _cases("Col2Im", "f32", _data(1, 16 * 9, 28 * 28), [30, 30], [3, 3])
    for op, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        rows = gates * 256
        for batch in (1, 16):
            matrices = (
                _weights(1, rows, 256),
                _weights(1, rows, 256, low=-0.05, high=0.05),
                _weights(1, 2 * rows),
            )
            yield from _cases(
                op,
                "f32",
                _data(50, batch, 256),
                *matrices,
                variant=f"batch {batch}",
                hidden_size=256,
            )
    experts = (_data(128, 384), _weights(8, 384, 384), _indices(8, 128, 2))
    yield from _cases("GroupedMatMul", "f32", *experts)
    yield from _cases(
        "CausalConvWithState",
        "f32",
        _data(1, 1024, 128),
        _weights(1024, 1, 4),
        outputs=2,
        activation="silu",
    )
    packed, decay, rate = (
        _data(1, 128, 512, low=-0.2, high=0.2),
        _data(1, 128, 8, high=0),
        _data(1, 128, 8, low=0, high=1),
    )
    yield from _cases(
        "LinearAttention",
        "f32",
        packed,
        packed,
        packed,
        None,
        decay,
        rate,
        outputs=2,
        q_num_heads=8,
        kv_num_heads=8,
    )
    heads = _data(1, 12, 256, 64)
    yield from _cases("Attention", "f32", heads, heads, heads)
    yield from _cases(
        "Attention", "f32", heads, *[_data(1, 4, 256, 64)] * 2, variant="causal", is_causal=1
    )
    yield from _cases(
        "RotaryEmbedding", "f32", heads, *[_weights(512, 32)] * 2, _indices(512, 1, 256)
    )


def _quantized() -> Iterator[Case]:
    scale, zero, centre = _f32(0.05), np.int8(0), np.uint8(128)
    image, tokens = (_data(*x.shape, low=0, high=256) for x in (_IMAGE, _TOKENS))
    filters, matrix = (
        _weights(*s, low=-60, high=60, dtype="i8") for s in ((64, 64, 3, 3), (384, 384))
    )
    yield from _cases("QuantizeLinear", "f32", _TOKENS, scale, centre)
    yield from _cases("DequantizeLinear", "u8", tokens, scale, centre)
    yield from _cases("QuantizeLinear", "f32", _IMAGE, np.full(64, scale), variant="by channel")
    yield from _cases("DequantizeLinear", "u8", image, np.full(64, scale), variant="by channel")
    yield from _cases("DynamicQuantizeLinear", "f32", _TOKENS, outputs=3)
    yield from _cases("MatMulInteger", "u8", tokens, matrix, centre)
    yield from _cases("ConvInteger", "u8", image, filters, centre, **_SAME)
    yield from _cases("Pack", "u8", _data(512, 384, low=0, high=16), bits=4)
    yield from _cases("Unpack", "u8", _data(512, 192, low=0, high=256), np.int64(384), bits=4)
    blocks = _data(512 * 12 * 18, low=0, high=64)
    yield from _cases("DequantizePacked", "u8", blocks, format="gguf:q4_0", shape=[512, 384])
    result = (_f32(4), centre)
    yield from _cases("QLinearMatMul", "u8", tokens, scale, centre, matrix, scale, zero, *result)
    yield from _cases(
        "QLinearConv", "u8", image, scale, centre, filters, scale, zero, *result, **_SAME
    )


def _movement() -> Iterator[Case]:
    yield from _cases("Transpose", "f32 f16 u8", _IMAGE, perm=[0, 2, 3, 1])
    yield from _cases("Concat", "f32", _IMAGE, _IMAGE, axis=1)
    yield from _cases("Split", "f32", _TOKENS, outputs=3, axis=-1, num_outputs=3)
    yield from _cases("Slice", "f32", _IMAGE, [0, 0], [56, 56], [2, 3], [2, 2])
    yield from _cases("Expand", "f32", _data(4, 1, 384), [4, 128, 384])
    yield from _cases("Tile", "f32", _data(1, 64, 28, 28), [1, 1, 2, 2])
    yield from _cases("DepthToSpace SpaceToDepth", "f32", _IMAGE, blocksize=2)
    for mode in ("constant", "reflect", "edge"):
        yield from _cases("Pad", "f32", _IMAGE, [0, 0, 2, 2] * 2, variant=mode, mode=mode)
    yield from _cases("CenterCropPad", "f32", _IMAGE, [48, 64], axes=[2, 3])
    yield from _cases("Trilu", "f32", _data(4, 256, 256))
    yield from _cases(
        "ReverseSequence", "f32", _TOKENS, _indices(128, 4), batch_axis=0, time_axis=1
    )
    yield from _cases("Gather", "f32", _weights(5000, 384), _indices(5000, 4, 128))
    yield from _cases("Gather", "f32", _TOKENS, _indices(384, 200), variant="last", axis=-1)
    yield from _cases("GatherElements", "f32", _TOKENS, _indices(384, 4, 128, 200), axis=2)
    yield from _cases("GatherND", "f32", _data(128, 128, 16), _indices(128, 10000, 2))
    scattered = (_data(2000, 64), _indices(2000, 3000, 64), _data(3000, 64))
    yield from _cases("ScatterElements", "f32", *scattered)
    yield from _cases("ScatterElements", "f32", *scattered, variant="add", reduction="add")
    rows = np.random.default_rng(0).permutation(4000)[:2000, None]
    yield from _cases("ScatterND", "f32", _data(4000, 64), rows, _data(2000, 64))
    yield from _cases(
        "TensorScatter", "f32", _data(1, 4, 1024, 64), _data(1, 4, 1, 64), _indices(1024, 1)
    )
    yield from _cases("OneHot", "i64", _indices(1000, 256), np.int64(1000), _f32([0, 1]))
    yield from _cases("ConstantOfShape", "i64", _data(2, low=512, high=513))
    yield from _cases("Range", "f32 i64", *(_data(low=x, high=x) for x in (0, 200000, 1)))
    yield from _cases("EyeLike", "f32", _data(512, 512))


def _selection() -> Iterator[Case]:
    yield from _cases("TopK", "f32", _data(4, 50000), [50], outputs=2)
    yield from _cases("TopK", "f32", _data(512, 64), [8], variant="rows", outputs=2)
    yield from _cases("TopK", "f32", _data(20000), [20000], variant="sort", outputs=2)
    yield from _cases("NonZero", "f32 bool", _data(256, 256))
    yield from _cases("Compress", "f32", _data(4096, 64), _data(4096, dtype="bool"), axis=0)
    yield from _cases("Unique", "i64", _indices(1000, 20000), outputs=4)
    boxes, scores = _data(1, 5000, 4, low=0, high=600), _data(1, 10, 5000, low=0, high=1)
    yield from _cases("NonMaxSuppression", "f32", boxes, scores, [100], _f32([0.5]), _f32([0.3]))


def _sampling() -> Iterator[Case]:
    for mode in ("nearest", "linear", "cubic"):
        yield from _cases(
            "Resize", "f32", _IMAGE, None, _f32([1, 1, 2, 2]), variant=mode, mode=mode
        )
    photo = _data(1, 3, 480, 640, low=0, high=256)
    yield from _cases(
        "Resize",
        "f32 u8",
        photo,
        None,
        None,
        [1, 3, 224, 224],
        variant="antialias",
        mode="linear",
        antialias=1,
    )
    for mode in ("nearest", "linear"):
        yield from _cases(
            "GridSample",
            "f32",
            _IMAGE,
            _data(1, 56, 56, 2, low=-1, high=1),
            variant=mode,
            mode=mode,
        )
    yield from _cases("AffineGrid", "f32", _data(4, 2, 3), [4, 1, 128, 128])
    corners = np.sort(np.random.default_rng(0).uniform(0, 55, (50, 2, 2)), axis=1).reshape(50, 4)
    first = np.zeros(50, np.int64)
    yield from _cases(
        "RoiAlign",
        "f32",
        _IMAGE,
        _f32(corners),
        first,
        output_height=7,
        output_width=7,
        sampling_ratio=2,
    )
    yield from _cases(
        "MaxRoiPool", "f32", _IMAGE, _f32(np.column_stack([first, corners])), pooled_shape=[7, 7]
    )
    yield from _cases("DFT", "f32", _data(64, 1024, 1), None, np.int64(1))
    for length in (400, 512):
        window = _weights(length, low=0, high=1)
        yield from _cases(
            "STFT", "f32", _data(1, 16000, 1), np.int64(160), window, variant=str(length)
        )
    yield from _cases("HannWindow HammingWindow BlackmanWindow", "i64", _data(low=4096, high=4097))
    mel = (_data(low=80, high=81), np.int64(512), np.int64(16000), _f32(0), _f32(8000))
    yield from _cases("MelWeightMatrix", "i64", *mel)


def _random() -> Iterator[Case]:
    yield from _cases("RandomNormal RandomUniform", "f32", shape=[512, 384])
    yield from _cases("RandomNormalLike RandomUniformLike", "f32", _TOKENS)
    yield from _cases("Bernoulli", "f32", _data(512, 384, low=0, high=1))
    yield from _cases("Multinomial", "f32", _data(4, 50000))
    yield from _cases("Dropout", "f32", _TOKENS, _f32(0.1), np.True_)


_FAMILIES = (_elementwise, _reductions, _products, _quantized, _movement, _selection, _sampling)
CASES = [case for family in (*_FAMILIES, _random) for case in family()]
