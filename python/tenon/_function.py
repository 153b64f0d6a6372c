"""Traced functions."""

from __future__ import annotations

import copy
import functools
import inspect
import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar, overload

from tenon import _core
from tenon._arrays import to_input
from tenon._definitions import get_op
from tenon._errors import InvalidError
from tenon._program import Graph
from tenon._runtime import Path
from tenon._structures import Codec, Structure
from tenon._type_spec import TypeSpec

Result = TypeVar("Result")
Signature: TypeAlias = Sequence[str | TypeSpec | None] | Mapping[str, str | TypeSpec]

# Stands for a parameter's default, which may then be any object.
_DEFAULT: tuple[str, list[Any]] = ("<default>", [])


class Function(Generic[Result]):
    """A function that is traced once for each type of arguments, and compiled for each device.

    Arguments and results are tensors, arrays and extension types, in tuples, lists and dicts.
    Other arguments, numbers too, are constants: each value has a trace of its own. So are the
    arrays that the body finds elsewhere, as they were when it was traced.

    A `signature` gives types to arguments, in order or by name. One trace then serves all that fit,
    and numbers there become tensors.
    """

    def __init__(self, body: Callable[..., Result], /, *, signature: Signature = ()) -> None:
        if isinstance(signature, str | TypeSpec):
            raise TypeError(f"a signature is a list of types: [{str(signature)!r}]")
        functools.update_wrapper(self, body, updated=())
        self._name: str = getattr(body, "__qualname__", type(body).__name__)
        self._body = body
        self._signature = signature
        self._parameters = inspect.signature(body)
        self._types = self._types_by_name(signature)
        self._codec = Codec()
        listed = (self._types.get(name) for name in self._parameters.parameters)
        self._cache = _core.FunctionCache([spec._raw if spec else None for spec in listed])
        self._methods: dict[int, Function[Result]] = {}

    def _types_by_name(self, signature: Signature) -> dict[str, TypeSpec]:
        names = list(self._parameters.parameters)
        if isinstance(signature, Mapping):
            if unknown := [name for name in signature if name not in names]:
                raise InvalidError(f"{self._name} has no parameter {unknown[0]}")
            return {name: TypeSpec(spec) for name, spec in signature.items()}
        if len(signature) > len(names):
            raise InvalidError(
                f"the signature has {len(signature)} types, for {len(names)} parameters"
            )
        pairs = zip(names, signature, strict=False)
        return {name: TypeSpec(spec) for name, spec in pairs if spec is not None}

    @property
    def trace_count(self) -> int:
        """How often the body has been traced."""
        return self._cache.trace_count()

    def __call__(self, *args: Any, **kwargs: Any) -> Result:
        """Runs on the current device or, within another traced function, becomes part of that."""
        bound = self._parameters.bind(*args, **kwargs)
        bound.apply_defaults()
        fields = [(name, self._encode(name, value)) for name, value in bound.arguments.items()]
        result: Result = self._codec.decode(self._cache.call(("arguments", fields), self._record))
        return result

    def trace(self, *args: Any, **kwargs: Any) -> Graph:
        """The graph for such arguments: examples or TypeSpecs. The signature gives the rest.

        A generator's state is one more input and output.
        """
        return Graph._of(self._cache.trace(self._type_of(self._types, args, kwargs), self._record))

    def save(self, path: Path, /, *args: Any, **kwargs: Any) -> None:
        """Writes the graph of `trace` as ONNX."""
        self.trace(*args, **kwargs).save(path)

    def register_op(
        self, name: str, *, doc: str | None = None, signatures: Sequence[Signature] | None = None
    ) -> Callable[..., Any]:
        """Makes this the decomposition of a new op, "domain.Name", and returns the op's function.

        The op takes what fits the signature, or else the first of `signatures` that fits. It runs
        on every device, and a plugin that claims its name runs it with a kernel of its own.
        """
        all_types = [self._types] if signatures is None else map(self._types_by_name, signatures)
        arguments = [self._type_of(each, (), {}) for each in all_types]
        text = (inspect.getdoc(self._body) or "") if doc is None else doc
        self._cache.register_op(name, text, arguments, self._record)
        return get_op(name)

    def _encode(self, name: str, value: Any) -> Structure:
        spec = self._types.get(name)
        if spec is None and value is self._parameters.parameters[name].default:
            return _DEFAULT
        if spec is None or spec.kind == "composite":
            return self._codec.encode(value)
        return to_input(value, spec, name)

    def _type_of(
        self, known: dict[str, TypeSpec], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> _core.Type:
        bound = self._parameters.bind_partial(*args, **kwargs)
        given = set(bound.arguments)
        bound.apply_defaults()
        fields = {}
        for name in self._parameters.parameters:
            if name in known and name not in given:
                fields[name] = known[name]
                continue
            if name not in bound.arguments:
                raise InvalidError(f"{self._name} needs a signature or an example for {name}")
            value = bound.arguments[name]
            is_spec = isinstance(value, TypeSpec)
            spec = value if is_spec else TypeSpec(_core.type_of(self._encode(name, value)))
            if name in known and not spec.is_compatible_with(known[name]):
                raise InvalidError(f"argument {name} must be {known[name]}, and is {spec}")
            fields[name] = spec if is_spec else known.get(name, spec)
        return TypeSpec.composite("arguments", fields)._raw

    def _record(self, arguments: Any) -> Structure:
        bound = self._parameters.bind_partial()
        for name, part in arguments[1]:
            if not isinstance(part, tuple) or part[0] != _DEFAULT[0]:
                bound.arguments[name] = self._codec.decode(part)
        bound.apply_defaults()
        return self._codec.encode(self._body(*bound.args, **bound.kwargs))

    def __get__(self, instance: object, owner: type | None = None) -> Function[Result]:
        """As a method, it has traces for each instance, and its signature leaves out `self`."""
        if instance is None:
            return self
        key = id(instance)
        if key not in self._methods:
            # What is kept must not keep the instance alive.
            weakref.finalize(instance, self._methods.pop, key, None)
            unbound = types.MethodType(self._body, weakref.proxy(instance))
            self._methods[key] = Function(unbound, signature=self._signature)
        method = copy.copy(self._methods[key])
        method._body = types.MethodType(self._body, instance)
        return method

    def __copy__(self) -> Function[Result]:
        twin: Function[Result] = Function.__new__(Function)
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name, like any function."""
        if isinstance(self._body, types.MethodType):
            return getattr, (self._body.__self__, self._body.__name__)
        return self._name

    def __repr__(self) -> str:
        return f"<tenon.Function {self._name}>"


@overload
def function(body: Callable[..., Result], /, *, signature: Signature = ()) -> Function[Result]: ...
@overload
def function(*, signature: Signature) -> Callable[[Callable[..., Result]], Function[Result]]: ...
def function(body: Any = None, /, *, signature: Signature = ()) -> Any:
    """Makes a Function: `@tenon.function`, or `@tenon.function(signature=["f32[batch,4]"])`."""
    if body is None:
        return functools.partial(Function, signature=signature)
    return Function(body, signature=signature)
