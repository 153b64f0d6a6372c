#!/usr/bin/env python3
"""Writes docs/abi.md from the headers of the plugin ABI. With --check, only says if it is stale."""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "c_api/include/tenon"
PAGE = ROOT / "docs/abi.md"

COMMENT = r"/\*(?:(?!\*/).)*\*/"
SECTION = re.compile(r"/\* -+ (.*?) -+ \*/")
# At the top level: a comment, a directive, or a declaration with or without a body.
TOP_LEVEL = re.compile(
    rf"\s*({COMMENT}|#(?:[^\n\\]|\\.)*|[^;{{]+\{{.*?\}}(?: \w+)?;|[^;{{]+;(?: +{COMMENT})?)",
    re.DOTALL,
)


@dataclass
class Item:
    """A declaration, with the comments above it and beside it."""

    code: str
    doc: str


def prose(comment: str) -> str:
    """A comment as Markdown. Lists stay lists, and other indented lines keep their columns."""
    blocks: list[str] = []
    kind = ""
    for line in (re.sub(r"^\s*\* ?", "", raw) for raw in comment[2:-2].strip().splitlines()):
        text = escape(line.strip())
        if not line:
            kind = ""
        elif line.startswith(" - "):
            blocks.append(text if kind != "list" else f"{blocks.pop()}\n{text}")
            kind = "list"
        elif line.startswith("  ") and kind != "list":
            blocks.append(f"  {line}" if kind != "code" else f"{blocks.pop()}\n  {line}")
            kind = "code"
        elif kind in ("text", "list"):
            blocks[-1] += " " + text
        else:
            blocks.append(text)
            kind = "text"
    return "\n\n".join(blocks)


def escape(text: str) -> str:
    """Keeps what is outside backticks from being read as markup."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"([<*])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def members(body: str, separator: str) -> Iterator[Item]:
    pattern = rf"\s*({COMMENT})?\s*([^/{separator}]+?)\s*(?:{separator}|\Z|(?=/\*)) *({COMMENT})?"
    for above, code, beside in re.findall(pattern, body.strip(), re.DOTALL):
        doc = " ".join(prose(comment) for comment in (above, beside) if comment)
        yield Item(" ".join(code.split()), doc)


def table(heading: str, items: list[Item]) -> str:
    rows = [f"| {heading} | Meaning |", "| --- | --- |"]
    for item in items:
        doc = re.sub(r"\n\n {4}(.*)", r" `\1`", item.doc).replace("\n", " ").replace("|", r"\|")
        rows.append(f"| `{item.code}` | {doc} |".replace("|  |", "| |"))
    return "\n".join(rows)


def describe(item: Item) -> list[str]:
    """The paragraphs for one declaration of the top level."""
    if match := re.match(r"(?:typedef )?struct (\w+) \{(.*)\}", item.code, re.DOTALL):
        return [f"### `{match[1]}`", item.doc, table("Member", list(members(match[2], ";")))]
    if match := re.match(r"enum \{(.*)\}", item.code, re.DOTALL):
        return [item.doc, table("Constant", list(members(match[1], ",")))]
    return [item.doc, f"```c\n{item.code}\n```"]


def is_plumbing(code: str) -> bool:
    return bool(re.match(r"#(?!define)|#define (TENON_|TN_EXPORT|TN_API)", code))


def render(header: str, title: str) -> list[str]:
    text = (HEADERS / header).read_text()
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    introduction, *pieces = TOP_LEVEL.findall(text)
    paragraphs = [f"## {title}", prose(introduction)]
    doc = ""
    for piece in pieces:
        if section := SECTION.fullmatch(piece):
            name, _, note = section[1].partition(". ")
            paragraphs += [f"## {name}", note]
        elif piece.startswith("/*"):
            doc = prose(piece)
        else:
            is_declared_ahead = re.fullmatch(r"typedef struct \w+ \w+;", piece) and not doc
            if not is_plumbing(piece) and not is_declared_ahead:
                paragraphs += describe(Item(piece, doc))
            doc = ""
    return paragraphs


def page() -> str:
    paragraphs = [
        "<!-- Written by c_api/write_abi_reference.py. Do not edit. -->\n# The plugin ABI",
        "This is `tenon/plugin.h`, and then `tenon/base.h`, which it includes. A comment that "
        "speaks of several members is in the row of the first.",
        *render("plugin.h", "Rules and versions"),
        *render("base.h", "Shared with applications"),
    ]
    return "\n\n".join(filter(None, paragraphs)).replace("\n```\n\n```c\n", "\n") + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        print("docs/abi.md is stale: run c_api/write_abi_reference.py", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
