"""Branches and loops that mean the same at once and in a traced function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from tenon import _core
from tenon._arrays import TensorLike, asarray
from tenon._structures import Codec, Structure

Result = TypeVar("Result")


def cond(
    condition: TensorLike,
    if_true: Callable[..., Result],
    if_false: Callable[..., Result],
    /,
    *operands: Any,
) -> Result:
    """`if_true(*operands)` or `if_false(*operands)`, as one bool decides.

    If that is traced then both are, and their results may differ only in shapes. Numbers in the
    result become tensors.
    """
    codec = Codec()

    def branch(take: Callable[..., Result]) -> Callable[[], Structure]:
        return lambda: codec.encode(take(*operands), numbers=True)

    result: Result = codec.decode(_core.cond(asarray(condition), branch(if_true), branch(if_false)))
    return result


def while_loop(
    condition: Callable[..., TensorLike],
    body: Callable[..., Result],
    initial: Any,
    *,
    max_iterations: TensorLike | None = None,
) -> Result:
    """Replaces `initial` with what `body` makes of it, for as long as `condition` gives true.

    A tuple is spread over their parameters. Numbers in it become tensors. The body may change
    shapes, but nothing else of the type.
    """
    codec = Codec()

    def apply(step: Callable[..., Any], structure: Structure) -> Any:
        carried = codec.decode(structure)
        return step(*carried) if type(initial) is tuple else step(carried)

    result: Result = codec.decode(
        _core.while_loop(
            lambda now: asarray(apply(condition, now)),
            lambda now: codec.encode(apply(body, now), numbers=True),
            codec.encode(initial, numbers=True),
            None if max_iterations is None else asarray(max_iterations),
        )
    )
    return result
