"""An exception type for each status of the C API."""

from typing import ClassVar


class Error(Exception):
    """Any failure of Tenon's. `code` is the status code of tenon/base.h."""

    code: ClassVar[int]


class InvalidError(Error, ValueError):
    """An argument, file or tensor is wrong."""

    code = 1


class UnsupportedError(Error, NotImplementedError):
    """It is valid, but cannot be done here."""

    code = 2


class OutOfMemoryError(Error, MemoryError):
    """The device or the budget is exhausted."""

    code = 3


class DeviceLostError(Error):
    """The device is unusable until a new compile opens it again."""

    code = 4


class CancelledError(Error):
    """The application cancelled, or a deadline passed."""

    code = 5


class NotFoundError(Error, LookupError):
    """There is no such file, plugin, device or name."""

    code = 6


class InternalError(Error):
    """A fault in Tenon, a plugin or a driver."""

    code = 7


class TracedValueError(InvalidError, TypeError):
    """Python asked for the data of a traced tensor, which has none."""


class DLPackError(UnsupportedError, BufferError):
    """An array cannot cross by DLPack, or not in the way that was asked for."""


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def of_status(code: int, message: bytes) -> Error:
    """The exception for a status."""
    return _BY_CODE.get(code, InternalError)(message.decode(errors="replace"))
