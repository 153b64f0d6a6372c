"""Seeded random nodes on `reference` against ONNX Runtime, for what ONNX's own cases leave out.

A generator draws one node. Where ONNX Runtime has no kernel for it, or departs from the
specification, the generator is marked to use ONNX's evaluator, which is written in NumPy.
"""

import os
import zlib

import numpy as np
import oracle
import pytest
from one_node import Node
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

DRAWS = int(os.environ.get("TENON_TEST_DRAWS", "40"))
F32 = np.float32


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def flag(self):
        return self.int(0, 1)

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def maybe(self, value):
        return self.pick(value, None)

    def shape(self, least=1, most=4, smallest=1):
        return self.ints(self.int(least, most), smallest, 4)

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank, least=1):
        chosen = self.rng.permutation(rank)[: self.int(least, rank)]
        return np.array([axis - rank * self.flag() for axis in chosen], np.int64)

    def floats(self, *shape, low=-2, high=2):
        return self.rng.uniform(low, high, shape).astype(F32)

    def whole(self, shape, low, high, dtype=np.int64):
        return np.asarray(self.rng.integers(low, high, shape, dtype, endpoint=True))

    def bytes(self, dtype, *shape):
        return self.whole(shape, np.iinfo(dtype).min, np.iinfo(dtype).max, dtype)

    def broadcastable(self, shape):
        return [self.pick(size, size, 1) for size in shape[self.int(0, len(shape)) :]]

    def window(self, rank, same=True):
        """The spatial sizes of an image, and attributes for a window that fits it."""
        kernel = self.ints(rank, 1, 3)
        attributes = {"kernel_shape": kernel, "strides": self.ints(rank, 1, 3)}
        padding = self.pick("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        if padding == "NOTSET" or not same:
            attributes["pads"] = [self.int(0, size - 1) for size in kernel * 2]
            attributes["dilations"] = self.ints(rank, 1, 2)
        else:
            attributes["auto_pad"] = padding
            attributes["strides"] = [self.int(1, size) for size in kernel]
        return self.ints(rank, 5, 8), attributes


GENERATORS = []


def by_onnxruntime(node):
    return oracle.run(node.model, node.inputs)


def by_numpy(node):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(node.model).run(None, node.inputs)


def generator(*ops, expect=by_onnxruntime, tolerance=2e-5):
    def register(make):
        for op in ops:
            name = f"{make.__name__}-{op}"
            GENERATORS.append(pytest.param(name, make, op, expect, tolerance, id=name))
        return make

    return register


@generator("Add", "Sub", "Mul", "Div", "Max", "Min", "Less", "GreaterOrEqual", "Equal")
def broadcasting(d, op):
    shape = d.shape(0, 4, smallest=d.flag())
    a, b = (d.floats(*d.broadcastable(shape)).round(d.flag()) for _ in range(2))
    return Node(op, a, b)


@generator("Conv")
def convolution(d, op):
    image, window = d.window(d.int(1, 3))
    group, channels, filters = d.ints(3, 1, 3)
    x = d.floats(d.int(1, 2), group * channels, *image)
    w = d.floats(group * filters, channels, *window["kernel_shape"])
    return Node(op, x, w, d.maybe(d.floats(group * filters)), group=group, **window)


@generator("ConvTranspose")
def transposed_convolution(d, op):
    image, window = d.window(d.int(1, 3))
    group, channels, filters = d.ints(3, 1, 3)
    if "pads" in window:
        window["output_padding"] = [d.int(0, stride - 1) for stride in window["strides"]]
    elif window["auto_pad"] == "VALID" and d.flag():
        del window["auto_pad"]
        window["output_shape"] = [
            (size - 1) * stride + kernel - d.int(0, 3)
            for size, stride, kernel in zip(
                image, window["strides"], window["kernel_shape"], strict=True
            )
        ]
    x = d.floats(d.int(1, 2), group * channels, *image)
    w = d.floats(group * channels, filters, *window["kernel_shape"])
    return Node(op, x, w, d.maybe(d.floats(group * filters)), group=group, **window)


def window_counts(image, window):
    rank = len(image)
    pads, strides = np.array(window["pads"]), np.array(window["strides"])
    extent = (np.array(window["kernel_shape"]) - 1) * window["dilations"] + 1
    return (image + pads[:rank] + pads[rank:] - extent) // strides + 1


@generator("DeformConv")
def deformable_convolution(d, op):
    image, window = d.window(2, same=False)
    group, offset_group, batch = d.ints(3, 1, 2)
    taps, counts = offset_group * np.prod(window["kernel_shape"]), window_counts(image, window)
    x, w = d.floats(batch, 4, *image), d.floats(2 * group, 4 // group, *window["kernel_shape"])
    offset, mask = d.floats(batch, 2 * taps, *counts), d.floats(batch, taps, *counts)
    optional = (d.maybe(d.floats(2 * group)), d.maybe(mask))
    return Node(op, x, w, offset, *optional, group=group, offset_group=offset_group, **window)


@generator("Col2Im", expect=by_numpy)
def columns(d, op):
    image, window = d.window(d.int(1, 3), same=False)
    blocks = np.prod(window_counts(image, window))
    block = window.pop("kernel_shape")
    return Node(op, d.floats(2, 2 * np.prod(block), blocks), image, block, **window)


@generator("MaxPool", "AveragePool", "LpPool")
def pooling(d, op):
    image, window = d.window(d.int(1, 3))
    if "pads" in window:
        window["ceil_mode"] = d.flag()
    own = {
        "MaxPool": {"outputs": 2, "storage_order": d.flag()},
        "AveragePool": {"count_include_pad": d.flag()},
        "LpPool": {"p": d.int(1, 3)},
    }
    return Node(op, d.floats(2, 2, *image).round(1), **own[op], **window)


@generator("MatMul")
def matrix_product(d, op):
    batch, (m, k, n) = d.shape(0, 2), d.ints(3, 1, 20)
    a = d.pick([*d.broadcastable(batch), m, k], [k])
    b = d.pick([*d.broadcastable(batch), k, n], [k])
    return Node(op, d.floats(*a), d.floats(*b))


@generator("Gemm")
def general_product(d, op):
    (m, k, n), flip_a, flip_b = d.ints(3, 1, 20), d.flag(), d.flag()
    a, b = d.floats(*((k, m) if flip_a else (m, k))), d.floats(*((n, k) if flip_b else (k, n)))
    c = d.maybe(d.floats(*d.broadcastable([m, n])))
    return Node(op, a, b, c, transA=flip_a, transB=flip_b, alpha=0.5, beta=d.pick(0.0, 1.0, -2.0))


@generator("Einsum", expect=by_numpy)
def einstein_sum(d, op):
    sizes = dict(zip("ijkB", d.ints(4, 2, 4), strict=True))
    terms = ["".join(d.pick(*sizes) for _ in range(d.int(1, 3))) for _ in range(d.int(1, 3))]
    batch = d.shape(0, 2)
    inputs = [d.floats(*d.broadcastable(batch), *(sizes[c] for c in term)) for term in terms]
    kept = "".join(c for c in d.rng.permutation(sorted(set("".join(terms)))) if d.flag())
    equation = ", ".join(f"...{term}" for term in terms) + d.pick("", f" -> {kept}...")
    return Node(op, *inputs, equation=equation)


@generator("Det", tolerance=1e-4)
def determinant(d, op):
    n = d.int(1, 5)
    return Node(op, d.floats(*d.shape(0, 2), n, n))


@generator(
    *(f"Reduce{kind}" for kind in ("Sum", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum")),
    expect=by_numpy,
)
def reduction_of_maybe_nothing(d, op):
    x = d.floats(*d.shape(smallest=0), low=0.5)
    return Node(op, x, d.maybe(d.axes(x.ndim)), keepdims=d.flag())


@generator("ReduceMean", "ReduceLogSumExp", "ReduceSum", "ReduceL1", "ReduceSumSquare")
def reduction(d, op):
    x = d.floats(*d.shape())
    return Node(op, x, d.axes(x.ndim, 0), keepdims=d.flag(), noop_with_empty_axes=d.flag())


@generator("ArgMax", "ArgMin")
def extreme(d, op):
    x = d.floats(*d.shape()).round()
    return Node(op, x, axis=d.axis(x.ndim), keepdims=d.flag(), select_last_index=d.flag())


@generator("CumSum")
def scan(d, op):
    x = d.floats(*d.shape())
    return Node(op, x, d.axis(x.ndim), exclusive=d.flag(), reverse=d.flag())


@generator("TopK")
def top(d, op):
    x = d.whole(d.shape(), -2, 2) * (2**61 + 1)
    axis = d.axis(x.ndim)
    return Node(op, x, [d.int(1, x.shape[axis])], outputs=2, axis=axis, largest=d.flag())


@generator("Unique")
def unique(d, op):
    x = d.whole(d.shape(1, 3), 0, 2)
    return Node(op, x, outputs=4, axis=d.maybe(d.axis(x.ndim)), sorted=d.flag())


@generator("NonZero")
def nonzero(d, op):
    return Node(op, d.floats(*d.shape(smallest=0)).round())


@generator("Compress")
def compress(d, op):
    x = d.floats(*d.shape())
    axis = d.maybe(d.axis(x.ndim))
    length = d.int(1, x.size if axis is None else x.shape[axis])
    return Node(op, x, d.floats(length) > 0, axis=axis)


@generator("Softmax", "LogSoftmax", "Hardmax", "LpNormalization")
def along_an_axis(d, op):
    x = d.floats(*d.shape()).round() * 40
    return Node(op, x, axis=d.axis(x.ndim))


@generator("LayerNormalization", "RMSNormalization", tolerance=1e-4)
def layer_normalization(d, op):
    x = d.floats(*d.shape())
    axis = d.axis(x.ndim)
    scale, bias = d.floats(2, *x.shape[axis:])
    if op == "RMSNormalization":
        return Node(op, x, scale, axis=axis, epsilon=0.01, opset=23)
    return Node(op, x, scale, d.maybe(bias), outputs=3, axis=axis, epsilon=0.01)


@generator("InstanceNormalization", "GroupNormalization", "BatchNormalization", tolerance=1e-4)
def channel_normalization(d, op):
    x = d.floats(2, 6, *d.shape(1, 3, smallest=2))
    if op == "BatchNormalization":
        training = d.flag()
        return Node(op, x, *d.floats(4, 6, low=1), training_mode=training, outputs=1 + 2 * training)
    groups = d.pick(1, 2, 3, 6) if op == "GroupNormalization" else None
    return Node(op, x, *d.floats(2, 6), num_groups=groups, epsilon=0.01)


@generator("LRN")
def local_response(d, op):
    return Node(op, d.floats(2, d.int(1, 7), 2, 3), size=d.pick(1, 3, 5), alpha=0.7, bias=1.5)


@generator("Slice")
def slicing(d, op):
    x = d.floats(*d.shape())
    axes = d.axes(x.ndim)
    starts = [d.pick(d.int(-5, 5), d.int(-5, 5), -(2**63), 2**63 - 1) for _ in axes]
    steps = [d.pick(1, 2, -1, -1, -3) for _ in axes]
    ends = [d.pick(d.int(-5, 5), 2**63 - 1 if step > 0 else -(2**63)) for step in steps]
    return Node(op, x, starts, ends, axes, steps)


def by_numpys_pad(node):
    """ONNX's evaluator refuses to reflect twice, though the specification sets no limit."""
    x, pads, value, axes = node.inputs.values()
    widths = np.zeros((x.ndim, 2), np.int64)
    widths[axes] = pads.reshape(2, -1).T
    mode = node.model.graph.node[0].attribute[0].s.decode()
    return [np.pad(x, widths, mode, **({"constant_values": value} if mode == "constant" else {}))]


@generator("Pad", expect=by_numpys_pad)
def long_padding(d, op):
    x = d.floats(*d.shape(1, 3))
    axes = d.axes(x.ndim)
    mode = d.pick("constant", "edge", "reflect", "wrap")
    return Node(op, x, d.ints(2 * len(axes), 0, 7), F32(3), axes, mode=mode)


@generator("Pad")
def cropping(d, op):
    x = d.floats(*d.ints(d.int(1, 3), 7, 8))
    return Node(op, x, d.ints(2 * x.ndim, -2, 2), mode=d.pick("constant", "edge", "reflect"))


@generator("Transpose", "Tile", "Expand", "CenterCropPad", "Trilu", "Split", "Concat")
def movement(d, op):
    x = d.whole(d.shape(2), 0, 99, d.pick(np.int32, np.int64))
    axis = d.axis(x.ndim)
    cut = d.int(0, x.shape[axis])
    return {
        "Transpose": lambda: Node(op, x, perm=d.maybe(d.rng.permutation(x.ndim).tolist())),
        "Tile": lambda: Node(op, x, d.ints(x.ndim, 0, 3)),
        "Expand": lambda: Node(op, x, [2, *(d.pick(1, n) if n > 1 else 3 for n in x.shape)]),
        "CenterCropPad": lambda: Node(op, x, d.ints(x.ndim, 1, 7)),
        "Trilu": lambda: Node(op, x.astype(F32), d.int(-5, 5), upper=d.flag()),
        "Split": lambda: Node(op, x, [cut, x.shape[axis] - cut], axis=axis, outputs=2),
        "Concat": lambda: Node(op, *np.split(x, [cut], axis), x, axis=axis),
    }[op]()


@generator("Gather", "GatherElements", "ScatterElements")
def indexing(d, op):
    x = d.floats(*d.shape())
    axis = d.axis(x.ndim)
    shape = d.shape(0, 2) if op == "Gather" else [d.int(1, size) for size in x.shape]
    indices = d.whole(shape, -x.shape[axis], x.shape[axis] - 1, d.pick(np.int32, np.int64))
    if op != "ScatterElements":
        return Node(op, x, indices, axis=axis)
    reduce = d.pick("none", "add", "mul", "max", "min")
    return Node(op, x, indices, d.floats(*shape), axis=axis, reduction=reduce)


@generator("GatherND", "ScatterND")
def indexing_by_tuples(d, op):
    x = d.floats(*d.shape())
    batch = d.int(0, x.ndim - 1) if op == "GatherND" else 0
    depth = d.int(1, x.ndim - batch)
    shape = [*x.shape[:batch], *d.shape(0, 2)]
    indices = np.stack([d.whole(shape, -n, n - 1) for n in x.shape[batch : batch + depth]], -1)
    if op == "GatherND":
        return Node(op, x, indices, batch_dims=batch)
    updates = d.floats(*shape, *x.shape[depth:])
    return Node(op, x, indices, updates, reduction=d.pick("add", "mul", "max", "min"))


@generator("OneHot")
def one_hot(d, op):
    indices = d.whole(d.shape(), -6, 6)
    return Node(op, indices, d.int(1, 5), d.floats(2), axis=d.axis(indices.ndim + 1))


@generator("ReverseSequence")
def reversal(d, op):
    x, time = d.floats(*d.shape(2)), d.flag()
    lengths = d.whole(x.shape[1 - time], 0, x.shape[time])
    return Node(op, x, lengths, time_axis=time, batch_axis=1 - time)


TRANSFORMS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric")


@generator("Resize")
def resize_by_scales(d, op):
    mode = d.pick("nearest", "nearest", "linear", "cubic")
    scales = [1, 1, *(d.pick(1 / 3, 0.5, 0.6, 0.75, 1.5, 2, 3) for _ in range(2))]
    return Node(
        op,
        d.floats(1, 2, *d.ints(2, 6, 12)),
        None,
        F32(scales),
        mode=mode,
        coordinate_transformation_mode=d.pick(
            "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"
        ),
        nearest_mode=d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        exclude_outside=d.flag() if mode == "cubic" else 0,
    )


@generator("Resize", expect=by_numpy)
def resize_to_sizes(d, op):
    transform = d.pick(*TRANSFORMS, "align_corners", "tf_crop_and_resize")
    mode = d.pick("linear", "cubic")
    cropped = transform == "tf_crop_and_resize"
    policies = ("stretch", "not_larger", "not_smaller")
    return Node(
        op,
        d.floats(*d.ints(2, 4, 6)),
        np.append(d.floats(2, low=-0.3, high=0.4), d.floats(2, low=0.5, high=1.3))
        if cropped
        else None,
        None,
        d.ints(2, 3, 8),
        mode=mode,
        coordinate_transformation_mode=transform,
        keep_aspect_ratio_policy=d.pick(*policies),
        antialias=d.flag(),
        exclude_outside=d.flag() if mode == "cubic" else 0,
        cubic_coeff_a=d.pick(-0.5, -0.75),
    )


@generator("GridSample", tolerance=1e-4)
def grid_sample(d, op):
    rank = d.int(2, 3)
    return Node(
        op,
        d.floats(2, 2, *d.ints(rank, 2, 5)),
        d.floats(2, *d.ints(rank, 1, 3), rank, low=-3, high=3),
        mode=d.pick("nearest", "linear", "cubic" if rank == 2 else "linear"),
        padding_mode=d.pick("zeros", "border", "reflection"),
        align_corners=d.flag(),
    )


@generator("AffineGrid")
def affine_grid(d, op):
    rank = d.int(2, 3)
    size = [2, 1, *d.ints(rank, 2, 5)]
    return Node(op, d.floats(2, rank, rank + 1), size, align_corners=d.flag())


@generator("RoiAlign", "MaxRoiPool", tolerance=1e-4)
def regions(d, op):
    x, batches, scale = d.floats(2, 2, 7, 9), d.whole(3, 0, 1), d.pick(0.5, 1.0)
    corner = d.floats(3, 2, low=-3, high=8)
    rois = np.hstack([corner, corner + d.floats(3, 2, low=0, high=8)])
    if op == "MaxRoiPool":
        rois = np.hstack([F32(batches[:, None]), rois])
        return Node(op, x, rois, pooled_shape=[d.pick(1, 2, 4), 2], spatial_scale=scale, opset=21)
    return Node(
        op,
        *(x, rois, batches),
        mode=d.pick("avg", "max"),
        coordinate_transformation_mode=d.pick("half_pixel", "output_half_pixel"),
        output_height=d.int(1, 3),
        output_width=d.int(1, 3),
        sampling_ratio=d.int(0, 2),
        spatial_scale=scale,
        opset=21,
    )


@generator("NonMaxSuppression")
def suppression(d, op):
    boxes, scores = d.floats(2, 12, 4, low=0), d.floats(2, 3, 12)
    limits = ([d.int(0, 12)], d.floats(1, low=0, high=0.6), d.maybe(d.floats(1)))
    return Node(op, boxes, scores, *limits, center_point_box=d.flag())


@generator("RNN", "GRU", "LSTM", tolerance=1e-4)
def recurrence(d, op):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[op]
    direction = d.pick("forward", "reverse", "bidirectional")
    ways = 2 if direction == "bidirectional" else 1
    steps, batch, size, hidden = d.ints(4, 1, 4)
    rows = gates * hidden
    optional = [d.floats(ways, 2 * rows), d.whole(batch, 0, steps, np.int32)]
    optional.append(d.floats(ways, batch, hidden))
    own = {"linear_before_reset": d.flag()} if op == "GRU" else {}
    if op == "LSTM":
        optional += [d.floats(ways, batch, hidden), d.floats(ways, 3 * hidden)]
        own["input_forget"] = d.flag()
    if d.flag():
        own["activations"] = [
            d.pick("Tanh", "Sigmoid", "Softsign") for _ in range(ways * functions)
        ]
    elif d.flag():
        own["activations"] = ["HardSigmoid"] * ways * functions
        own["activation_alpha"], own["activation_beta"] = d.floats(2, ways * functions).tolist()
    return Node(
        op,
        *(d.floats(steps, batch, size), d.floats(ways, rows, size), d.floats(ways, rows, hidden)),
        *map(d.maybe, optional),
        outputs=3 if op == "LSTM" else 2,
        direction=direction,
        hidden_size=hidden,
        clip=d.maybe(1.5),
        **own,
    )


@generator("Attention", expect=by_numpy)
def attention(d, op):
    batch, heads, shared, queries, keys, width, value_width, past = d.ints(8, 1, 3)
    past *= d.flag()
    q, k = d.floats(batch, heads * shared, queries, width), d.floats(batch, heads, keys, width)
    v = d.floats(batch, heads, keys, value_width)
    mask = d.floats(*d.broadcastable(q.shape[:2]), queries, past + keys)
    mask = d.pick(None, mask, mask > 0, np.where(mask > 0, mask, -np.inf).astype(mask.dtype))
    cache = [d.floats(batch, heads, past, n) if past else None for n in (width, value_width)]
    lengths = None if past else d.maybe(np.array(d.ints(batch, 0, keys)))
    softcap = d.pick(0.0, 1.5)
    return Node(
        op,
        *(q, k, v, mask, *cache, lengths),
        outputs=4,
        opset=25,
        left_window_size=d.maybe(d.int(0, 2)),
        right_window_size=d.maybe(d.int(0, 2)),
        is_causal=d.flag(),
        scale=d.maybe(0.3),
        softcap=softcap,
        # The evaluator caps the scores of mode 0 too. The specification and ONNX Runtime do not,
        # and tests/onnx/errata_test.py checks that mode with a cap.
        qk_matmul_output_mode=d.int(1 if softcap else 0, 3),
    )


@generator("DFT", expect=by_numpy)
def fourier(d, op):
    inverse, onesided = d.flag(), d.flag()
    x = d.floats(*d.ints(d.int(2, 3), 2, 12), 1 + (inverse if onesided else d.flag()))
    axis = d.int(0, x.ndim - 2)
    return Node(op, x, d.maybe(d.int(1, 24)), axis, inverse=inverse, onesided=onesided)


@generator("STFT", tolerance=1e-4)
def short_time_fourier(d, op):
    length = d.int(2, 12)
    window = d.maybe(d.floats(length))
    return Node(op, d.floats(2, 30, 1), d.int(1, 7), window, length, onesided=d.flag())


@generator("QuantizeLinear", "DequantizeLinear", tolerance=0)
def quantization(d, op):
    dtype, shape = d.pick(np.uint8, np.int8, np.int16, np.uint16), d.shape(2, smallest=2)
    axis, block = d.axis(len(shape)), d.pick(0, 0, 2, 3)
    scale_shape = d.pick([], [shape[axis]])
    if block:
        scale_shape = list(shape)
        scale_shape[axis] = -(-shape[axis] // block)
    scale = d.floats(*scale_shape, low=0.1).round(1)
    # Multiples of half the scale's step fall on or beside ties.
    x = (d.floats(*shape) * 400).round() / 20 if op == "QuantizeLinear" else d.bytes(dtype, *shape)
    return Node(op, x, scale, d.bytes(dtype, *scale_shape), axis=axis, block_size=block)


@generator("DynamicQuantizeLinear", tolerance=0)
def dynamic_quantization(d, op):
    return Node(op, (d.floats(*d.shape()) + d.int(-3, 3)) * d.pick(0, 1, 1, 1e3), outputs=3)


@generator("MatMulInteger", "QLinearMatMul", expect=by_numpy, tolerance=0)
def quantized_product(d, op):
    dtype, (m, k, n) = d.pick(np.uint8, np.int8), d.ints(3, 1, 20)
    a, b, per_column = d.bytes(dtype, 2, m, k), d.bytes(dtype, k, n), d.pick([], [n])
    a_zero, b_zero = d.bytes(dtype), d.bytes(dtype, *per_column)
    if op == "MatMulInteger":
        return Node(op, a, b, a_zero, b_zero)
    b_scale = d.floats(*per_column, low=0.5, high=1)
    y_zero = dtype(128 if dtype == np.uint8 else 0)
    return Node(op, a, F32(0.9), a_zero, b, b_scale, b_zero, F32(600 * k), y_zero)


@generator("ConvInteger", "QLinearConv", tolerance=0)
def quantized_convolution(d, op):
    image, window = d.window(d.int(1, 2))
    x, w = d.bytes(np.uint8, 2, 4, *image), d.bytes(np.uint8, 6, 2, *window["kernel_shape"])
    x_zero, w_zero, y_zero = d.bytes(np.uint8, 3)
    if op == "ConvInteger":
        return Node(op, x, w, x_zero, w_zero, group=2, **window)
    # With powers of two, ONNX Runtime's f32 arithmetic is exact.
    w_scale = F32(2.0 ** d.whole(d.pick([], [6]), -3, 0))
    bias = d.maybe(d.whole(6, -9999, 9999, np.int32))
    inputs = (x, F32(0.5), x_zero, w, w_scale, w_zero, F32(64), y_zero, bias)
    return Node(op, *inputs, group=2, **window)


@generator("Cast", tolerance=0)
def cast(d, op):
    types = ("FLOAT", "DOUBLE", "FLOAT16", "INT8", "UINT8", "INT32", "INT64", "UINT64", "BOOL")
    x = d.pick(d.floats(9, low=0, high=127), d.bytes(np.int64, 9), d.bytes(np.uint64, 9))
    return Node(op, x, to=getattr(TensorProto, d.pick(*types)))


@generator("RegexFullMatch")
def regular_expression(d, op):
    def expression(depth):
        atoms = [
            "a",
            "b",
            "é",
            ".",
            "[^a]",
            "[a-c]",
            r"\w",
            r"\S",
            "[[:upper:]]",
            r"\x62",
            "(?i:A)",
        ]
        if depth:
            atoms += [f"({expression(depth - 1)}|{expression(depth - 1)})"] * 5
        repeats = ("", "", "*", "+", "?", "*?", "{2}", "{1,}", "{0,2}")
        pieces = [d.pick(*atoms) + d.pick(*repeats) for _ in range(d.int(0, 3))]
        return d.pick("", "", "", "", "^", r"\b").join(pieces) + d.pick("", "", "$")

    texts = ["".join(d.pick(*"aabbAé \n") for _ in range(d.int(0, 4))) for _ in range(200)]
    return Node(op, np.array(texts, object), pattern=expression(2))


@generator("StringSplit", expect=by_numpy)
def string_split(d, op):
    texts = ["".join(d.pick(*"ab  --") for _ in range(d.int(0, 8))) for _ in range(4)]
    options = {"delimiter": d.pick(None, "-", "--"), "maxsplit": d.maybe(d.int(1, 2))}
    return Node(op, np.array([*texts, "a"], object), outputs=2, **options)


@generator("TfIdfVectorizer")
def n_grams(d, op):
    shortest = d.int(1, 3)
    return Node(
        op,
        d.whole([*d.shape(0, 1), 9], 0, 2),
        mode=d.pick("TF", "IDF", "TFIDF"),
        pool_int64s=[0, 2, 0, 1, 1, 1, 2, 0, 0, 1, 2, 1, 1, 0],
        ngram_counts=[0, 2, 8],
        ngram_indexes=d.rng.permutation(7).tolist(),
        weights=d.floats(7).tolist(),
        min_gram_length=shortest,
        max_gram_length=d.int(shortest, 3),
        max_skip_count=d.int(0, 3),
    )


@pytest.mark.parametrize(("name", "make", "op", "expect", "tolerance"), GENERATORS)
def test_agrees(name, make, op, expect, tolerance):
    for index in range(DRAWS):
        node = make(Draw([zlib.crc32(name.encode()), index]), op)
        where = f"draw {index}: {node}"
        for actual, wanted in zip(node.run(), expect(node), strict=True):
            assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype), where
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(actual, wanted, tolerance, tolerance, err_msg=where)
            else:
                np.testing.assert_array_equal(actual, wanted, where)
