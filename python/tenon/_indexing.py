"""Subscripts with NumPy's meaning, as ops."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tenon import ops
from tenon._arrays import asarray
from tenon._core import Tensor
from tenon._dtypes import DType

_END = (1 << 63) - 1
_ALL = slice(None)


def subscript(x: Tensor, key: Any) -> Tensor:
    """x[key]."""
    given = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    if x._kind() != 0:
        if len(given) != 1 or not isinstance(given[0], int | Tensor):
            raise IndexError(f"a {x.type} takes one integer as its index")
        return ops.SequenceAt(x, given[0])
    # Integers count as arrays, where there are any, in NumPy's rule for the order of the axes.
    places = [place for place, item in enumerate(given) if isinstance(item, int | Tensor)]
    adjacent = not places or places[-1] - places[0] == len(places) - 1

    items = _one_for_each_axis(given, x.type.shape if x.is_traced else x.shape)
    if new_axes := [axis for axis, item in enumerate(items) if item is None]:
        x = ops.Unsqueeze(x, new_axes)
    x = _sliced(x, {axis: s for axis, s in enumerate(items) if isinstance(s, slice) and s != _ALL})
    indices = {axis: item for axis, item in enumerate(items) if isinstance(item, int | Tensor)}
    arrays = sum(isinstance(item, Tensor) and item.ndim > 0 for item in indices.values())
    if arrays > 1 or (arrays == 1 and not adjacent):
        return _gathered_together(x, indices, adjacent)
    for axis, index in reversed(indices.items()):
        x = ops.Gather(x, index, axis=axis)
    return x


def _item(item: Any) -> Any:
    """None, an ellipsis, a slice, an int, or a tensor of bool or i64."""
    if item is None or item is Ellipsis or isinstance(item, slice):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return int(item)
    tensor = asarray(item, DType.I64 if isinstance(item, list) and not item else None)
    if tensor.dtype._is_integer:
        return asarray(tensor, DType.I64)
    if tensor.dtype != DType.BOOL or tensor.ndim == 0:
        raise IndexError(
            f"an index must hold integers, or be a mask of rank 1 or more: {item!r:.60}"
        )
    return tensor


def _is_mask(item: object) -> bool:
    return isinstance(item, Tensor) and item.dtype == DType.BOOL


def _one_for_each_axis(given: list[Any], shape: tuple[int | str | None, ...] | None) -> list[Any]:
    """Spells out the ellipsis, and turns masks into indices. The last axes may have no item."""
    widths = [0 if i is None or i is Ellipsis else i.ndim if _is_mask(i) else 1 for i in given]
    ellipses = sum(item is Ellipsis for item in given)
    if ellipses > 1 or (ellipses and shape is None):
        raise IndexError("an index can have one ellipsis, and only for a tensor of known rank")
    if shape is None:
        shape = (None,) * sum(widths)
    if sum(widths) > len(shape):
        raise IndexError(f"{sum(widths)} indices are too many for a tensor of rank {len(shape)}")
    items: list[Any] = []
    for item, width in zip(given, widths, strict=True):
        axis = sum(earlier is not None for earlier in items)
        sizes = shape[axis : axis + width]
        if item is Ellipsis:
            items += [_ALL] * (len(shape) - sum(widths))
        elif _is_mask(item):
            pairs = zip(item.shape, sizes, strict=True)
            if any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
                raise IndexError(f"a mask of shape {item.shape} does not fit axes of sizes {sizes}")
            found = ops.NonZero(item)
            items += (ops.Gather(found, row) for row in range(width))
        elif (
            isinstance(item, int) and isinstance(sizes[0], int) and not -sizes[0] <= item < sizes[0]
        ):
            raise IndexError(f"index {item} is outside axis {axis}, of size {sizes[0]}")
        else:
            items.append(item)
    return items


def _bound(bound: Any, otherwise: int, reversed_axis: bool) -> int | Tensor:
    if bound is None:
        return otherwise
    if isinstance(bound, Tensor) and bound.is_traced:
        if not bound.dtype._is_integer:
            raise IndexError(f"the bound of a slice must be an integer, not {bound.type}")
        scalar = ops.Reshape(asarray(bound, DType.I64), [])
        return ops.Sub(-1, scalar) if reversed_axis else scalar
    number = max(-_END, min(operator.index(bound), _END - 1))
    return ~number if reversed_axis else number


def _sliced(x: Tensor, slices: dict[int, slice]) -> Tensor:
    """ONNX clamps the bounds of a backward slice unlike Python, so the axis is reversed first."""
    steps = {axis: 1 if s.step is None else operator.index(s.step) for axis, s in slices.items()}
    if 0 in steps.values():
        raise ValueError("slice step cannot be zero")
    if backward := [axis for axis, step in steps.items() if step < 0]:
        last = [-1] * len(backward)
        x = ops.Slice(x, last, [-_END] * len(backward), backward, last)
    axes = [
        a
        for a, s in slices.items()
        if s.start is not None or s.stop is not None or abs(steps[a]) > 1
    ]
    if not axes:
        return x
    starts = [_bound(slices[axis].start, 0, axis in backward) for axis in axes]
    ends = [_bound(slices[axis].stop, _END, axis in backward) for axis in axes]
    return ops.Slice(x, starts, ends, axes, [min(abs(steps[axis]), _END) for axis in axes])


def _gathered_together(x: Tensor, indices: dict[int, int | Tensor], adjacent: bool) -> Tensor:
    tensors = [asarray(index) for index in indices.values()]
    zeros = ops.Mul(tensors[0], 0)
    for tensor in tensors[1:]:
        zeros = ops.Mul(zeros, tensor)
    tuples = ops.Concat([ops.Unsqueeze(ops.Add(t, zeros), [-1]) for t in tensors], axis=-1)
    others = [axis for axis in range(x.ndim) if axis not in indices]
    picked = ops.GatherND(ops.Transpose(x, perm=[*indices, *others]), tuples)
    before = min(indices) if adjacent else 0
    if before == 0:
        return picked
    order = list(range(zeros.ndim, picked.ndim))
    order[before:before] = range(zeros.ndim)
    return ops.Transpose(picked, perm=order)
