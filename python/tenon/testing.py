"""For the tests of code that is built on Tenon.

from tenon.testing import assert_close, every_device

def test_layer(every_device):  # Runs once on each device.
    assert_close(layer(x), expected)
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tenon import _core
from tenon._arrays import TensorLike, asarray, is_literal, literal
from tenon._core import Tensor
from tenon._errors import InvalidError
from tenon._runtime import Device, Runtime
from tenon._structures import Codec, type_of

__all__ = ["assert_close", "difference", "every_device"]

Precision = Literal["exact", "half", "bf16"]
_PRECISIONS = ("exact", "half", "bf16")


def difference(
    actual: Any,
    expected: Any,
    *,
    op: str = "",
    operands: Sequence[TensorLike] = (),
    precision: Precision = "exact",
    model: bool = False,
) -> str:
    """Empty if they agree within the conformance suite's tolerance, or else what is wrong.

    Both are tensors or arrays of one dtype and shape, or structures of them. `expected` may be
    numbers. The tolerance is that of a small graph, unless `op` names the op that made the result,
    or `model` says that a whole model did. `operands` are its inputs, which widen the tolerance
    where terms may cancel. `precision` is what the device computes f32 in.
    """
    if precision not in _PRECISIONS:
        raise InvalidError(f"the precision must be one of {', '.join(_PRECISIONS)}")
    inputs = [asarray(operand) for operand in operands]
    codec = Codec()

    def compare(got: Any, wanted: Any, path: str) -> str:
        mine = codec.encode(got)
        if isinstance(mine, Tensor):
            right = literal(wanted, mine.dtype) if is_literal(wanted) else asarray(wanted)
            found = _core.difference(mine, right, op, inputs, _PRECISIONS.index(precision), model)
            return path + found.decode(errors="replace") if found else ""
        theirs = codec.encode(wanted)
        if not isinstance(mine, tuple) or not isinstance(theirs, tuple) or not _alike(mine, theirs):
            return f"{path}it is {type_of(got)} instead of {type_of(wanted)}"
        problems = (
            compare(codec.decode(a), codec.decode(b), f"{path}item {name}: ")
            for (name, a), (_, b) in zip(mine[1], theirs[1], strict=True)
        )
        return next(filter(None, problems), "")

    return compare(actual, expected, "")


def _alike(a: tuple[str, list[Any]], b: tuple[str, list[Any]]) -> bool:
    same_kind = a[0] == b[0] or {a[0], b[0]} == {"tuple", "list"}
    return same_kind and [name for name, _ in a[1]] == [name for name, _ in b[1]]


def assert_close(
    actual: Any,
    expected: Any,
    *,
    op: str = "",
    operands: Sequence[TensorLike] = (),
    precision: Precision = "exact",
    model: bool = False,
) -> None:
    """Raises AssertionError with the `difference`, if there is one."""
    __tracebackhide__ = True
    found = difference(actual, expected, op=op, operands=operands, precision=precision, model=model)
    if found:
        raise AssertionError(found)


if TYPE_CHECKING:
    every_device: Any


def __getattr__(name: str) -> Any:
    """Makes the fixture when it is imported, since it needs pytest and opens every driver."""
    if name != "every_device":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import pytest

    runtime = Runtime.current()

    @pytest.fixture(params=runtime.devices(), ids=lambda device: device.id)
    def every_device(request: pytest.FixtureRequest) -> Iterator[Any]:
        """Runs the test once with each device as the current one, and gives its DeviceInfo."""
        with Device(request.param, runtime=runtime):
            yield request.param

    return every_device
