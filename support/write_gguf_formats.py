#!/usr/bin/env python3
"""Writes gguf_formats.inc from the installed `onnx` package, whose tables define the formats.

With --check, fails if the file is not what would be written.
"""

from __future__ import annotations

import importlib
import sys
import textwrap
from pathlib import Path

definition = importlib.import_module("onnx.reference.ops.op_dequantize_packed")

NOTICE = f"""\
// Written by {Path(__file__).name}. Do not edit.
// The numbers are those of ONNX's specification of DequantizePacked. The formats and their
// codebooks were designed by the ggml authors.
"""


def codebook(name: str) -> list[int]:
    """The entries of a format's codebook, row after row."""
    if name.endswith("fp4"):
        table = definition._FP4
    elif name.startswith("iq4"):
        table = definition._IQ4
    elif name.startswith("iq"):
        table = definition._grid(name.replace("iq1_m", "iq1_s").replace("_", "") + "_grid")
    else:
        return []
    return [int(entry) for entry in table.ravel()]


def contents() -> str:
    """A row for each format."""
    text = NOTICE
    for name, kind in definition.GGUF_FORMATS.items():
        elements, size = definition.GGUF_BLOCK_SIZES[kind]
        text += f'{{"{name}", {elements}, {size}'
        if entries := codebook(name.removeprefix("gguf:")):
            levels = sorted(set(entries))
            digits = "".join(f"{levels.index(entry):x}" for entry in entries)
            text += f", {{{', '.join(map(str, levels))}}},"
            text += "".join(f'\n "{line}"' for line in textwrap.wrap(digits, 96))
        text += "},\n"
    return text


def main() -> int:
    """Writes or checks the file."""
    path = Path(__file__).with_name("gguf_formats.inc")
    if "--check" not in sys.argv[1:]:
        path.write_text(contents())
    elif path.read_text() != contents():
        print(f"{path} is out of date: run {__file__}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
