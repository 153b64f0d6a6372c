"""Notices every change to the tensors that a program has taken as its weights.

PyTorch's version counters miss a write through `.data`, and reading all weights in each call would
take a good part of a run. So each storage is marked as copy-on-write, with no second owner. PyTorch
drops that mark, without copying, as soon as anything asks for the memory in order to write.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tenon import _core

_is_marked = torch._C._is_cow_tensor

# Rises whenever a mark is put back, which hides its loss from the other programs of those weights.
_markings = 0


def bytes_of(tensor: torch.Tensor) -> Any:
    """Its elements in row-major order, with no copy if they lie that way."""
    dense = tensor.resolve_neg().contiguous().reshape(-1)
    return np.from_dlpack(dense.view(torch.uint8)) if dense.numel() else np.empty(0, np.uint8)


def _fingerprint(tensor: torch.Tensor) -> tuple[int, bytes]:
    return tensor.data_ptr(), _core.checksum(bytes_of(tensor))


def _can_be_marked(tensor: torch.Tensor) -> bool:
    """A storage that PyTorch may not resize is shared with NumPy or a file, which heed no mark."""
    storage = tensor.untyped_storage()
    return bool(storage.resizable() and not storage.is_shared())


class Watch:
    """The tensors as they are now."""

    def __init__(self, tensors: Sequence[torch.Tensor]) -> None:
        self.tensors = [tensor.detach() for tensor in tensors]
        own = [*map(_can_be_marked, self.tensors)]
        self._marked = [t for t, is_own in zip(self.tensors, own, strict=True) if is_own]
        self._shared = [t for t, is_own in zip(self.tensors, own, strict=True) if not is_own]
        self._shared_prints = [*map(_fingerprint, self._shared)]
        self._marked_prints = self._read_and_mark()

    def contents(self) -> list[Any]:
        """The bytes of each. They hold only while `is_current`."""
        arrays = [*map(bytes_of, self.tensors)]
        self._mark()
        return arrays

    def _mark(self) -> None:
        for tensor in self._marked:
            torch._lazy_clone(tensor)

    def _read_and_mark(self) -> list[tuple[int, bytes]]:
        global _markings
        _markings += not all(map(_is_marked, self._marked))
        self._markings = _markings
        prints = [*map(_fingerprint, self._marked)]
        self._mark()
        return prints

    def is_current(self, tensors: Sequence[torch.Tensor]) -> bool:
        """Whether these are the same memory, with the same contents."""
        if not all(map(torch.Tensor.is_set_to, self.tensors, tensors)):
            return False
        if not all(map(_is_marked, self._marked)) or self._markings != _markings:
            # Some ops ask to write and only read. `.numpy()` asks once, and may write at any time.
            if not all(map(_can_be_marked, self._marked)):
                return False
            if self._read_and_mark() != self._marked_prints:
                return False
        return [*map(_fingerprint, self._shared)] == self._shared_prints
