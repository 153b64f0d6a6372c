"""Writes the C++ builders and the op table of the manual from the op registry.

It reads `tenon ops --json` from standard input. scripts/regenerate.sh runs it.
"""

import json
import sys
import textwrap
from pathlib import Path
from typing import Any

Op = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
NOTICE = "Written by core/ops/write_op_files.py. Do not edit."

PREAMBLE = f"""\
// {NOTICE}
//
// One function for each standard op. Like tenon::Call, it runs the op at once, or adds a node where
// there is a graph. Attributes have ONNX's names, in alphabetical order, and {{}} leaves an input
// out:
//
//   Value y = ops::Conv(x, w, {{}}, {{.pads = {{1, 1, 1, 1}}, .strides = {{2, 2}}}});
//   auto [pooled, indices] = ops::MaxPool<2>(y, {{.kernel_shape = {{2, 2}}}});
//
// A template argument says how many outputs to make where some are optional. An op that needs no
// input can be given its graph. Header-only.
#ifndef TENON_OPS_HPP_
#define TENON_OPS_HPP_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tenon/call.hpp"
#include "tenon/internal/op_builders.hpp"

// clang-format off
namespace tenon::ops {{
"""

ENDING = """
}  // namespace tenon::ops
// clang-format on

#endif  // TENON_OPS_HPP_
"""

CPP_TYPES = {
    "float": "float",
    "int": "int64_t",
    "string": "std::string",
    "tensor": "Tensor",
    "floats": "std::vector<float>",
    "ints": "std::vector<int64_t>",
    "strings": "std::vector<std::string>",
}


def wrap(head: str, pieces: list[str], separator: str, tail: str, indent: int) -> str:
    """Joins the pieces, in lines of at most 100 columns."""
    words = [piece + separator for piece in pieces[:-1]] + ["".join(pieces[-1:]) + tail]
    lines = [head]
    for word in words:
        if len(lines[-1] + word.rstrip()) > 100:
            lines.append(" " * indent)
        lines[-1] += word
    return "\n".join(line.rstrip() for line in lines)


def cpp_literal(value: Any, kind: str) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(cpp_literal(item, kind[:-1]) for item in value) + "}"
    if kind == "float":
        return f"{float(f'{value:.7g}' if abs(value) < 1 else f'{value:.9g}')}F"
    return json.dumps(value)


def cpp_member(attribute: Op) -> str:
    kind, default = attribute["type"], attribute["default"]
    cpp_type = CPP_TYPES[kind]
    if default is None and not kind.endswith("s"):
        cpp_type = f"std::optional<{cpp_type}>"
    value = "{}" if default is None else cpp_literal(default, kind)
    note = "  // Required." if attribute["required"] else ""
    return f"  {cpp_type} {attribute['name']} = {value};{note}"


def cpp_inputs(op: Op) -> tuple[list[str], str]:
    """The parameters for the op's inputs, and an expression for all of them as a vector."""
    parameters, single, rest = [], [], ""
    for item in op["inputs"]:
        # Control flow has required parameters after its inputs.
        default = " = {}" if item["optional"] and op["bodies"] == 0 else ""
        if item["variadic"]:
            rest = item["name"]
            parameters.append(f"const std::vector<Value>& {rest}{default}")
        else:
            single.append(item["name"])
            parameters.append(f"const Value& {item['name']}{default}")
    listed = "{" + ", ".join(single) + "}"
    return parameters, f"internal::Join({listed}, {rest})" if single and rest else rest or listed


def first_version(op: Op, attribute: str) -> int:
    """The version of the op that brought the attribute."""
    earlier = op.get("previous")
    if earlier and any(each["name"] == attribute for each in earlier["attributes"]):
        return first_version(earlier, attribute)
    return int(op["version"])


def cpp_function(op: Op) -> str:
    name = op["name"].replace("tenon.", "Stateless")
    # Those of a later version come last, so that an initialiser without names keeps its meaning.
    attributes = sorted(op["attributes"], key=lambda a: (first_version(op, a["name"]), a["name"]))
    parameters, inputs = cpp_inputs(op)
    arguments = [json.dumps(op["name"]), *inputs.split(", ")]
    required = sum(not output["optional"] for output in op["outputs"])
    lines, body = [""], []
    if attributes:
        lines += [f"struct {name}Attributes {{", *map(cpp_member, attributes), "};"]
        calls = [
            f'("{a["name"]}", attributes.{a["name"]}'
            + (", true)" if a["required"] and a["type"] == "ints" else ")")
            for a in attributes
        ]
        body += ["  internal::Pack pack;", wrap("  pack", calls, "", ";", 6)]
    lines += textwrap.wrap(op["doc"], 100, initial_indent="// ", subsequent_indent="// ")

    if op["outputs"][-1]["variadic"]:
        result, builder = "inline std::vector<Value>", "BuildMany"
        bodies = [[], ["body"], ["then_body", "else_body"]][op["bodies"]]
        at = len(parameters) if bodies else sum(not item["optional"] for item in op["inputs"])
        parameters[at:at] = [*(f"const Graph& {b}" for b in bodies), "uint32_t num_outputs"]
        arguments += ["num_outputs", "pack" if attributes else "{}"]
        if bodies:
            parameters.append("const std::vector<Value>& captures = {}")
            arguments += ["{" + ", ".join(bodies) + "}", "captures"]
    else:
        result = "inline Value" if required == 1 else f"inline std::array<Value, {required}>"
        builder = f"Build<{required}>"
        if required < len(op["outputs"]):
            lines.append(f"template <uint32_t kOutputs = {max(required, 1)}>")
            result, builder = "auto", "Build<kOutputs>"
        arguments += ["pack"] if attributes else []
    if attributes:
        parameters.append(f"const {name}Attributes& attributes = {{}}")
    forms = [(parameters, arguments)]
    if all(item["optional"] for item in op["inputs"]) and not op["bodies"]:
        forms.append((["const Graph& graph", *parameters], ["graph", *arguments]))
    for declared, passed in forms:
        lines += [wrap(f"{result} {name}(", declared, ", ", ") {", 4), *body]
        lines += [wrap(f"  return internal::{builder}(", passed, ", ", ");", 6), "}"]
    return "\n".join(lines) + "\n"


def needs(op: Op, by_name: dict[str, Op]) -> set[str]:
    """The primitives at which the op's decomposition ends."""
    if op["primitive"]:
        return {op["name"]}
    return {name for part in op["parts"] for name in needs(by_name[part], by_name)}


def table_page(ops: list[Op]) -> str:
    by_name = {op["name"]: op for op in ops}
    sections: dict[str, list[Op]] = {"Primitive": [], "Composite": [], "Host": [], "Other": []}
    for op in ops:
        on_host = {"alias", "shape_only", "control_flow"} & set(op["traits"])
        kind = "Primitive" if op["primitive"] else "Composite" if op["decomposes"] else "Other"
        sections["Host" if on_host else kind].append(op)
    intros = {
        "Primitive": "A device that has these runs the composite ops as well, "
        "[a few within limits](ops.md#decompositions).",
        "Composite": "A device is offered the whole op first, then its parts. *Needs* lists the "
        "primitives that the parts can lead to; one node seldom needs them all.",
        "Host": "Tenon does these itself, on every device.",
        "Other": "These have no decomposition, so a device needs a kernel to run one.",
    }
    lines = [f"<!-- {NOTICE} -->", "# The op table", ""]
    lines.append(f"There are {len(ops)} standard ops. [ops.md](ops.md) says what holds for all.")
    for title, members in sections.items():
        columns = ["Op", "Meaning", *(["Needs"] if title == "Composite" else [])]
        lines += ["", f"## {title} ops ({len(members)})", "", intros[title], ""]
        rows = [columns, ["---"] * len(columns)]
        for op in members:
            meaning = op["doc"].replace("*", "\\*").replace("<", "&lt;")
            cells = [f"`{op['name']}`", meaning, " ".join(sorted(needs(op, by_name)))]
            rows.append(cells[: len(columns)])
        lines += ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join(lines) + "\n"


def contents(report: dict[str, Any]) -> dict[Path, str]:
    """The text of each file, from the report of `tenon ops --json`."""
    ops = [op for op in report["ops"] if "plugin" not in op]
    builders = "".join(cpp_function(op) for op in ops if op["name"] != "Constant")
    return {
        ROOT / "c_api/include/tenon/ops.hpp": PREAMBLE + builders + ENDING,
        ROOT / "docs/op-table.md": table_page(ops),
    }


if __name__ == "__main__":
    for path, text in contents(json.load(sys.stdin)).items():
        path.write_text(text)
