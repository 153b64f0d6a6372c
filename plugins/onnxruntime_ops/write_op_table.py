"""Rewrites the table at the end of docs/onnxruntime-ops.md from the library's own definitions."""

from pathlib import Path

import tenon

PAGE = Path(__file__).resolve().parents[2] / "docs/onnxruntime-ops.md"
MARK = "<!-- scripts/regenerate.sh writes the rest. -->\n"


def page_text() -> str:
    runtime = tenon.Runtime()
    runtime.plugins("onnxruntime_ops")
    lines = ["", "| Op | Attributes | Becomes |", "| --- | --- | --- |"]
    for op in runtime.ops():
        if op.get("plugin") != "onnxruntime_ops":
            continue
        name = op["name"].removeprefix("com.microsoft.")
        attributes = ", ".join(f"`{each['name']}`" for each in op["attributes"])
        lines.append(f"| `{name}` | {attributes} | {op['doc'].removesuffix('.')} |")
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page_text())
