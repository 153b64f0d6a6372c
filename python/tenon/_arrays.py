"""Turns Python's values and other libraries' arrays into tensors, and back."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from tenon import _core, _dlpack
from tenon._core import Tensor
from tenon._dtypes import PACKED_BITS, DType, DTypeLike
from tenon._errors import InvalidError, TracedValueError
from tenon._type_spec import KINDS, TypeSpec

if TYPE_CHECKING:
    import numpy.typing as npt


class SupportsDLPack(Protocol):
    """An array of any library."""

    def __dlpack__(self) -> Any: ...


TensorLike: TypeAlias = "Tensor | SupportsDLPack | np.generic | complex | str | Sequence[Any]"

_TENSOR, _SEQUENCE, _OPTIONAL = range(3)
_PLAIN = frozenset((bool, int, float, complex, str))
_NATURAL_DTYPES = {"f": DType.F32, "c": DType.C64, "i": DType.I64, "u": DType.U64, "b": DType.BOOL}


def is_array(value: object) -> bool:
    """Whether it is a tensor, or an array of NumPy's or another library."""
    return isinstance(value, (Tensor, np.ndarray)) or hasattr(type(value), "__dlpack__")


def asarray(value: TensorLike, /, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor of an array, a number, text, or nested lists of those.

    An array that is dense and in host memory is shared, not copied. Python's integers become i64
    and its floats f32. With a `dtype` the elements are converted, as by NumPy or the op Cast.
    """
    wanted = None if dtype is None else DType.of(dtype)
    if isinstance(value, Tensor):
        tensor = value
    elif isinstance(value, np.ndarray | np.generic):
        return _from_numpy(np.asarray(value, None if wanted is None else wanted.numpy()))
    elif is_array(value):
        tensor = from_dlpack(value)
    elif wanted is not None and is_literal(value):
        return _from_numpy(np.array(value, wanted.numpy()))
    else:
        tensor = literal(value)
    if wanted is None or wanted == tensor._dtype():
        return tensor
    return _apply("Cast", [tensor], to=wanted)


def from_dlpack(array: Any, /, *, copy: bool | None = None) -> Tensor:
    """A tensor that shares the memory of a dense array on the CPU. Any other layout is copied.

    With `copy=True` it never shares, and the array may be on any device of its library. With
    `copy=False` it never copies, and raises BufferError instead.
    """
    if not is_array(array):
        raise TypeError(f"{type(array).__name__} has no __dlpack__")
    if copy is None and isinstance(array, Tensor | np.ndarray):
        return asarray(array)
    return _dlpack.take(array, None if copy is None else bool(copy))


def from_onnx(data: bytes, /, *, kind: str = "tensor", dtype: DTypeLike | None = None) -> Tensor:
    """From the bytes of a TensorProto or, as `kind` says, a SequenceProto or OptionalProto.

    One that holds no tensor states no dtype, so it needs `dtype`. Any other must agree with that.
    """
    if kind not in KINDS[:3]:
        raise InvalidError(f"the kind must be one of {', '.join(KINDS[:3])}, not {kind!r}")
    value = _core.from_onnx(data, KINDS.index(kind))
    if value._dtype() == 0:
        if dtype is None:
            raise InvalidError(f"an empty {kind} needs a dtype")
        items = [_core.container(_SEQUENCE, DType.of(dtype), [])] if value._count() else []
        return _core.container(value._kind(), DType.of(dtype), items)
    if dtype is not None and DType.of(dtype) != value.dtype:
        raise InvalidError(f"the {kind} holds {value.dtype}, not {DType.of(dtype)}")
    return value


def sequence(items: Sequence[TensorLike], /, dtype: DTypeLike | None = None) -> Tensor:
    """A sequence of tensors of one dtype, which must be given if there are none."""
    tensors = [asarray(item, dtype) for item in items]
    if not tensors and dtype is None:
        raise InvalidError("an empty sequence needs a dtype")
    element = tensors[0].dtype if dtype is None else DType.of(dtype)
    if not _core.is_tracing() and not any(tensor.is_traced for tensor in tensors):
        return _core.container(_SEQUENCE, element, tensors)
    if tensors:
        return _apply("SequenceConstruct", tensors)
    return _apply("SequenceEmpty", [], dtype=element)


def optional(item: TensorLike | None, /, dtype: DTypeLike | None = None) -> Tensor:
    """An optional that holds a tensor or a sequence or, given None and a dtype, nothing."""
    if item is None:
        if dtype is None:
            raise InvalidError("an empty optional needs a dtype")
        return _core.container(_OPTIONAL, DType.of(dtype), [])
    tensor = asarray(item, dtype)
    if _core.is_tracing() or tensor.is_traced:
        return _apply("Optional", [tensor])
    return _core.container(_OPTIONAL, tensor.dtype, [tensor])


def literal(value: Any, dtype: DType | None = None) -> Tensor:
    """A tensor of numbers or text that have no dtype of their own, and must fit `dtype`.

    Lists may hold arrays too, which then decide the dtype.
    """
    if isinstance(value, list | tuple) and (first := _first_array(value)) is not None:
        return _stack(value, asarray(first).dtype)
    array = np.array(value)
    natural = natural_dtype(array)
    if dtype is None:
        dtype = natural
    elif array.size > 0 and not fits(natural, dtype):
        raise InvalidError(
            f"{value!r:.40} is not of the dtype {dtype} that its place demands; convert the other "
            f'operand, as with x.astype("{natural}")'
        )
    if dtype._is_integer and array.size > 0:
        low, high = _range_of(dtype)
        numbers = array.ravel().tolist()
        if not low <= min(numbers) <= max(numbers) <= high:
            raise InvalidError(f"{value!r:.40} is outside the range of {dtype}")
    # NumPy's own strings would lose any NULs at their ends.
    return _from_numpy(np.array(value if dtype == DType.STRING else array, dtype.numpy()))


def natural_dtype(value: Any) -> DType:
    """The dtype of a literal whose place demands none."""
    array = np.asarray(value)
    if array.dtype.kind in "SUT":
        return DType.STRING
    if array.dtype.kind == "O":
        raise TypeError(f"a tensor cannot be made of {value!r:.60}")
    return _NATURAL_DTYPES.get(array.dtype.kind) or DType.of(array.dtype)


@functools.cache
def fits(natural: DType, dtype: DType) -> bool:
    """Whether a literal may take the dtype without becoming another kind of thing."""

    def rank(of: DType) -> int:
        return 0 if of == DType.BOOL else 1 if of._is_integer else 2 if of._is_float else 3

    return (natural == DType.STRING) == (dtype == DType.STRING) and rank(natural) <= rank(dtype)


def is_literal(value: object) -> bool:
    """Whether it is made of numbers or text alone, and so takes its dtype from its place."""
    return _first_array(value) is None


def to_input(value: Any, declared: str | TypeSpec, name: str) -> Tensor:
    """The value for an input. Arrays keep their dtype, and whoever binds them checks it."""
    spec = TypeSpec(declared)
    if isinstance(value, Tensor) and (spec.kind != "optional" or value._kind() == _OPTIONAL):
        return value
    if spec.kind == "optional":
        element = spec.fields[""]
        return (
            optional(None, spec.dtype)
            if value is None
            else optional(to_input(value, element, name))
        )
    if spec.kind == "sequence" and isinstance(value, list | tuple):
        items = [to_input(item, spec.fields[""], name) for item in value]
        return sequence(items, None if items else spec.dtype)
    try:
        return asarray(value) if is_array(value) else literal(value, spec.dtype)
    except (TypeError, InvalidError) as error:
        raise InvalidError(f'input "{name}" must be {spec}, and is {value!r:.60}') from error


def require_data(tensor: Tensor, use: str, advice: str) -> None:
    """Refuses a traced tensor."""
    if tensor.is_traced:
        raise TracedValueError(
            f"this {tensor.type} is traced, so it has no data for {use} until its graph runs. "
            + advice
        )


def convert_to_numpy(tensor: Tensor) -> Any:
    """What Tensor.numpy gives, for all but plain tensors in host memory."""
    require_data(tensor, "NumPy", "Use tenon.ops on it, or return it from the function.")
    if tensor._device():
        return tensor.to_host().numpy()
    if tensor._kind() != _TENSOR:
        items = [tensor._item(index).numpy() for index in range(tensor._count())]
        return items if tensor._kind() == _SEQUENCE else next(iter(items), None)
    dtype = tensor.dtype
    flat: npt.NDArray[Any]
    if dtype == DType.STRING:
        flat = np.array(
            [text.decode(errors="surrogateescape") for text in tensor._strings()], object
        )
    elif bits := PACKED_BITS.get(dtype):
        flat = _regroup(tensor._bytes().numpy(), 8, bits)[: tensor._count()].view(dtype.numpy())
    else:
        flat = tensor._bytes().numpy().view(dtype.numpy())
    flat.flags.writeable = False
    return flat.reshape(tensor._dims())


def _regroup(fields: npt.NDArray[np.uint8], old: int, new: int) -> npt.NDArray[np.uint8]:
    """Reads fields of `old` bits as one stream, lowest bit first, and cuts it into `new` bits."""
    width = math.lcm(old, new)
    word = np.uint8 if width == 8 else np.uint32
    shifts = np.arange(0, width, old, dtype=word)
    groups = np.pad(fields & np.uint8((1 << old) - 1), (0, -fields.size % shifts.size))
    words = (groups.reshape(-1, shifts.size) << shifts).sum(axis=1, dtype=word, keepdims=True)
    cut = (words >> np.arange(0, width, new, dtype=word)) & word((1 << new) - 1)
    regrouped: npt.NDArray[np.uint8] = cut.astype(np.uint8, copy=False).reshape(-1)
    return regrouped


def writable_view(array: Any) -> Tensor:
    """A tensor through which a run may write to the array."""
    refusal = "an output can be bound only to a dense, writable and aligned array of numbers"
    if isinstance(array, np.ndarray):
        dtype, flags = DType.of(array.dtype), array.flags
        plain = dtype != DType.STRING and dtype not in PACKED_BITS and array.dtype.isnative
        if plain and flags.writeable and flags.c_contiguous and _is_aligned(array):
            return _core.reinterpret(
                np.asarray(array).reshape(-1).view(np.uint8), dtype, array.shape
            )
    elif is_array(array) and not isinstance(array, Tensor):
        try:
            return _dlpack.take_to_write(array)
        except BufferError as error:
            raise InvalidError(f"{refusal}: {error}") from error
    raise InvalidError(refusal)


def _is_aligned(array: npt.NDArray[Any]) -> bool:
    """As tn_tensor_wrap asks, which for c64 is more than NumPy does."""
    return array.size == 0 or array.ctypes.data % min(array.itemsize, 8) == 0


def _first_array(value: object) -> Any:
    """Of those in nested lists. None if there is none."""
    if not isinstance(value, list | tuple):
        return value if type(value) not in _PLAIN and is_array(value) else None
    if _PLAIN.issuperset(map(type, value)):
        return None
    return next((found for found in map(_first_array, value) if found is not None), None)


@functools.cache
def _range_of(dtype: DType) -> tuple[int, int]:
    span = 1 << int(dtype.name[1:])
    return (0, span - 1) if dtype.name[0] == "U" else (-span // 2, span // 2 - 1)


def _apply(op: str, inputs: list[Tensor], **attributes: int) -> Tensor:
    listed = [(name, "int", int(value)) for name, value in attributes.items()]
    return _core.call(op, list(inputs), listed, 1, [], 0)[0]


def _stack(items: Sequence[Any], dtype: DType) -> Tensor:
    parts = [asarray(item) if is_array(item) else literal(item, dtype) for item in items]
    first_axis = literal([0])
    return _apply("Concat", [_apply("Unsqueeze", [part, first_axis]) for part in parts], axis=0)


def _encoded(text: object) -> bytes:
    if isinstance(text, str):
        return text.encode(errors="surrogateescape")
    if isinstance(text, bytes):
        return bytes(text)
    raise TypeError(f"an array of objects must hold only text, not {text!r:.60}")


def _from_numpy(array: npt.NDArray[Any]) -> Tensor:
    view = _core.view_of_array(array)
    if view is not None:
        return view
    dtype = DType.of(array.dtype)
    if dtype == DType.STRING:
        return _core.from_strings([_encoded(text) for text in array.flat], array.shape)
    dense = np.require(array, dtype.numpy(), "C")
    data = (dense if _is_aligned(dense) else dense.copy()).reshape(-1).view(np.uint8)
    if dtype == DType.BOOL:
        data = np.minimum(data, 1)
    if bits := PACKED_BITS.get(dtype):
        data = _regroup(data, bits, 8)[: (data.size * bits + 7) // 8]
    return _core.reinterpret(data, dtype, array.shape)
