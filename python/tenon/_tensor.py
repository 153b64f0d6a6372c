"""The members of Tensor that are written in Python. _core.pyi lists them with the others."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenon import _dlpack, _operators, _pickles, ops
from tenon._arrays import TensorLike, asarray, from_onnx, is_array, optional, require_data, sequence
from tenon._core import Tensor
from tenon._dtypes import DType, DTypeLike
from tenon._errors import InvalidError
from tenon._indexing import subscript
from tenon._operators import Binary, by_op, logical_or_bitwise
from tenon._type_spec import Shape, TypeSpec


def _type(self: Tensor) -> TypeSpec:
    """The type. That of a traced tensor may have dimensions that are named or unknown."""
    return TypeSpec(self._type())


def _dtype(self: Tensor) -> DType:
    """The type of the elements."""
    return DType(self._dtype())


def _shape(self: Tensor) -> Shape:
    """The sizes. A traced tensor has a name or None for one that only ops.Shape can tell."""
    if not self.is_traced and self._kind() == 0:
        return tuple(self._dims())
    shape = self.type.shape
    if shape is None:
        raise InvalidError(f"a {self.type} has no known rank")
    return shape


def _ndim(self: Tensor) -> int:
    """The rank."""
    return len(self.shape)


def _device(self: Tensor) -> str | None:
    """The device whose own memory holds the data. None for host memory, and if it is traced."""
    return None if self.is_traced else self._device() or None


def _transposed(self: Tensor) -> Tensor:
    """The same with the axes in reverse order."""
    return ops.Transpose(self)


def _astype(self: Tensor, dtype: DTypeLike) -> Tensor:
    """The elements converted, as by the op Cast."""
    return asarray(self, dtype)


def _reshape(self: Tensor, *shape: TensorLike) -> Tensor:
    """The same elements in another shape, where one size may be -1."""
    whole = len(shape) == 1 and (isinstance(shape[0], list | tuple) or _is_vector(shape[0]))
    return ops.Reshape(self, shape[0] if whole else shape, allowzero=1)


def _is_vector(value: TensorLike) -> bool:
    return is_array(value) and asarray(value).ndim == 1


def _item(self: Tensor) -> Any:
    """The only element, as a Python value."""
    require_data(self, "a Python number", "Use tenon.ops on it, or return it from the function.")
    return np.asarray(self).item()


def _tolist(self: Tensor) -> Any:
    """The elements, as nested lists."""
    return np.asarray(self).tolist()


def _bool(self: Tensor) -> bool:
    require_data(
        self,
        "Python's `if`, `while`, `and`, `or` or `not`",
        "Write tenon.cond(condition, if_true, if_false) for a branch, "
        "tenon.while_loop(condition, body, initial) for a loop, "
        "tenon.ops.Where(condition, a, b) to choose elements, and &, | and ~ for logic.",
    )
    return bool(np.asarray(self))


def _index(self: Tensor) -> int:
    require_data(
        self,
        "range() or a Python index",
        "Write tenon.while_loop(condition, body, initial) for a loop, and index a tensor.",
    )
    if not self.dtype._is_integer or self.ndim > 0:
        raise TypeError(f"an index must be an integer of rank 0, not {self.type}")
    return int(self.item())


def _len(self: Tensor) -> int:
    if self._kind() != 0 and not self.is_traced:
        return self._count()
    shape = self.type.shape
    if shape == ():
        raise TypeError("a tensor of rank 0 has no length")
    if shape is None or not isinstance(shape[0], int):
        require_data(
            self,
            "len() or `for`",
            "Write tenon.ops.Shape(x)[0] for the length, and tenon.while_loop for a loop.",
        )
    return operator.index(self.shape[0])


def _iter(self: Tensor) -> Iterator[Tensor]:
    stored = self._kind() != 0 and not self.is_traced
    return map(self._item if stored else self.__getitem__, range(len(self)))


def _contains(self: Tensor, value: TensorLike) -> bool:
    return bool(np.asarray(ops.Equal(self, value)).any())


def _array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    if self._kind() != 0:
        raise TypeError(f"a {self.type} is not one array; its numpy() gives the items")
    if copy is False and self.device:
        raise ValueError(f"the tensor is on {self.device}, so it must be copied")
    return np.array(self.numpy(), dtype, copy=copy)


def _to_dlpack(
    self: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    require_data(self, "another library", "Use tenon.ops on it, or return it from the function.")
    return _dlpack.give(self, stream, max_version, dl_device, copy)


def _reduce(self: Tensor) -> tuple[Any, ...]:
    require_data(self, "a pickle", "Return it from the function.")
    kind = self._kind()
    contents = self.to_onnx() if kind == 0 else list(self)
    return Tensor._restore, (_pickles.VERSION, kind, int(self.dtype), contents)


def _restore(version: int, kind: int, dtype: int, contents: Any) -> Tensor:
    _pickles.check_version(version)
    if kind == 0:
        return from_onnx(contents)
    return sequence(contents, dtype) if kind == 1 else optional(next(iter(contents), None), dtype)


def _repr(self: Tensor) -> str:
    if self.is_traced:
        return f"<traced {self.type}>"
    prefix = f"<{self.type}{f' on {self.device}' if self.device else ''} "
    if self._kind() != 0:
        return f"{prefix}{list(self)}>"
    return f"{prefix}{np.array2string(self.numpy(), separator=', ', prefix=prefix)}>"


def _format(self: Tensor, specification: str) -> str:
    return format(self.item(), specification) if specification else repr(self)


def _method(apply: Binary, reflected: bool = False) -> Callable[[Tensor, Any], Any]:
    def method(self: Tensor, other: Any) -> Any:
        operands = (int, float, complex, str, list, tuple, np.generic)
        if not is_array(other) and not isinstance(other, operands):
            return NotImplemented
        return apply(other, self) if reflected else apply(self, other)

    return method


_ARITHMETIC: dict[str, Binary] = {
    "add": by_op("Add"),
    "sub": by_op("Sub"),
    "mul": by_op("Mul"),
    "matmul": by_op("MatMul"),
    "truediv": _operators.divide,
    "floordiv": _operators.floor_divide,
    "mod": _operators.modulo,
    "pow": _operators.power,
    "and": logical_or_bitwise("And"),
    "or": logical_or_bitwise("Or"),
    "xor": logical_or_bitwise("Xor"),
    "lshift": by_op("BitShift", direction="LEFT"),
    "rshift": by_op("BitShift", direction="RIGHT"),
}
_COMPARISONS: dict[str, Binary] = {
    "eq": by_op("Equal"),
    "ne": _operators.not_equal,
    "lt": by_op("Less"),
    "le": by_op("LessOrEqual"),
    "gt": by_op("Greater"),
    "ge": by_op("GreaterOrEqual"),
}


def add_members() -> None:
    """Gives them to the class."""
    _restore.__module__, _restore.__qualname__ = "tenon", "Tensor._restore"
    members = {
        "type": property(_type),
        "dtype": property(_dtype),
        "shape": property(_shape),
        "ndim": property(_ndim),
        "device": property(_device),
        "T": property(_transposed),
        "astype": _astype,
        "reshape": _reshape,
        "item": _item,
        "tolist": _tolist,
        "_restore": staticmethod(_restore),
        "__getitem__": subscript,
        "__bool__": _bool,
        "__index__": _index,
        "__int__": lambda self: int(self.item()),
        "__float__": lambda self: float(self.item()),
        "__len__": _len,
        "__iter__": _iter,
        "__contains__": _contains,
        "__array__": _array,
        # Makes `array + tensor` a tensor.
        "__array_priority__": 100,
        "__dlpack__": _to_dlpack,
        "__dlpack_device__": lambda self: _dlpack.CPU,
        "__reduce__": _reduce,
        "__repr__": _repr,
        "__format__": _format,
        "__neg__": lambda self: ops.Neg(self),
        "__pos__": lambda self: self,
        "__abs__": lambda self: ops.Abs(self),
        "__invert__": _operators.invert,
        **{f"__{name}__": _method(apply) for name, apply in (_ARITHMETIC | _COMPARISONS).items()},
        **{f"__r{name}__": _method(apply, reflected=True) for name, apply in _ARITHMETIC.items()},
    }
    for name, member in members.items():
        setattr(Tensor, name, member)
