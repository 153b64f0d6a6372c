"""Derives the C headers of a pretend next minor version, in which every struct that may grow has.

Usage: pretend.py FOLDER [STRUCT...]; the structs that are named stay as they are.
"""

import re
import sys
from collections.abc import Collection
from pathlib import Path

from gate import ROOT


def bump(text: str) -> str:
    version = r"(#define TN_ABI_VERSION TN_MAKE_ABI_VERSION\(\d+, )(\d+)"
    return re.sub(version, lambda match: f"{match[1]}{int(match[2]) + 1}", text)


def grow(text: str, spared: Collection[str] = ()) -> str:
    def append(match: re.Match[str]) -> str:
        return match[0] + ("" if match[1] in spared else "\n  uint64_t added;")

    return re.sub(r"struct (\w+) \{\n  uint32_t size;.*?(?=\n\})", append, text, flags=re.S)


if __name__ == "__main__":
    folder = Path(sys.argv[1], "tenon")
    folder.mkdir(parents=True, exist_ok=True)
    for header in (ROOT / "c_api/include/tenon").glob("*.h"):
        (folder / header.name).write_text(bump(grow(header.read_text(), sys.argv[2:])))
