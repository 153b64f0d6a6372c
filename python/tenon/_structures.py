"""Takes Python's objects apart into the structures of the C++ API, and puts them together again."""

from __future__ import annotations

import ast
import dataclasses
import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np

from tenon import _core
from tenon._arrays import asarray, is_array
from tenon._core import Tensor
from tenon._errors import InvalidError, NotFoundError
from tenon._results import Results
from tenon._type_spec import TypeSpec
from tenon.random import Generator

Structure: TypeAlias = "Tensor | _core.Generator | tuple[str, list[tuple[str, Structure]]]"
Class = TypeVar("Class", bound=type)

_CONTAINERS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "tuple": lambda fields: tuple(fields.values()),
    "list": lambda fields: list(fields.values()),
    "dict": dict,
}
_LITERALS = (type(None), bool, int, float, str, bytes)
_RESERVED = {*_CONTAINERS, "None", "True", "False", "inf", "nan", "tenon.Generator"}

_classes: dict[str, type] = {}
_names: dict[type, str] = {}


@overload
def extension_type(cls: Class, /) -> Class: ...
@overload
def extension_type(*, name: str) -> Callable[[Class], Class]: ...
def extension_type(cls: Any = None, /, *, name: str | None = None) -> Any:
    """Lets a class pass through traced functions, `cond` and `while_loop`.

    It is a dataclass, or has a method `to_structure` that gives a dict of its fields and a class
    method `from_structure` that takes one. Its TypeSpec is a composite of that `name`, by default
    the class's. Fields that are not made of tensors must be hashable, and are part of the type.
    """

    def register(target: type) -> type:
        chosen = name or target.__name__
        by_methods = hasattr(target, "to_structure") and hasattr(target, "from_structure")
        if not by_methods and not dataclasses.is_dataclass(target):
            raise TypeError(
                f"{chosen} must be a dataclass, or have to_structure and from_structure"
            )
        if chosen in _RESERVED or not all(word.isidentifier() for word in chosen.split(".")):
            raise InvalidError(f"an extension type cannot be called {chosen!r}")
        other = _classes.get(chosen, target)
        # A class that is defined again, as in a notebook, takes its own place.
        if (other.__module__, other.__qualname__) != (target.__module__, target.__qualname__):
            raise InvalidError(
                f"{other.__module__}.{other.__qualname__} has the name {chosen}; "
                "give this class another with extension_type(name=...)"
            )
        _classes[chosen], _names[target] = target, chosen
        return target

    return register if cls is None else register(cls)


def type_of(value: object, /) -> TypeSpec:
    """The type of anything that can pass through a traced function."""
    return TypeSpec(_core.type_of(Codec().encode(value)))


class Codec:
    """A structure holds only names, so this remembers the objects that it has named."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._names: dict[Hashable, str] = {}
        self._objects: dict[str, Any] = {}

    def encode(self, value: Any, numbers: bool = False) -> Structure:
        """With `numbers`, those outside extension types become tensors, rather than constants."""
        if isinstance(value, Tensor):
            return value
        if is_array(value) or isinstance(value, np.generic):
            return asarray(value)
        kind: Any = list if isinstance(value, Results) else type(value)
        if numbers and kind in (bool, int, float):
            return asarray(value)
        if isinstance(value, Generator):
            return value._raw
        if kind in _names:
            return self._composite(_names[kind], _fields_of(value).items(), False)
        if kind is tuple or kind is list:
            items = ((str(place), item) for place, item in enumerate(value))
            return self._composite(kind.__name__, items, numbers)
        if kind is dict:
            if not all(isinstance(key, str) for key in value):
                raise TypeError("the keys of a dict must be text, for it to be traced")
            return self._composite("dict", ((key, value[key]) for key in sorted(value)), numbers)
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            name = self._name(("namedtuple", kind), kind.__name__, kind)
            return self._composite(name, zip(kind._fields, value, strict=True), numbers)
        if kind in _LITERALS:
            return repr(value), []
        if not isinstance(value, Hashable):
            raise TypeError(
                f"a {kind.__name__} cannot be traced: mark its class with @tenon.extension_type, "
                "or make it hashable to pass it as a constant"
            )
        return self._name((kind, value), kind.__name__, value), []

    def decode(self, structure: Structure) -> Any:
        """The reverse."""
        if isinstance(structure, Tensor):
            return structure
        if isinstance(structure, _core.Generator):
            return Generator._of(structure)
        name, parts = structure
        fields = {field: self.decode(part) for field, part in parts}
        if name in _CONTAINERS:
            return _CONTAINERS[name](fields)
        if name in _classes:
            return _instance(_classes[name], fields)
        if name in self._objects:
            return self._objects[name](*fields.values())
        try:
            return float(name) if name.lstrip("-") in ("inf", "nan") else ast.literal_eval(name)
        except (SyntaxError, ValueError):
            raise NotFoundError(f"there is no extension type {name}") from None

    def _composite(self, name: str, fields: Iterable[tuple[str, Any]], numbers: bool) -> Structure:
        return name, [(field, self.encode(value, numbers)) for field, value in fields]

    def _name(self, key: tuple[object, Any], stem: str, value: Any) -> str:
        with self._lock:
            if key not in self._names:
                name = self._names[key] = f"{stem}#{len(self._names)}"
                self._objects[name] = value if key[0] == "namedtuple" else lambda: value
            return self._names[key]


def _fields_of(value: Any) -> dict[str, Any]:
    if hasattr(value, "to_structure"):
        return dict(value.to_structure())
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _instance(cls: Any, fields: dict[str, Any]) -> Any:
    if hasattr(cls, "from_structure"):
        return cls.from_structure(fields)
    # The fields have been through __init__ once, and it may not be safe to repeat.
    instance = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance
