"""Writes python/tenon/ops.pyi from the op registry.

It imports the built package. scripts/regenerate.sh runs it.
"""

import inspect
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import tenon

STUBS = Path(__file__).resolve().parents[1] / "python" / "tenon" / "ops.pyi"
PREAMBLE = '''\
# Written by scripts/write_op_stubs.py. Do not edit.
"""One function for each standard op. For a plugin's op, typed code uses tenon.get_op."""

from collections.abc import Sequence
from typing import Literal, overload

from tenon._arrays import TensorLike
from tenon._core import Tensor
from tenon._dtypes import DTypeLike
from tenon._program import Graph

'''


def declaration(name: str, signature: inspect.Signature) -> str:
    parts: list[str] = []
    for parameter in signature.parameters.values():
        if parameter.kind == parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parts.append(f"{parameter.name}: {parameter.annotation}{default}")
    return f"def {name}({', '.join(parts)}) -> {signature.return_annotation}:"


def stub(op: dict[str, Any]) -> str:
    function = tenon.get_op(op["name"])
    name, signature = function.__name__, inspect.signature(function)
    doc = textwrap.fill(f'"""{op["doc"]}"""', 100, initial_indent="    ", subsequent_indent="    ")
    outputs = signature.parameters.get("outputs")
    if outputs is None or op["outputs"][-1]["variadic"]:
        return f"{declaration(name, signature)}\n{doc}\n"
    others = [parameter for parameter in signature.parameters.values() if parameter is not outputs]
    counted = outputs.replace(default=outputs.empty, annotation="int")
    plain = signature.replace(parameters=others)
    many = signature.replace(parameters=[*others, counted], return_annotation="tuple[Tensor, ...]")
    return (
        f"@overload\n{declaration(name, plain)}\n{doc}\n@overload\n{declaration(name, many)} ...\n"
    )


def contents() -> str:
    """The text of the file, as the formatter leaves it."""
    standard = [op for op in tenon.Runtime().ops() if "plugin" not in op]
    text = PREAMBLE + "".join(map(stub, standard))
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(STUBS)]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


if __name__ == "__main__":
    STUBS.write_text(contents())
