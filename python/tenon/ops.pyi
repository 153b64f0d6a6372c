# Written by scripts/write_op_stubs.py. Do not edit.
"""One function for each standard op. For a plugin's op, typed code uses tenon.get_op."""

from collections.abc import Sequence
from typing import Literal, overload

from tenon._arrays import TensorLike
from tenon._core import Tensor
from tenon._dtypes import DTypeLike
from tenon._program import Graph

def Abs(x: TensorLike) -> Tensor:
    """The magnitude."""

def Acos(x: TensorLike) -> Tensor:
    """The inverse cosine."""

def Acosh(x: TensorLike) -> Tensor:
    """The inverse hyperbolic cosine."""

def Add(a: TensorLike, b: TensorLike) -> Tensor:
    """a + b."""

def AffineGrid(theta: TensorLike, size: TensorLike, *, align_corners: int = 0) -> Tensor:
    """The grid with which GridSample applies affine maps."""

def And(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether both are true."""

def ArgMax(
    x: TensorLike, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Tensor:
    """The index of the largest element along an axis."""

def ArgMin(
    x: TensorLike, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Tensor:
    """The index of the smallest element along an axis."""

def Asin(x: TensorLike) -> Tensor:
    """The inverse sine."""

def Asinh(x: TensorLike) -> Tensor:
    """The inverse hyperbolic sine."""

def Atan(x: TensorLike) -> Tensor:
    """The inverse tangent."""

def Atanh(x: TensorLike) -> Tensor:
    """The inverse hyperbolic tangent."""

@overload
def Attention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    mask: TensorLike | None = None,
    past_key: TensorLike | None = None,
    past_value: TensorLike | None = None,
    key_lengths: TensorLike | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0,
    softmax_precision: int | None = None,
) -> Tensor:
    """Scaled dot-product attention, with grouped heads, masks, a sliding window and a cache."""

@overload
def Attention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    mask: TensorLike | None = None,
    past_key: TensorLike | None = None,
    past_value: TensorLike | None = None,
    key_lengths: TensorLike | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0,
    softmax_precision: int | None = None,
    outputs: int,
) -> tuple[Tensor, ...]: ...
def AveragePool(
    x: TensorLike,
    *,
    auto_pad: Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"] = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sequence[int] | None = None,
    kernel_shape: Sequence[int],
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """The mean of each window."""

@overload
def BatchNormalization(
    x: TensorLike,
    scale: TensorLike,
    bias: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    *,
    epsilon: float = 1e-05,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Tensor:
    """Standardises each channel by given statistics or, in training, the batch's."""

@overload
def BatchNormalization(
    x: TensorLike,
    scale: TensorLike,
    bias: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    *,
    epsilon: float = 1e-05,
    momentum: float = 0.9,
    training_mode: int = 0,
    outputs: int,
) -> tuple[Tensor, ...]: ...
def Bernoulli(
    x: TensorLike, *, dtype: DTypeLike | None = None, seed: float | None = None
) -> Tensor:
    """1 with probability x, and otherwise 0."""

def BitCast(x: TensorLike, *, to: DTypeLike) -> Tensor:
    """Reads the same bits as another dtype of the same width."""

def BitShift(a: TensorLike, b: TensorLike, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    """Shifts a by b bits."""

def BitwiseAnd(a: TensorLike, b: TensorLike) -> Tensor:
    """The bits set in both."""

def BitwiseNot(x: TensorLike) -> Tensor:
    """Flips every bit."""

def BitwiseOr(a: TensorLike, b: TensorLike) -> Tensor:
    """The bits set in either."""

def BitwiseXor(a: TensorLike, b: TensorLike) -> Tensor:
    """The bits set in exactly one."""

def BlackmanWindow(
    size: TensorLike, *, output_datatype: DTypeLike = 1, periodic: int = 1
) -> Tensor:
    """A Blackman window."""

def Cast(
    x: TensorLike,
    *,
    round_mode: Literal["up", "down", "nearest"] = "up",
    saturate: int = 1,
    to: DTypeLike,
) -> Tensor:
    """Converts to another dtype."""

def CastLike(
    x: TensorLike,
    like: TensorLike,
    *,
    round_mode: Literal["up", "down", "nearest"] = "up",
    saturate: int = 1,
) -> Tensor:
    """Converts to the dtype of another value."""

def CausalConvWithState(
    x: TensorLike,
    w: TensorLike,
    b: TensorLike | None = None,
    past_state: TensorLike | None = None,
    *,
    activation: Literal["none", "silu", "swish"] = "none",
    dilation: int = 1,
) -> tuple[Tensor, Tensor]:
    """Convolves each channel of a stream with its own filter, and carries the last samples over."""

def Ceil(x: TensorLike) -> Tensor:
    """Rounds up."""

def Celu(x: TensorLike, *, alpha: float = 1) -> Tensor:
    """alpha * (exp(x / alpha) - 1) for negative x."""

def CenterCropPad(x: TensorLike, shape: TensorLike, *, axes: Sequence[int] | None = None) -> Tensor:
    """Crops or pads about the centre to a shape."""

def Clip(x: TensorLike, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    """Keeps x between two bounds."""

def Col2Im(
    x: TensorLike,
    image_shape: TensorLike,
    block_shape: TensorLike,
    *,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """Adds blocks, given as columns, into an image."""

def Compress(x: TensorLike, condition: TensorLike, *, axis: int | None = None) -> Tensor:
    """Keeps the slices for which the condition holds."""

def Concat(xs: Sequence[TensorLike], *, axis: int) -> Tensor:
    """Joins along an axis."""

def ConcatFromSequence(items: TensorLike, *, axis: int, new_axis: int = 0) -> Tensor:
    """Joins or stacks the tensors of a sequence."""

def Constant(
    *,
    value: TensorLike | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
    value_string: str | None = None,
    value_strings: Sequence[str] | None = None,
) -> Tensor:
    """A constant. It never becomes a node."""

def ConstantOfShape(shape: TensorLike, *, value: TensorLike | None = None) -> Tensor:
    """A tensor filled with one value."""

def Conv(
    x: TensorLike,
    w: TensorLike,
    b: TensorLike | None = None,
    *,
    auto_pad: Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"] = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """Convolves an image with filters."""

def ConvInteger(
    x: TensorLike,
    w: TensorLike,
    x_zero_point: TensorLike | None = None,
    w_zero_point: TensorLike | None = None,
    *,
    auto_pad: Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"] = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """Conv of bytes less their zero points."""

def ConvTranspose(
    x: TensorLike,
    w: TensorLike,
    b: TensorLike | None = None,
    *,
    auto_pad: Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"] = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    output_padding: Sequence[int] | None = None,
    output_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """Spreads each element over a window: the transpose of Conv."""

def Cos(x: TensorLike) -> Tensor:
    """The cosine."""

def Cosh(x: TensorLike) -> Tensor:
    """The hyperbolic cosine."""

def CumProd(x: TensorLike, axis: TensorLike, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    """Running products along an axis."""

def CumSum(x: TensorLike, axis: TensorLike, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    """Running sums along an axis."""

def DFT(
    x: TensorLike,
    length: TensorLike | None = None,
    axis: TensorLike | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    """The discrete Fourier transform along an axis."""

def DeformConv(
    x: TensorLike,
    w: TensorLike,
    offset: TensorLike,
    b: TensorLike | None = None,
    mask: TensorLike | None = None,
    *,
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    offset_group: int = 1,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """Conv whose taps are moved by offsets."""

def DepthToSpace(x: TensorLike, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    """Spreads channels over blocks of pixels."""

def DequantizeLinear(
    x: TensorLike,
    scale: TensorLike,
    zero_point: TensorLike | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DTypeLike = 0,
) -> Tensor:
    """(x - zero_point) * scale."""

def DequantizePacked(
    x: TensorLike,
    *,
    format: Literal[
        "gguf:q1_0",
        "gguf:q2_0",
        "gguf:q4_0",
        "gguf:q4_1",
        "gguf:q5_0",
        "gguf:q5_1",
        "gguf:q8_0",
        "gguf:q8_1",
        "gguf:q2_k",
        "gguf:q3_k",
        "gguf:q4_k",
        "gguf:q5_k",
        "gguf:q6_k",
        "gguf:q8_k",
        "gguf:iq1_s",
        "gguf:iq1_m",
        "gguf:iq2_xxs",
        "gguf:iq2_xs",
        "gguf:iq2_s",
        "gguf:iq3_xxs",
        "gguf:iq3_s",
        "gguf:iq4_nl",
        "gguf:iq4_xs",
        "gguf:tq1_0",
        "gguf:tq2_0",
        "gguf:mxfp4",
        "gguf:nvfp4",
    ],
    output_dtype: DTypeLike = 1,
    shape: Sequence[int],
) -> Tensor:
    """Decodes a tensor that is stored in one of GGUF's block formats."""

def Det(x: TensorLike) -> Tensor:
    """The determinant of each matrix."""

def Div(a: TensorLike, b: TensorLike) -> Tensor:
    """a / b. Integers round towards 0."""

@overload
def Dropout(
    x: TensorLike,
    ratio: TensorLike | None = None,
    training_mode: TensorLike | None = None,
    *,
    seed: int | None = None,
) -> Tensor:
    """In training, zeroes elements at random and scales up the rest."""

@overload
def Dropout(
    x: TensorLike,
    ratio: TensorLike | None = None,
    training_mode: TensorLike | None = None,
    *,
    seed: int | None = None,
    outputs: int,
) -> tuple[Tensor, ...]: ...
def DynamicQuantizeLinear(x: TensorLike) -> tuple[Tensor, Tensor, Tensor]:
    """Quantises with a scale and zero point that fit the data's range."""

def Einsum(xs: Sequence[TensorLike], *, equation: str) -> Tensor:
    """Sums of products, in Einstein's notation."""

def Elu(x: TensorLike, *, alpha: float = 1) -> Tensor:
    """alpha * (exp(x) - 1) for negative x."""

def Equal(a: TensorLike, b: TensorLike) -> Tensor:
    """a == b."""

def Erf(x: TensorLike) -> Tensor:
    """The error function."""

def Exp(x: TensorLike) -> Tensor:
    """e to the power of x."""

def Expand(x: TensorLike, shape: TensorLike) -> Tensor:
    """Broadcasts to a shape."""

def Expm1(x: TensorLike) -> Tensor:
    """exp(x) - 1, precise also near 0."""

def EyeLike(x: TensorLike, *, dtype: DTypeLike | None = None, k: int = 0) -> Tensor:
    """A matrix with ones on one diagonal."""

def Flatten(x: TensorLike, *, axis: int = 1) -> Tensor:
    """The same elements as a matrix."""

def Floor(x: TensorLike) -> Tensor:
    """Rounds down."""

@overload
def GRU(
    x: TensorLike,
    w: TensorLike,
    r: TensorLike,
    b: TensorLike | None = None,
    lengths: TensorLike | None = None,
    initial_h: TensorLike | None = None,
    *,
    activation_alpha: Sequence[float] | None = None,
    activation_beta: Sequence[float] | None = None,
    activations: Sequence[str] | None = None,
    clip: float | None = None,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> Tensor:
    """A layer of gated recurrent units."""

@overload
def GRU(
    x: TensorLike,
    w: TensorLike,
    r: TensorLike,
    b: TensorLike | None = None,
    lengths: TensorLike | None = None,
    initial_h: TensorLike | None = None,
    *,
    activation_alpha: Sequence[float] | None = None,
    activation_beta: Sequence[float] | None = None,
    activations: Sequence[str] | None = None,
    clip: float | None = None,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
    outputs: int,
) -> tuple[Tensor, ...]: ...
def Gather(x: TensorLike, indices: TensorLike, *, axis: int = 0) -> Tensor:
    """Takes slices at indices along an axis."""

def GatherElements(x: TensorLike, indices: TensorLike, *, axis: int = 0) -> Tensor:
    """Takes one element for each index along an axis."""

def GatherND(x: TensorLike, indices: TensorLike, *, batch_dims: int = 0) -> Tensor:
    """Takes slices at tuples of indices."""

def GeGLU(a: TensorLike, b: TensorLike, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """Gelu(a) * b."""

def Gelu(x: TensorLike, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """x times the normal distribution's probability below x."""

def Gemm(
    a: TensorLike,
    b: TensorLike,
    c: TensorLike | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    """alpha * a * b + beta * c, for matrices that may be transposed."""

def GlobalAveragePool(x: TensorLike) -> Tensor:
    """The mean of each channel."""

def GlobalLpPool(x: TensorLike, *, p: int = 2) -> Tensor:
    """The p-norm of each channel."""

def GlobalMaxPool(x: TensorLike) -> Tensor:
    """The largest element of each channel."""

def Greater(a: TensorLike, b: TensorLike) -> Tensor:
    """a > b."""

def GreaterOrEqual(a: TensorLike, b: TensorLike) -> Tensor:
    """a >= b."""

def GridSample(
    x: TensorLike,
    grid: TensorLike,
    *,
    align_corners: int = 0,
    mode: Literal["linear", "nearest", "cubic"] = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
) -> Tensor:
    """Samples an image at the points of a grid."""

def GroupNormalization(
    x: TensorLike,
    scale: TensorLike,
    bias: TensorLike,
    *,
    epsilon: float = 1e-05,
    num_groups: int,
    stash_type: DTypeLike = 1,
) -> Tensor:
    """Standardises each group of channels of each batch item."""

def GroupedMatMul(
    x: TensorLike,
    weights: TensorLike,
    groups: TensorLike,
    bias: TensorLike | None = None,
    *,
    transB: int = 0,
) -> Tensor:
    """Multiplies each row by the matrices of the groups, or experts, chosen for it."""

def HammingWindow(size: TensorLike, *, output_datatype: DTypeLike = 1, periodic: int = 1) -> Tensor:
    """A Hamming window."""

def HannWindow(size: TensorLike, *, output_datatype: DTypeLike = 1, periodic: int = 1) -> Tensor:
    """A Hann window."""

def HardSigmoid(x: TensorLike, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    """alpha * x + beta, kept between 0 and 1."""

def HardSwish(x: TensorLike) -> Tensor:
    """x times (x / 6 + 0.5) kept between 0 and 1."""

def Hardmax(x: TensorLike, *, axis: int = -1) -> Tensor:
    """1 at the first largest element along an axis, and 0 elsewhere."""

def Identity(x: TensorLike) -> Tensor:
    """The same value."""

def If(
    condition: TensorLike,
    *,
    then_body: Graph,
    else_body: Graph,
    captures: Sequence[TensorLike] = (),
    outputs: int | None = None,
) -> tuple[Tensor, ...]:
    """Runs one of two bodies."""

def InstanceNormalization(
    x: TensorLike, scale: TensorLike, bias: TensorLike, *, epsilon: float = 1e-05
) -> Tensor:
    """Standardises each channel of each batch item."""

def IsInf(x: TensorLike, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    """Whether x is an infinity."""

def IsNaN(x: TensorLike) -> Tensor:
    """Whether x is not a number."""

def LRN(
    x: TensorLike, *, alpha: float = 0.0001, beta: float = 0.75, bias: float = 1, size: int
) -> Tensor:
    """Divides by a power of the squares in nearby channels."""

@overload
def LSTM(
    x: TensorLike,
    w: TensorLike,
    r: TensorLike,
    b: TensorLike | None = None,
    lengths: TensorLike | None = None,
    initial_h: TensorLike | None = None,
    initial_c: TensorLike | None = None,
    p: TensorLike | None = None,
    *,
    activation_alpha: Sequence[float] | None = None,
    activation_beta: Sequence[float] | None = None,
    activations: Sequence[str] | None = None,
    clip: float | None = None,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
) -> Tensor:
    """A layer of long short-term memory."""

@overload
def LSTM(
    x: TensorLike,
    w: TensorLike,
    r: TensorLike,
    b: TensorLike | None = None,
    lengths: TensorLike | None = None,
    initial_h: TensorLike | None = None,
    initial_c: TensorLike | None = None,
    p: TensorLike | None = None,
    *,
    activation_alpha: Sequence[float] | None = None,
    activation_beta: Sequence[float] | None = None,
    activations: Sequence[str] | None = None,
    clip: float | None = None,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: int = 0,
    outputs: int,
) -> tuple[Tensor, ...]: ...
@overload
def LayerNormalization(
    x: TensorLike,
    scale: TensorLike,
    bias: TensorLike | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-05,
    stash_type: DTypeLike = 1,
) -> Tensor:
    """Standardises over the axes from `axis` on, then scales and shifts."""

@overload
def LayerNormalization(
    x: TensorLike,
    scale: TensorLike,
    bias: TensorLike | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-05,
    stash_type: DTypeLike = 1,
    outputs: int,
) -> tuple[Tensor, ...]: ...
def LeakyRelu(x: TensorLike, *, alpha: float = 0.01) -> Tensor:
    """Scales negative x by alpha."""

def Less(a: TensorLike, b: TensorLike) -> Tensor:
    """a < b."""

def LessOrEqual(a: TensorLike, b: TensorLike) -> Tensor:
    """a <= b."""

@overload
def LinearAttention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    past_state: TensorLike | None = None,
    decay: TensorLike | None = None,
    beta: TensorLike | None = None,
    *,
    chunk_size: int = 64,
    kv_num_heads: int,
    q_num_heads: int,
    scale: float = 0,
    update_rule: Literal["gated_delta", "linear", "gated", "delta"] = "gated_delta",
    v_num_heads: int = 0,
) -> tuple[Tensor, Tensor]:
    """Attention without softmax, whose past is a matrix of fixed size for each head."""

@overload
def LinearAttention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    past_state: TensorLike | None = None,
    decay: TensorLike | None = None,
    beta: TensorLike | None = None,
    *,
    chunk_size: int = 64,
    kv_num_heads: int,
    q_num_heads: int,
    scale: float = 0,
    update_rule: Literal["gated_delta", "linear", "gated", "delta"] = "gated_delta",
    v_num_heads: int = 0,
    outputs: int,
) -> tuple[Tensor, ...]: ...
def Log(x: TensorLike) -> Tensor:
    """The natural logarithm."""

def Log1p(x: TensorLike) -> Tensor:
    """log(1 + x), precise also near 0."""

def LogCumSumExp(x: TensorLike, *, axis: int = 0) -> Tensor:
    """The logarithm of the running sums of exponentials along an axis."""

def LogSoftmax(x: TensorLike, *, axis: int = -1) -> Tensor:
    """The logarithm of Softmax."""

def Loop(
    count: TensorLike | None = None,
    condition: TensorLike | None = None,
    initial: Sequence[TensorLike] | None = None,
    *,
    body: Graph,
    captures: Sequence[TensorLike] = (),
    outputs: int | None = None,
) -> tuple[Tensor, ...]:
    """Runs a body a number of times, or while a condition holds."""

def LpNormalization(x: TensorLike, *, axis: int = -1, p: int = 2) -> Tensor:
    """Divides by the p-norm along an axis."""

def LpPool(
    x: TensorLike,
    *,
    auto_pad: Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"] = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] | None = None,
    kernel_shape: Sequence[int],
    p: int = 2,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """The p-norm of each window."""

def MatMul(a: TensorLike, b: TensorLike) -> Tensor:
    """The matrix product, broadcast over leading axes."""

def MatMulInteger(
    a: TensorLike,
    b: TensorLike,
    a_zero_point: TensorLike | None = None,
    b_zero_point: TensorLike | None = None,
) -> Tensor:
    """MatMul of bytes less their zero points."""

def Max(xs: Sequence[TensorLike]) -> Tensor:
    """The largest of the inputs."""

@overload
def MaxPool(
    x: TensorLike,
    *,
    auto_pad: Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"] = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] | None = None,
    kernel_shape: Sequence[int],
    pads: Sequence[int] | None = None,
    storage_order: int = 0,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """The largest element of each window."""

@overload
def MaxPool(
    x: TensorLike,
    *,
    auto_pad: Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"] = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] | None = None,
    kernel_shape: Sequence[int],
    pads: Sequence[int] | None = None,
    storage_order: int = 0,
    strides: Sequence[int] | None = None,
    outputs: int,
) -> tuple[Tensor, ...]: ...
def MaxRoiPool(
    x: TensorLike, rois: TensorLike, *, pooled_shape: Sequence[int], spatial_scale: float = 1
) -> Tensor:
    """Pools the pixels of each region to a fixed size."""

def MaxUnpool(
    x: TensorLike,
    indices: TensorLike,
    output_shape: TensorLike | None = None,
    *,
    kernel_shape: Sequence[int],
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """Puts the results of MaxPool back in their places, among zeros."""

def Mean(xs: Sequence[TensorLike]) -> Tensor:
    """The mean of the inputs."""

def MeanVarianceNormalization(x: TensorLike, *, axes: Sequence[int] = (0, 2, 3)) -> Tensor:
    """Standardises along axes."""

def MelWeightMatrix(
    bins: TensorLike,
    dft_length: TensorLike,
    sample_rate: TensorLike,
    lower_hertz: TensorLike,
    upper_hertz: TensorLike,
    *,
    output_datatype: DTypeLike = 1,
) -> Tensor:
    """Triangular filters that map a spectrum to the mel scale."""

def Min(xs: Sequence[TensorLike]) -> Tensor:
    """The smallest of the inputs."""

def Mish(x: TensorLike) -> Tensor:
    """x * Tanh(Softplus(x))."""

def Mod(a: TensorLike, b: TensorLike, *, fmod: int = 0) -> Tensor:
    """The remainder, with the sign of b or, with fmod, of a."""

def Mul(a: TensorLike, b: TensorLike) -> Tensor:
    """a * b."""

def Multinomial(
    x: TensorLike, *, dtype: DTypeLike = 6, sample_size: int = 1, seed: float | None = None
) -> Tensor:
    """Draws classes by their log-probabilities."""

def Neg(x: TensorLike) -> Tensor:
    """The negative."""

def NegativeLogLikelihoodLoss(
    x: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Tensor:
    """Minus the log-probability of each target class."""

def NonMaxSuppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_boxes: TensorLike | None = None,
    iou_threshold: TensorLike | None = None,
    score_threshold: TensorLike | None = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    """Picks the best boxes that do not overlap a better one too much."""

def NonZero(x: TensorLike) -> Tensor:
    """The indices of the elements that are not zero."""

def Not(x: TensorLike) -> Tensor:
    """The opposite."""

def OneHot(indices: TensorLike, depth: TensorLike, values: TensorLike, *, axis: int = -1) -> Tensor:
    """values[1] at each index along a new axis, and values[0] elsewhere."""

def Optional(x: TensorLike | None = None, *, type: str | None = None) -> Tensor:
    """An optional that holds x or, without it, nothing of a type."""

def OptionalGetElement(x: TensorLike) -> Tensor:
    """The value that an optional holds."""

def OptionalHasElement(x: TensorLike | None = None) -> Tensor:
    """Whether there is a value."""

def Or(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether either is true."""

def PRelu(x: TensorLike, slope: TensorLike) -> Tensor:
    """Scales negative x by a slope."""

def Pack(
    x: TensorLike,
    *,
    axis: int = -1,
    bits: int | None = None,
    group_size: int | None = None,
    output_type: int = 2,
    radix: int | None = None,
) -> Tensor:
    """Packs small codes tightly into words along an axis."""

def Pad(
    x: TensorLike,
    pads: TensorLike,
    constant_value: TensorLike | None = None,
    axes: TensorLike | None = None,
    *,
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
) -> Tensor:
    """Adds or removes elements at the ends of axes."""

def Pow(a: TensorLike, b: TensorLike) -> Tensor:
    """a to the power of b."""

def QLinearConv(
    x: TensorLike,
    x_scale: TensorLike,
    x_zero_point: TensorLike,
    w: TensorLike,
    w_scale: TensorLike,
    w_zero_point: TensorLike,
    y_scale: TensorLike,
    y_zero_point: TensorLike,
    b: TensorLike | None = None,
    *,
    auto_pad: Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"] = "NOTSET",
    dilations: Sequence[int] | None = None,
    group: int = 1,
    kernel_shape: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
) -> Tensor:
    """Conv of quantised tensors."""

def QLinearMatMul(
    a: TensorLike,
    a_scale: TensorLike,
    a_zero_point: TensorLike,
    b: TensorLike,
    b_scale: TensorLike,
    b_zero_point: TensorLike,
    y_scale: TensorLike,
    y_zero_point: TensorLike,
) -> Tensor:
    """MatMul of quantised tensors."""

def QuantizeLinear(
    x: TensorLike,
    scale: TensorLike,
    zero_point: TensorLike | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DTypeLike = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    """x / scale + zero_point, rounded and saturated."""

def RMSNormalization(
    x: TensorLike,
    scale: TensorLike,
    *,
    axis: int = -1,
    epsilon: float = 1e-05,
    stash_type: DTypeLike = 1,
) -> Tensor:
    """Divides by the root mean square over the axes from `axis` on, then scales."""

@overload
def RNN(
    x: TensorLike,
    w: TensorLike,
    r: TensorLike,
    b: TensorLike | None = None,
    lengths: TensorLike | None = None,
    initial_h: TensorLike | None = None,
    *,
    activation_alpha: Sequence[float] | None = None,
    activation_beta: Sequence[float] | None = None,
    activations: Sequence[str] = ("Tanh", "Tanh"),
    clip: float | None = None,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> Tensor:
    """A simple recurrent layer."""

@overload
def RNN(
    x: TensorLike,
    w: TensorLike,
    r: TensorLike,
    b: TensorLike | None = None,
    lengths: TensorLike | None = None,
    initial_h: TensorLike | None = None,
    *,
    activation_alpha: Sequence[float] | None = None,
    activation_beta: Sequence[float] | None = None,
    activations: Sequence[str] = ("Tanh", "Tanh"),
    clip: float | None = None,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
    outputs: int,
) -> tuple[Tensor, ...]: ...
def RandomNormal(
    *,
    dtype: DTypeLike = 1,
    mean: float = 0,
    scale: float = 1,
    seed: float | None = None,
    shape: Sequence[int],
) -> Tensor:
    """Normal random numbers."""

def RandomNormalLike(
    x: TensorLike,
    *,
    dtype: DTypeLike | None = None,
    mean: float = 0,
    scale: float = 1,
    seed: float | None = None,
) -> Tensor:
    """Normal random numbers in the shape of x."""

def RandomUniform(
    *,
    dtype: DTypeLike = 1,
    high: float = 1,
    low: float = 0,
    seed: float | None = None,
    shape: Sequence[int],
) -> Tensor:
    """Uniform random numbers."""

def RandomUniformLike(
    x: TensorLike,
    *,
    dtype: DTypeLike | None = None,
    high: float = 1,
    low: float = 0,
    seed: float | None = None,
) -> Tensor:
    """Uniform random numbers in the shape of x."""

def Range(start: TensorLike, limit: TensorLike, delta: TensorLike) -> Tensor:
    """start, start + delta, ... short of limit."""

def Reciprocal(x: TensorLike) -> Tensor:
    """1 / x."""

def ReduceL1(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The sum of magnitudes along axes."""

def ReduceL2(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The Euclidean length along axes."""

def ReduceLogSum(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The logarithm of the sum along axes."""

def ReduceLogSumExp(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The logarithm of the sum of exponentials along axes."""

def ReduceMax(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The largest element along axes."""

def ReduceMean(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The mean along axes."""

def ReduceMin(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The smallest element along axes."""

def ReduceProd(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The product along axes."""

def ReduceSum(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The sum along axes."""

def ReduceSumSquare(
    x: TensorLike,
    axes: TensorLike | None = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    """The sum of squares along axes."""

def RegexFullMatch(x: TensorLike, *, pattern: str | None = None) -> Tensor:
    """Whether each whole string matches a pattern."""

def Relu(x: TensorLike) -> Tensor:
    """max(x, 0)."""

def Reshape(x: TensorLike, shape: TensorLike, *, allowzero: int = 0) -> Tensor:
    """The same elements in another shape."""

def Resize(
    x: TensorLike,
    roi: TensorLike | None = None,
    scales: TensorLike | None = None,
    sizes: TensorLike | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    coordinate_transformation_mode: Literal[
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_crop_and_resize",
    ] = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    nearest_mode: Literal[
        "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
    ] = "round_prefer_floor",
) -> Tensor:
    """Resamples to another size."""

def ReverseSequence(
    x: TensorLike, lengths: TensorLike, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    """Reverses the first steps of each batch item."""

def RoiAlign(
    x: TensorLike,
    rois: TensorLike,
    batch_indices: TensorLike,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel",
    mode: Literal["avg", "max"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1,
) -> Tensor:
    """Pools interpolated samples of each region to a fixed size."""

def RotaryEmbedding(
    x: TensorLike,
    cos: TensorLike,
    sin: TensorLike,
    positions: TensorLike | None = None,
    *,
    interleaved: int = 0,
    num_heads: int | None = None,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    """Rotates pairs of each head's elements by angles that depend on position."""

def Round(x: TensorLike) -> Tensor:
    """Rounds to the nearest whole number, ties to even."""

def STFT(
    x: TensorLike,
    frame_step: TensorLike,
    window: TensorLike | None = None,
    frame_length: TensorLike | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    """The Fourier transform of each frame of a signal."""

def Scan(
    xs: Sequence[TensorLike],
    *,
    body: Graph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] | None = None,
    scan_input_directions: Sequence[int] | None = None,
    scan_output_axes: Sequence[int] | None = None,
    scan_output_directions: Sequence[int] | None = None,
    captures: Sequence[TensorLike] = (),
    outputs: int | None = None,
) -> tuple[Tensor, ...]:
    """Runs a body for each slice of its last inputs, carrying state."""

def ScatterElements(
    x: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    *,
    axis: int = 0,
    reduction: Literal["none", "add", "mul", "max", "min"] = "none",
) -> Tensor:
    """Replaces or combines one element for each index along an axis."""

def ScatterND(
    x: TensorLike,
    indices: TensorLike,
    updates: TensorLike,
    *,
    reduction: Literal["none", "add", "mul", "max", "min"] = "none",
) -> Tensor:
    """Replaces or combines slices at tuples of indices."""

def Selu(x: TensorLike, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Tensor:
    """Elu, times gamma."""

def SequenceAt(items: TensorLike, position: TensorLike) -> Tensor:
    """The tensor at a position."""

def SequenceConstruct(xs: Sequence[TensorLike]) -> Tensor:
    """A sequence of the inputs."""

def SequenceEmpty(*, dtype: DTypeLike | None = None) -> Tensor:
    """A sequence with no tensors."""

def SequenceErase(items: TensorLike, position: TensorLike | None = None) -> Tensor:
    """Removes a tensor, by default the last."""

def SequenceInsert(items: TensorLike, x: TensorLike, position: TensorLike | None = None) -> Tensor:
    """Inserts a tensor, by default at the end."""

def SequenceLength(items: TensorLike) -> Tensor:
    """The number of tensors."""

def SequenceMap(
    items: TensorLike,
    more: Sequence[TensorLike] | None = None,
    *,
    body: Graph,
    captures: Sequence[TensorLike] = (),
    outputs: int | None = None,
) -> tuple[Tensor, ...]:
    """Runs a body for each tensor of a sequence."""

def Shape(x: TensorLike, *, end: int | None = None, start: int = 0) -> Tensor:
    """The dimensions."""

def Shrink(x: TensorLike, *, bias: float = 0, lambd: float = 0.5) -> Tensor:
    """Moves x towards 0 by bias, and gives 0 within lambd of 0."""

def Sigmoid(x: TensorLike) -> Tensor:
    """1 / (1 + exp(-x))."""

def Sign(x: TensorLike) -> Tensor:
    """-1, 0 or 1, by the sign."""

def Sin(x: TensorLike) -> Tensor:
    """The sine."""

def Sinh(x: TensorLike) -> Tensor:
    """The hyperbolic sine."""

def Size(x: TensorLike) -> Tensor:
    """The number of elements."""

def Slice(
    x: TensorLike,
    starts: TensorLike,
    ends: TensorLike,
    axes: TensorLike | None = None,
    steps: TensorLike | None = None,
) -> Tensor:
    """Takes a range of indices on some axes."""

def Softmax(x: TensorLike, *, axis: int = -1) -> Tensor:
    """Exponentials that add up to 1 along an axis."""

@overload
def SoftmaxCrossEntropyLoss(
    x: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Literal["mean", "sum", "none"] = "mean",
) -> Tensor:
    """LogSoftmax over the classes, then NegativeLogLikelihoodLoss."""

@overload
def SoftmaxCrossEntropyLoss(
    x: TensorLike,
    target: TensorLike,
    weight: TensorLike | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Literal["mean", "sum", "none"] = "mean",
    outputs: int,
) -> tuple[Tensor, ...]: ...
def Softplus(x: TensorLike) -> Tensor:
    """log(1 + exp(x))."""

def Softsign(x: TensorLike) -> Tensor:
    """x / (1 + abs(x))."""

def SpaceToDepth(x: TensorLike, *, blocksize: int) -> Tensor:
    """Gathers blocks of pixels into channels."""

def Split(
    x: TensorLike,
    split: TensorLike | None = None,
    *,
    axis: int = 0,
    num_outputs: int | None = None,
    outputs: int | None = None,
) -> tuple[Tensor, ...]:
    """Cuts into parts along an axis."""

def SplitToSequence(
    x: TensorLike, split: TensorLike | None = None, *, axis: int = 0, keepdims: int = 1
) -> Tensor:
    """Cuts into a sequence of parts along an axis."""

def Sqrt(x: TensorLike) -> Tensor:
    """The square root."""

def Squeeze(x: TensorLike, axes: TensorLike | None = None) -> Tensor:
    """Removes axes of size 1."""

def StringConcat(a: TensorLike, b: TensorLike) -> Tensor:
    """a followed by b."""

def StringNormalizer(
    x: TensorLike,
    *,
    case_change_action: Literal["NONE", "LOWER", "UPPER"] = "NONE",
    is_case_sensitive: int = 0,
    locale: str | None = None,
    stopwords: Sequence[str] | None = None,
) -> Tensor:
    """Removes stop words and changes case."""

def StringSplit(
    x: TensorLike, *, delimiter: str | None = None, maxsplit: int | None = None
) -> tuple[Tensor, Tensor]:
    """Cuts each string at a delimiter."""

def Sub(a: TensorLike, b: TensorLike) -> Tensor:
    """a - b."""

def Sum(xs: Sequence[TensorLike]) -> Tensor:
    """The sum of the inputs."""

def SwiGLU(a: TensorLike, b: TensorLike, *, alpha: float = 1) -> Tensor:
    """Swish(a) * b."""

def Swish(x: TensorLike, *, alpha: float = 1) -> Tensor:
    """x * Sigmoid(alpha * x)."""

def Tan(x: TensorLike) -> Tensor:
    """The tangent."""

def Tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent."""

def TensorScatter(
    cache: TensorLike,
    update: TensorLike,
    write_indices: TensorLike | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Tensor:
    """Writes new steps into a cache, at an offset for each batch item."""

def TfIdfVectorizer(
    x: TensorLike,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: Literal["TF", "IDF", "TFIDF"],
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int] | None = None,
    pool_strings: Sequence[str] | None = None,
    weights: Sequence[float] | None = None,
) -> Tensor:
    """Counts or weighs the n-grams of a pool in each row."""

def ThresholdedRelu(x: TensorLike, *, alpha: float = 1) -> Tensor:
    """x where it exceeds alpha, and 0 elsewhere."""

def Tile(x: TensorLike, repeats: TensorLike) -> Tensor:
    """Repeats along each axis."""

def TopK(
    x: TensorLike, k: TensorLike, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, Tensor]:
    """The k largest or smallest elements along an axis."""

def Transpose(x: TensorLike, *, perm: Sequence[int] | None = None) -> Tensor:
    """Reorders the axes."""

def Trilu(x: TensorLike, k: TensorLike | None = None, *, upper: int = 1) -> Tensor:
    """Keeps the upper or lower triangle of matrices."""

@overload
def Unique(x: TensorLike, *, axis: int | None = None, sorted: int = 1) -> Tensor:
    """The distinct elements or slices."""

@overload
def Unique(
    x: TensorLike, *, axis: int | None = None, sorted: int = 1, outputs: int
) -> tuple[Tensor, ...]: ...
def Unpack(
    x: TensorLike,
    count: TensorLike,
    *,
    axis: int = -1,
    bits: int | None = None,
    group_size: int | None = None,
    radix: int | None = None,
) -> Tensor:
    """Takes the codes out of words that Pack made."""

def Unsqueeze(x: TensorLike, axes: TensorLike) -> Tensor:
    """Inserts axes of size 1."""

def Where(condition: TensorLike, a: TensorLike, b: TensorLike) -> Tensor:
    """a where the condition holds, and b elsewhere."""

def Xor(a: TensorLike, b: TensorLike) -> Tensor:
    """Whether exactly one is true."""

def StatelessRandomBits(state: TensorLike, shape: TensorLike) -> Tensor:
    """The words of Philox4x32-10 for a key and a counter."""

def StatelessRandomNormal(state: TensorLike, shape: TensorLike, *, dtype: DTypeLike = 1) -> Tensor:
    """Standard normal numbers that follow from a state."""

def StatelessRandomSplit(state: TensorLike) -> tuple[Tensor, Tensor]:
    """The state to carry on with, and an unrelated one to draw from."""

def StatelessRandomUniform(state: TensorLike, shape: TensorLike, *, dtype: DTypeLike = 1) -> Tensor:
    """Numbers in [0, 1) that follow from a state."""
