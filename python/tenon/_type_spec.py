"""The type of any value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from tenon import _core
from tenon._dtypes import DType
from tenon._errors import InvalidError

Kind: TypeAlias = Literal["tensor", "sequence", "optional", "composite"]
KINDS: tuple[Kind, ...] = ("tensor", "sequence", "optional", "composite")
Shape: TypeAlias = tuple[int | str | None, ...]


class TypeSpec:
    """A tensor, a sequence, an optional, or a composite of named fields.

    It is made from its text: "f32[batch,3,?]", "i64[]", "f32[*]", "sequence<f32[*]>",
    "Slices{values:f32[?,4],rows:i64[?]}".
    """

    __slots__ = ("_raw",)
    _raw: _core.Type

    def __init__(self, text: str | TypeSpec, /) -> None:
        if not isinstance(text, str | TypeSpec):
            raise TypeError(f'a type is a TypeSpec or text like "f32[n,3]", not {text!r}')
        if "\0" in str(text):
            raise InvalidError("a type cannot hold a NUL")
        self._raw = text._raw if isinstance(text, TypeSpec) else _core.Type(text)

    @classmethod
    def _of(cls, raw: _core.Type) -> TypeSpec:
        spec = cls.__new__(cls)
        spec._raw = raw
        return spec

    @classmethod
    def composite(cls, name: str, fields: Mapping[str, str | TypeSpec]) -> TypeSpec:
        """The composite with these fields, in this order."""
        quote = _core.Type.quote
        inner = ",".join(f"{quote(field)}:{TypeSpec(spec)}" for field, spec in fields.items())
        return cls(f"{quote(name)}{{{inner}}}")

    @property
    def kind(self) -> Kind:
        """Which of the four it is."""
        return KINDS[self._raw.kind()]

    @property
    def dtype(self) -> DType | None:
        """That of a tensor, or of those in a sequence or optional."""
        return DType(self._raw.dtype()) if self._raw.dtype() else None

    @property
    def shape(self) -> Shape | None:
        """A size, a name or None for each axis. None unless it is a tensor of known rank."""
        raw = self._raw
        if raw.rank() < 0:
            return None
        sizes = map(raw.dim, range(raw.rank()))
        return tuple(n if n >= 0 else raw.dim_name(axis) or None for axis, n in enumerate(sizes))

    @property
    def name(self) -> str:
        """That of a composite, and otherwise empty."""
        return self._raw.name()

    @property
    def fields(self) -> dict[str, TypeSpec]:
        """Those of a composite. A sequence or optional has one, "": its element."""
        return {name: TypeSpec._of(raw) for name, raw in self._raw.fields()}

    def is_compatible_with(self, other: str | TypeSpec, /) -> bool:
        """Whether some value has both types."""
        return self._raw.is_compatible_with(TypeSpec(other)._raw)

    def common(self, other: str | TypeSpec, /) -> TypeSpec:
        """The most specific type that holds every value of both, if they differ only in shapes."""
        return TypeSpec._of(_core.Type.common(self._raw, TypeSpec(other)._raw))

    def __str__(self) -> str:
        return self._raw.text()

    def __repr__(self) -> str:
        return f"TypeSpec({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other) if isinstance(other, str | TypeSpec) else NotImplemented

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return TypeSpec, (str(self),)
