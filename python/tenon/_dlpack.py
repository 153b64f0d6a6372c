"""The Python side of DLPack, by the rules of the array API standard."""

from __future__ import annotations

from typing import Any

from tenon import _core
from tenon._core import Tensor
from tenon._errors import DLPackError

CPU = (1, 0)  # DLPack's type and number for it.
_VERSION = (1, 1)


def _capsule_of(array: Any, **settings: object) -> object:
    try:
        return array.__dlpack__(max_version=_VERSION, **settings)
    except TypeError:  # A library from before version 1 takes none of these.
        return array.__dlpack__()


def take(array: Any, copy: bool | None) -> Tensor:
    """A tensor of another library's array. `copy` is as for from_dlpack."""
    # PyTorch's DLPack leaves out a negation or conjugation that it has put off.
    if hasattr(array, "resolve_neg"):
        if copy is False and (array.is_neg() or array.is_conj()):
            raise DLPackError("the array is a negated or conjugated view, so it must be copied")
        array = array.detach().resolve_conj().resolve_neg()
    # Data leaves another library's device only when the caller asks for a copy.
    settings = {} if copy is None else {"dl_device": CPU} if copy else {"copy": False}
    return _core.from_dlpack(_capsule_of(array, **settings), copy, False)


def take_to_write(array: Any) -> Tensor:
    """A tensor of the array's own memory. Raises BufferError if that cannot be written."""
    if hasattr(array, "resolve_neg") and array.is_neg():
        raise DLPackError("the array is a negated view")
    return _core.from_dlpack(_capsule_of(array, copy=False), False, True)


def give(
    tensor: Tensor,
    stream: object,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    """The capsule of Tensor.__dlpack__."""
    if stream is not None:
        raise DLPackError(f"a tensor is given on the CPU, which has no stream {stream!r}")
    if dl_device is not None and tuple(dl_device) != CPU:
        raise DLPackError(f"a tensor can be given only to the CPU, not to the device {dl_device}")
    if copy is not None and not copy and tensor.device:
        raise DLPackError(f"the tensor is on {tensor.device}, so it must be copied")
    return tensor._dlpack(max_version is not None and max_version[0] >= _VERSION[0], bool(copy))
