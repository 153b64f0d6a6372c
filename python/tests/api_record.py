"""Lists the package's public names, and compares such lists. Run it to record additions.

A name is public if the `__all__` of a module below has it, or it is a member of such a class with
no underscore in front, or a special method. Each op of `tenon.ops` is public too.
"""

import ast
import dataclasses
import enum
import importlib
import inspect
import re
import sys
from pathlib import Path

RECORD = Path(__file__).with_name("api_record.txt")
MODULES = ("tenon", "tenon.backend", "tenon.random", "tenon.testing")
NANOBIND = ("nb_func", "nb_method")
# Only Tenon makes these, so their constructors may change.
MADE_BY_TENON = ("BackendRep", "DeviceInfo", "Results", "Tensor")
# Of the special names, those that are no promise to a caller, or that Python's versions differ in.
UNRECORDED = re.compile(
    r"_(?!_)|__(annotate\w*|class_getitem|copy|delattr|format|[gs]etstate|hash|init_subclass|new"
    r"|reduce\w*|replace|repr|setattr|subclasshook)__"
)


def _parameters(function):
    """As source text, without annotations. nanobind states them only in the docstring."""
    if type(function).__name__ in NANOBIND:
        text = function.__doc__.splitlines()[0]
        arguments = ast.parse(f"def {text}: ...").body[0].args
        for node in ast.walk(arguments):
            if isinstance(node, ast.arg):
                node.annotation = None
        return f"({ast.unparse(arguments)})"
    bare = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare))


def _members(cls):
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("tenon")]
    members = {name: member for base in ours for name, member in vars(base).items()}
    if cls.__name__ in MADE_BY_TENON:
        members.pop("__init__", None)
    if dataclasses.is_dataclass(cls):
        yield from ((field.name, ": attribute") for field in dataclasses.fields(cls))
    if issubclass(cls, enum.Enum):
        yield from ((member.name, f" = {member.value}") for member in cls)
    for name, member in members.items():
        if UNRECORDED.match(name) or name in getattr(cls, "__members__", ()):
            continue
        if isinstance(member, property):
            yield name, ": attribute, writable" if member.fset else ": attribute"
        elif name.startswith("__") and name not in ("__init__", "__call__", "__dlpack__"):
            # Python calls these itself, so the names of their parameters promise nothing.
            if inspect.isfunction(member) and not issubclass(cls, enum.Enum):
                yield name, ": method"
        elif isinstance(member, int):
            yield name, f" = {member}"
        elif callable(function := getattr(cls, name)):
            yield name, _parameters(function)


def _entries(name, value):
    if isinstance(value, type):
        bases = [base.__name__ for base in value.__mro__[1:-1] if base.__name__ != name]
        kept = [base for base in bases if re.fullmatch(r"\w*Error|Exception|int", base)]
        yield name, ": " + ", ".join(["class", *kept])
        yield from ((f"{name}.{member}", form) for member, form in _members(value))
    elif inspect.isfunction(value) or inspect.ismethod(value) or type(value).__name__ in NANOBIND:
        yield name, _parameters(value)
    else:
        yield name, ": attribute"


def current():
    """The form of each public name: parameters, a value, or what kind of thing it is."""
    tenon = importlib.import_module("tenon")
    found = {"tenon.__version__": ": attribute"}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            for entry, form in _entries(name, getattr(module, name)):
                found[f"{module.__name__}.{entry}"] = form
    for op in tenon.Runtime().ops():
        if "plugin" not in op:
            name = op["name"].replace("tenon.", "Stateless")
            found[f"tenon.ops.{name}"] = _parameters(getattr(tenon.ops, name))
    return found


def parse(text):
    """The reverse of `unparse`."""
    return dict(re.findall(r"^([\w.]+)(.+)$", text, re.M))


def unparse(entries):
    """A line for each name."""
    return "".join(f"{name}{form}\n" for name, form in sorted(entries.items()))


def _listed(form):
    """The positional and the keyword-only parameters, as (name or None, default or None)."""
    found = ast.parse(f"def f{form}: ...").body[0].args
    names = [None] * len(found.posonlyargs) + [each.arg for each in found.args]
    defaults = [None] * (len(names) - len(found.defaults)) + list(map(ast.unparse, found.defaults))
    keywords = zip(found.kwonlyargs, found.kw_defaults, strict=True)
    return (
        list(zip(names, defaults, strict=True)),
        [(each.arg, default and ast.unparse(default)) for each, default in keywords],
        found.vararg is not None,
        found.kwarg is not None,
    )


def _takes_every_call(old, new):
    """Whether each call of `old` is one of `new`, with the same meaning."""
    old_positional, old_keywords, had_rest, had_named = _listed(old)
    positional, keywords, has_rest, has_named = _listed(new)
    added = positional[len(old_positional) :]
    if had_rest > has_rest or had_named > has_named or len(positional) < len(old_positional):
        return False
    if had_rest and added:
        return False
    for (old_name, old_default), (name, default) in zip(old_positional, positional, strict=False):
        if old_name not in (None, name) or old_default not in (None, default):
            return False
    others = {name or str(place): default for place, (name, default) in enumerate(added + keywords)}
    for name, default in old_keywords:
        if name not in others or (others.pop(name) != default and default is not None):
            return False
    return None not in others.values()


def breaks(old, new):
    """A line for each entry of `old` on which a program can no longer rely."""
    found = []
    for name, form in old.items():
        now = new.get(name, " is removed")
        if form[0] == now[0] == "(":
            holds = _takes_every_call(form, now)
        else:
            holds = set(form.split(", ")) <= set(now.split(", "))
        if not holds:
            found.append(f"{name}{form} -> {name}{now}")
    return found


def main():
    """Rewrites the record, unless that would hide a break."""
    entries = current()
    if broken := breaks(parse(RECORD.read_text()), entries):
        sys.exit("\n".join(["These changes would break programs:", *broken]))
    RECORD.write_text(unparse(entries))


if __name__ == "__main__":
    main()
