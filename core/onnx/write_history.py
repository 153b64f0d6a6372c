#!/usr/bin/env python3
"""Writes history.inc from the operator schemas of the installed `onnx` package.

Each row is something that an opset first allowed of an op. Saving uses them to find the lowest
opset that fits. With --check, fails if the file is not what would be written.
"""

from __future__ import annotations

import collections
import importlib
import itertools
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

onnx = importlib.import_module("onnx")

FIRST_OPSET, LAST_OPSET = 7, 29
FIRST_OUTPUT = 16
# The importer replaces these, so no graph has them.
NEVER_SAVED = ("Constant", "ImageDecoder", "Scatter", "Upsample")
HOLDERS = {
    "": "kTensor",
    "seq(": "kSequence",
    "optional(": "kOptional",
    "optional(seq(": "kOptionalSequence",
}

# What the row says, the slot that it concerns or None, and the rest of its fields.
Change = tuple[str, int | None, str]


def slots(schema: Any) -> dict[int, Any]:
    """The inputs and outputs, by their bit in a row's `slots`."""
    return dict(enumerate(schema.inputs)) | dict(enumerate(schema.outputs, FIRST_OUTPUT))


def dtype_masks(types: set[str]) -> dict[str, int]:
    """For each holder, the set of dtypes among `types`."""
    masks: dict[str, int] = collections.defaultdict(int)
    for text in types:
        if match := re.fullmatch(r"(.*)tensor\((\w+)\)+", text):
            masks[HOLDERS[match[1]]] |= 1 << onnx.TensorProto.DataType.Value(match[2].upper())
    return masks


def changes(old: Any, new: Any) -> Iterator[Change]:
    """What `new` allows that `old` does not."""
    for name in new.attributes.keys() - old.attributes.keys():
        yield "kAttribute", None, f'.name = "{name}"'
    before, after = slots(old), slots(new)
    for slot, parameter in after.items():
        if slot not in before:
            yield "kPresent", slot, ""
            continue
        if parameter.option.name == "Optional" and before[slot].option.name == "Single":
            yield "kAbsent", slot, ""
        for holder, mask in dtype_masks(parameter.types - before[slot].types).items():
            yield "kTypes", slot, f".holder = {holder}, .dtypes = {mask:#x}"
        first = min(i for i in before.keys() & after if before[i].type_str == before[slot].type_str)
        if len(before[slot].types) > 1 and after[first].type_str != parameter.type_str:
            yield "kOwnDType", slot, f".other_slot = {first}"


def history() -> str:
    """The contents of history.inc."""
    versions = collections.defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        if not schema.domain and schema.since_version <= LAST_OPSET:
            versions[schema.name].append(schema)
    masks: dict[tuple[str, int, str, str], int] = collections.defaultdict(int)
    for op, schemas in versions.items():
        masks[op, schemas[0].since_version, "kOp", ""] = 0
        for old, new in itertools.pairwise(schemas):
            if new.since_version <= FIRST_OPSET:
                continue
            for what, slot, rest in changes(old, new):
                masks[op, new.since_version, what, rest] |= 0 if slot is None else 1 << slot
    rows = collections.defaultdict(list)
    for (op, opset, what, rest), mask in sorted(masks.items()):
        if opset > FIRST_OPSET and op not in NEVER_SAVED:
            fields = [f".what = {what}", f".slots = {mask:#x}" if mask else "", rest]
            rows[opset, ", ".join(filter(None, fields))].append(op)
    lines = [f"// Written by {Path(__file__).name}. Do not edit."]
    for (opset, text), ops in sorted(rows.items()):
        names = ' "\n "'.join(textwrap.wrap(" ".join(ops), 88))
        lines.append(f'{{.ops = "{names}", .opset = {opset}, {text}}},')
    return "\n".join(lines) + "\n"


def main() -> int:
    """Writes or checks the file."""
    path = Path(__file__).with_name("history.inc")
    if "--check" not in sys.argv[1:]:
        path.write_text(history())
    elif path.read_text() != history():
        print(f"{path} is out of date: run {__file__}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
