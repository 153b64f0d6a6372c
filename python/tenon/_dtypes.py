"""Element types, and NumPy's forms of them."""

from __future__ import annotations

import enum
import importlib
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tenon._errors import InvalidError

if TYPE_CHECKING:
    import numpy.typing as npt

DTypeLike: TypeAlias = "DType | int | npt.DTypeLike"


class DType(enum.IntEnum):
    """An element type, with ONNX's number. Functions also take "f32", or NumPy's dtype."""

    F32 = 1
    U8 = 2
    I8 = 3
    U16 = 4
    I16 = 5
    I32 = 6
    I64 = 7
    STRING = 8
    BOOL = 9
    F16 = 10
    F64 = 11
    U32 = 12
    U64 = 13
    C64 = 14
    C128 = 15
    BF16 = 16
    F8E4M3FN = 17
    F8E4M3FNUZ = 18
    F8E5M2 = 19
    F8E5M2FNUZ = 20
    U4 = 21
    I4 = 22
    F4E2M1 = 23
    F8E8M0 = 24
    U2 = 25
    I2 = 26
    F6E2M3 = 27
    F6E3M2 = 28

    def __str__(self) -> str:
        return self.name.lower()

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)

    def __repr__(self) -> str:
        return f"DType.{self.name}"

    @classmethod
    def of(cls, dtype: DTypeLike, /) -> DType:
        """From a number, a name or NumPy's dtype. Tenon's names come first: "i8" has 8 bits."""
        if isinstance(dtype, str) and dtype.upper() in cls.__members__:
            return cls[dtype.upper()]
        try:
            if isinstance(dtype, int):
                return cls(dtype)
            given = np.dtype(dtype)
            return cls.STRING if given.kind in "OSUT" else _BY_NUMPY_NAME[given.name]
        except (KeyError, TypeError, ValueError):
            raise InvalidError(f"Tenon has no dtype {dtype!r}") from None

    def numpy(self) -> np.dtype[Any]:
        """NumPy's dtype: `object` for strings, and one of ml_dtypes where NumPy has none."""
        if self in _NUMPY_NAMES:
            return np.dtype(_NUMPY_NAMES[self])
        made: np.dtype[Any] = np.dtype(
            getattr(importlib.import_module("ml_dtypes"), _ML_DTYPES_NAMES[self])
        )
        return made

    @property
    def _is_float(self) -> bool:
        """Whether it is a real floating-point type."""
        return self._name_.startswith(("F", "BF"))

    @property
    def _is_integer(self) -> bool:
        """Whether it is an integer type, which bool is not."""
        return self._name_.startswith(("I", "U"))


_NUMPY_NAMES = {
    DType.STRING: "object",
    DType.BOOL: "bool",
    DType.C64: "complex64",
    DType.C128: "complex128",
    **{DType[f"F{bits}"]: f"float{bits}" for bits in (16, 32, 64)},
    **{DType[f"I{bits}"]: f"int{bits}" for bits in (8, 16, 32, 64)},
    **{DType[f"U{bits}"]: f"uint{bits}" for bits in (8, 16, 32, 64)},
}
_ML_DTYPES_NAMES = {
    DType.BF16: "bfloat16",
    DType.F8E4M3FN: "float8_e4m3fn",
    DType.F8E4M3FNUZ: "float8_e4m3fnuz",
    DType.F8E5M2: "float8_e5m2",
    DType.F8E5M2FNUZ: "float8_e5m2fnuz",
    DType.F8E8M0: "float8_e8m0fnu",
    DType.F4E2M1: "float4_e2m1fn",
    DType.F6E2M3: "float6_e2m3fn",
    DType.F6E3M2: "float6_e3m2fn",
    DType.U4: "uint4",
    DType.I4: "int4",
    DType.U2: "uint2",
    DType.I2: "int2",
}
_BY_NUMPY_NAME = {name: dtype for dtype, name in (_NUMPY_NAMES | _ML_DTYPES_NAMES).items()}

# Tenon packs these, where NumPy gives each element a byte.
PACKED_BITS = {
    **dict.fromkeys([DType.F6E2M3, DType.F6E3M2], 6),
    **dict.fromkeys([DType.U4, DType.I4, DType.F4E2M1], 4),
    **dict.fromkeys([DType.U2, DType.I2], 2),
}
