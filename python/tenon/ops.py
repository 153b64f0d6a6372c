"""One function for each op in the registry: `ops.Conv`, and `ops.acme.Scale` for "acme.Scale".

Each runs its op at once on the current device or, on traced tensors, adds a node. Inputs come in
order, with None for one that is left out, and attributes by ONNX's names.
"""

import functools as _functools
from typing import Any as _Any

from tenon import _definitions, _errors, _runtime


class _Domain:
    """The ops whose names start alike. It is not known to have any until one is asked for."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, name: str) -> _Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _find(f"{self.__name}.{name}")

    def __dir__(self) -> list[str]:
        return _names_under(self.__name + ".")

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise _errors.NotFoundError(f'there is no op "{self.__name}"')

    def __repr__(self) -> str:
        return f"<the ops of the domain {self.__name}>"


def _find(name: str) -> _Any:
    try:
        return _definitions.get_op(name)
    except _errors.NotFoundError as error:
        if name.rpartition(".")[2][:1].isupper() and not _names_under(name + "."):
            raise AttributeError(str(error)) from None
        return _Domain(name)


def _names_under(prefix: str) -> list[str]:
    names = (_definitions.python_name(op["name"]) for op in _runtime.Runtime.current().ops())
    return sorted({n[len(prefix) :].partition(".")[0] for n in names if n.startswith(prefix)})


@_functools.cache
def _standard_names() -> dict[str, str]:
    return {name.lower(): name for name in _names_under("") if name[0].isupper()}


def __getattr__(name: str) -> _Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name.islower() and name in _standard_names() and not _names_under(name + "."):
        raise AttributeError(f'there is no op "{name}"; it is spelled {_standard_names()[name]}')
    found = _find(name.replace("Stateless", "tenon.", 1) if name.startswith("Stateless") else name)
    if not isinstance(found, _Domain):
        globals()[name] = found  # A standard op, which every runtime has.
    return found


def __dir__() -> list[str]:
    return _names_under("")
