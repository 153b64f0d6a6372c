"""Random numbers: functions of a state, and a Generator that keeps one.

A state is an i64[2], and the functions give the same bits for it on every device. Draw from a state
once, or split it, but not both.
"""

from __future__ import annotations

import operator
from typing import Self

from tenon import _core, _pickles
from tenon._arrays import TensorLike, asarray, is_array, literal
from tenon._core import Tensor
from tenon._dtypes import DType, DTypeLike
from tenon._errors import InvalidError

__all__ = ["Generator", "bits", "integers", "normal", "seed", "split", "uniform"]


def _sizes(shape: TensorLike) -> Tensor:
    if is_array(shape) and asarray(shape).ndim > 0:
        return asarray(shape)
    return literal(shape if isinstance(shape, list | tuple) else [shape], DType.I64)


def seed(number: int) -> Tensor:
    """The state for a seed from 0 to 2**64 - 1."""
    if not 0 <= operator.index(number) < 1 << 64:
        raise InvalidError(f"a seed must be from 0 to 2**64 - 1, not {number}")
    return _core.seed(operator.index(number))


_seed = seed


def split(state: TensorLike) -> tuple[Tensor, Tensor]:
    """The state to carry on with, and an unrelated one to draw from."""
    return _core.split(asarray(state))


def bits(state: TensorLike, shape: TensorLike = ()) -> Tensor:
    """Words of u32."""
    return _core.bits(asarray(state), _sizes(shape))


def uniform(
    state: TensorLike,
    shape: TensorLike = (),
    low: float = 0,
    high: float = 1,
    *,
    dtype: DTypeLike = DType.F32,
) -> Tensor:
    """Numbers from `low` up to `high`, which only rounding can reach."""
    return _core.uniform(asarray(state), _sizes(shape), low, high, int(DType.of(dtype)))


def normal(
    state: TensorLike,
    shape: TensorLike = (),
    mean: float = 0,
    stddev: float = 1,
    *,
    dtype: DTypeLike = DType.F32,
) -> Tensor:
    """Normally distributed numbers."""
    return _core.normal(asarray(state), _sizes(shape), mean, stddev, int(DType.of(dtype)))


def integers(state: TensorLike, shape: TensorLike, low: int, high: int) -> Tensor:
    """Numbers of i64, from `low` up to but without `high`."""
    return _core.integers(asarray(state), _sizes(shape), low, high)


class Generator:
    """A state that each draw advances. It is for one thread at a time, so split it for several.

    A traced function may take it as an argument or use it from outside. Every call then goes on
    from where the last one stopped, and gives what the same draws would give at once.
    """

    _raw: _core.Generator

    def __init__(self, seed: int) -> None:
        self._raw = _core.Generator.from_state(_seed(seed))

    @classmethod
    def _of(cls, raw: _core.Generator) -> Self:
        generator = cls.__new__(cls)
        generator._raw = raw
        return generator

    @classmethod
    def from_state(cls, state: TensorLike) -> Self:
        """One that goes on from a `state`."""
        return cls._of(_core.Generator.from_state(asarray(state)))

    @property
    def state(self) -> Tensor:
        """All that there is to save. Assign it to go back there."""
        return self._raw.state()

    @state.setter
    def state(self, state: TensorLike) -> None:
        self._raw.set_state(asarray(state))

    def next(self) -> Tensor:
        """Advances, and gives a state that nothing else draws from."""
        return self._raw.next()

    def split(self, count: int) -> list[Self]:
        """Generators that are unrelated to each other and to what this one goes on to give."""
        if count < 0:
            raise InvalidError(f"a generator cannot be split into {count}")
        return [self._of(raw) for raw in self._raw.split(count)]

    def bits(self, shape: TensorLike = ()) -> Tensor:
        """See the function of this name."""
        return bits(self.next(), shape)

    def uniform(
        self,
        shape: TensorLike = (),
        low: float = 0,
        high: float = 1,
        *,
        dtype: DTypeLike = DType.F32,
    ) -> Tensor:
        """See the function of this name."""
        return uniform(self.next(), shape, low, high, dtype=dtype)

    def normal(
        self,
        shape: TensorLike = (),
        mean: float = 0,
        stddev: float = 1,
        *,
        dtype: DTypeLike = DType.F32,
    ) -> Tensor:
        """See the function of this name."""
        return normal(self.next(), shape, mean, stddev, dtype=dtype)

    def integers(self, shape: TensorLike, low: int, high: int) -> Tensor:
        """See the function of this name."""
        return integers(self.next(), shape, low, high)

    def __getstate__(self) -> tuple[int, list[int]]:
        return _pickles.VERSION, self.state.tolist()

    def __setstate__(self, pickled: tuple[int, list[int]]) -> None:
        _pickles.check_version(pickled[0])
        self._raw = _core.Generator.from_state(asarray(pickled[1]))
