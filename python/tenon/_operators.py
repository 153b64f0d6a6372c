"""Python's operators, where one op does not have their meaning."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenon import ops
from tenon._arrays import asarray, is_literal, literal, natural_dtype
from tenon._core import Tensor
from tenon._dtypes import DType

Binary = Callable[[Any, Any], Tensor]


def _pair(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    """One of them is a tensor."""
    if is_literal(a):
        return literal(a, b.dtype), b
    return asarray(a), literal(b, a.dtype) if is_literal(b) else asarray(b)


def divide(a: Any, b: Any) -> Tensor:
    """a / b. Integers become f32 first."""

    def is_integer(x: Any) -> bool:
        return (natural_dtype(x) if is_literal(x) else asarray(x).dtype)._is_integer

    if all(is_literal(x) or is_integer(x) for x in (a, b)):
        a, b = asarray(a, DType.F32), asarray(b, DType.F32)
    return ops.Div(a, b)


def _rounds_the_other_way(remainder: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return ops.And(not_equal(remainder, 0), ops.Xor(ops.Less(a, 0), ops.Less(b, 0)))


def modulo(a: Any, b: Any) -> Tensor:
    """a % b, which has the sign of b."""
    a, b = _pair(a, b)
    if a.dtype._is_integer:
        return ops.Mod(a, b)
    rest = ops.Mod(a, b, fmod=1)
    return ops.Where(_rounds_the_other_way(rest, a, b), ops.Add(rest, b), rest)


def floor_divide(a: Any, b: Any) -> Tensor:
    """a // b, which rounds down."""
    a, b = _pair(a, b)
    if a.dtype._is_integer:
        rest, toward_zero = ops.Mod(a, b), ops.Div(a, b)
    else:
        # The quotient itself may round up to a whole number, as in 1 // 0.1.
        rest = ops.Mod(a, b, fmod=1)
        whole = ops.Round(ops.Div(ops.Sub(a, rest), b))
        toward_zero = ops.Where(ops.Equal(b, 0), ops.Div(a, b), whole)
        rest = ops.Where(ops.Equal(b, 0), 0, rest)
    return ops.Where(_rounds_the_other_way(rest, a, b), ops.Sub(toward_zero, 1), toward_zero)


def power(a: Any, b: Any) -> Tensor:
    """a ** b. Pow would let an integer have a fraction as its power, and truncate the result."""
    return ops.Pow(*_pair(a, b))


def not_equal(a: Any, b: Any) -> Tensor:
    """a != b."""
    return ops.Not(ops.Equal(a, b))


def invert(x: Tensor) -> Tensor:
    """~x."""
    return ops.Not(x) if x.dtype == DType.BOOL else ops.BitwiseNot(x)


def by_op(name: str, **attributes: object) -> Binary:
    """The operator that is just this op."""
    return lambda a, b: getattr(ops, name)(a, b, **attributes)


def logical_or_bitwise(name: str) -> Binary:
    """And, Or or Xor on bool, and its bitwise form on integers."""

    def apply(a: Any, b: Any) -> Tensor:
        a, b = _pair(a, b)
        return by_op(name if a.dtype == DType.BOOL else "Bitwise" + name)(a, b)

    return apply
