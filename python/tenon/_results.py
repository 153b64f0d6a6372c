"""The outputs of a run."""

from __future__ import annotations

from typing import Any, SupportsIndex, overload

from tenon._core import Tensor
from tenon._errors import NotFoundError


class Results(list[Tensor]):
    """A list of the outputs in order, in which one can also be found by its name."""

    _names: tuple[str, ...] = ()

    @overload
    def __getitem__(self, key: SupportsIndex | str, /) -> Tensor: ...
    @overload
    def __getitem__(self, key: slice, /) -> list[Tensor]: ...
    def __getitem__(self, key: Any, /) -> Any:
        if not isinstance(key, str):
            return list.__getitem__(self, key)
        if key not in self._names:
            names = ", ".join(f'"{name}"' for name in self._names)
            raise NotFoundError(f'there is no output "{key}"; the program has {names}')
        return list.__getitem__(self, self._names.index(key))

    def __contains__(self, item: object, /) -> bool:
        return item in self._names if isinstance(item, str) else list.__contains__(self, item)

    def keys(self) -> tuple[str, ...]:
        """The outputs' names, in order. With them, `dict(results)` works."""
        return self._names

    def numpy(self) -> list[Any]:
        """Each output as a writable array of its own, as ONNX Runtime gives them."""
        return [_writable(tensor.numpy()) for tensor in self]


def _writable(value: Any) -> Any:
    if isinstance(value, list):
        return [_writable(item) for item in value]
    return None if value is None else value.copy()
