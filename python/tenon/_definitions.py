"""Makes a Python function of an op's definition in the registry."""

from __future__ import annotations

import functools
import inspect
import json
import keyword
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tenon import _core
from tenon._arrays import asarray, fits, is_array, is_literal, literal, natural_dtype, sequence
from tenon._core import Tensor
from tenon._dtypes import DType
from tenon._errors import InvalidError
from tenon._runtime import Report

Parameter = inspect.Parameter
_ANNOTATIONS = {
    "float": "float",
    "int": "int",
    "string": "str",
    "tensor": "TensorLike",
    "floats": "Sequence[float]",
    "ints": "Sequence[int]",
    "strings": "Sequence[str]",
}
_BODIES = ((), ("body",), ("then_body", "else_body"))
# ONNX gives a dtype as an int, in attributes of these names.
_DTYPE_ATTRIBUTES = {"to", "dtype", "output_dtype", "output_datatype", "stash_type"}


def get_op(name: str, /) -> Callable[..., Any]:
    """The function for any op of the current runtime, like "Conv" or "acme.Scale".

    If a plugin on the path defines the op, that plugin is opened.
    """
    return _function_of(_core.Device.current().runtime().op(name))


def python_name(op: str) -> str:
    """A standard op's name in tenon.ops, which is also its name in tenon/ops.hpp."""
    return op.replace("tenon.", "Stateless")


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _attribute_value(name: str, kind: str, value: Any) -> Any:
    if kind == "tensor":
        return asarray(value)
    if kind == "int" and name in _DTYPE_ATTRIBUTES and not isinstance(value, int | np.integer):
        return int(DType.of(value))
    if kind.endswith("s"):
        if isinstance(value, str):
            raise TypeError
        return [_attribute_value("", kind[:-1], item) for item in value]
    if kind == "int":
        if not -(1 << 63) <= (number := operator.index(value)) < 1 << 63:
            raise TypeError
        return number
    return _text(value) if kind == "string" else float(value)


def _float32_text(value: Any) -> Any:
    """A default as it was written, without the digits that f32 adds."""
    if isinstance(value, list):
        return tuple(map(_float32_text, value))
    return float(str(np.float32(value))) if isinstance(value, float) else value


class _Op:
    """One definition. docs/ops.md describes its fields."""

    def __init__(self, definition: Report) -> None:
        self.name: str = definition["name"]
        self.inputs: list[Report] = definition["inputs"]
        self.outputs: list[Report] = definition["outputs"]
        self.attributes: list[Report] = definition["attributes"]
        self.bodies = _BODIES[definition["bodies"]]
        self.dtypes = {
            variable: [DType.of(name) for name in names]
            for variable, names in definition["types"].items()
        }
        self.gives_many = bool(self.outputs[-1]["variadic"])
        self.counts_outputs = self.gives_many or self.outputs[-1]["optional"]
        taken = {"outputs", "captures", *self.bodies}
        for item in (*self.inputs, *self.attributes):
            item["key"] = item["name"]
            while keyword.iskeyword(item["key"]) or item["key"] in taken:
                item["key"] += "_"
            taken.add(item["key"])
        self.signature = inspect.Signature(
            list(self._parameters()), return_annotation=self._result()
        )
        self.doc = self._doc(definition["doc"])

    def _parameters(self) -> Iterable[Parameter]:
        optional = False
        for item in self.inputs:
            optional = optional or item["optional"]
            annotation = "Sequence[TensorLike]" if item["variadic"] else "TensorLike"
            yield Parameter(
                item["key"],
                Parameter.POSITIONAL_OR_KEYWORD,
                default=None if optional else Parameter.empty,
                annotation=annotation + " | None" * optional,
            )
        for name in self.bodies:
            yield Parameter(name, Parameter.KEYWORD_ONLY, annotation="Graph")
        for item in sorted(self.attributes, key=operator.itemgetter("name")):
            annotation = _ANNOTATIONS[item["type"]]
            if item["choices"]:
                annotation = f"Literal[{', '.join(map(json.dumps, item['choices']))}]"
            elif item["type"] == "int" and item["name"] in _DTYPE_ATTRIBUTES:
                annotation = "DTypeLike"
            default = Parameter.empty if item["required"] else _float32_text(item["default"])
            annotation += " | None" * (default is None)
            yield Parameter(
                item["key"], Parameter.KEYWORD_ONLY, default=default, annotation=annotation
            )
        if self.bodies:
            yield Parameter(
                "captures", Parameter.KEYWORD_ONLY, default=(), annotation="Sequence[TensorLike]"
            )
        if self.counts_outputs:
            yield Parameter(
                "outputs", Parameter.KEYWORD_ONLY, default=None, annotation="int | None"
            )

    def _result(self) -> str:
        required = sum(not item["optional"] for item in self.outputs)
        if self.gives_many:
            return "tuple[Tensor, ...]"
        return "Tensor" if required <= 1 else f"tuple[{', '.join(['Tensor'] * required)}]"

    def _doc(self, summary: str) -> str:
        def line(item: Report) -> str:
            dtypes = self.dtypes[item["type"]]
            notes = [word for word in ("optional", "variadic") if item[word]]
            if item["kinds"] != ["tensor"]:
                notes.append(" or ".join(item["kinds"]))
            names = "any dtype" if len(dtypes) == len(DType) else " ".join(map(str, dtypes))
            return f"    {item.get('key', item['name'])}: {'; '.join([*notes, names])}"

        lines = [summary or f"The op {self.name}."]
        for title, items in (("Inputs", self.inputs), ("Outputs", self.outputs)):
            lines += ["", f"{title}:", *map(line, items)] if items else []
        if self.counts_outputs:
            lines += ["", "`outputs` asks for a tuple of that many."]
        return "\n".join(lines)

    def _tensors(self, given: list[tuple[Report, Any]]) -> list[Tensor | None]:
        """Arrays keep their dtype. Numbers take that of their place, as in graph text."""
        tensors: list[Tensor | None] = []
        bound: dict[str, DType] = {}
        literals: dict[str, list[int]] = {}
        for item, value in given:
            if isinstance(value, list | tuple) and "tensor" not in item["kinds"]:
                value = sequence(value)
            if value is None:
                tensors.append(None)
            elif is_array(value) or not is_literal(value) or (item["variadic"] and self.bodies):
                tensors.append(tensor := asarray(value))
                bound.setdefault(item["type"], tensor.dtype)
            else:
                literals.setdefault(item["type"], []).append(len(tensors))
                tensors.append(None)
        for variable, places in literals.items():
            if variable not in bound:
                bound[variable] = self._free_dtype(variable, [given[i][1] for i in places], bound)
            for place in places:
                tensors[place] = literal(given[place][1], bound[variable])
        return tensors

    def _free_dtype(self, variable: str, values: list[Any], bound: dict[str, DType]) -> DType:
        allowed = self.dtypes[variable]
        naturals = [
            DType.of(value.dtype) if isinstance(value, np.generic) else natural_dtype(value)
            for value in values
            if np.size(value) > 0
        ]
        floats = [
            dtype for dtype in bound.values() if dtype._is_float and DType.BOOL not in naturals
        ]
        for dtype in (*floats, *naturals, DType.I64, DType.F32, *allowed):
            if dtype in allowed and all(fits(natural, dtype) for natural in naturals):
                return dtype
        return naturals[0]

    def __call__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        try:
            given = self.signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        inputs: list[tuple[Report, Any]] = []
        for item in self.inputs:
            value = given.get(item["key"])
            if not item["variadic"]:
                inputs.append((item, value))
            elif isinstance(value, list | tuple):
                inputs += ((item, each) for each in value)
            elif value is not None:
                raise TypeError(f"{self.name}: {item['key']} must be a list of tensors")
        attributes = []
        for item in self.attributes:
            if (value := given.get(item["key"])) is not None:
                name, kind = item["name"], item["type"]
                try:
                    attributes.append((name, kind, _attribute_value(name, kind, value)))
                except TypeError as error:
                    raise TypeError(
                        f"{self.name}: attribute {name} must be of type {kind}, not {value!r:.60}"
                    ) from error
        captures = [asarray(value) for value in given.get("captures", ())]
        count = given.get("outputs")
        if count is not None and not 0 < operator.index(count) < 1 << 32:
            raise InvalidError(f"{self.name} cannot have {count} outputs")
        results = _core.call(
            self.name,
            [*self._tensors(inputs), *captures],
            attributes,
            count or 0,
            [given[name]._raw for name in self.bodies],
            len(captures),
        )
        single = len(results) == 1 and count is None and not self.gives_many
        return results[0] if single else tuple(results)


@functools.lru_cache(maxsize=1024)
def _function_of(definition: str) -> Callable[..., Any]:
    op = _Op(json.loads(definition))

    def function(*args: Any, **kwargs: Any) -> Any:
        return op(args, kwargs)

    function.__module__ = "tenon.ops"
    function.__qualname__ = python_name(op.name) if op.name.startswith("tenon.") else op.name
    function.__name__ = function.__qualname__.rpartition(".")[2]
    function.__doc__ = op.doc
    function.__signature__ = op.signature  # type: ignore[attr-defined]
    return function
