"""Makes mutants of C source: copies that each have one small mistake.

The rules work on lines of formatted source, in which a binary operator has a space on each side.
A mutant that does not compile is thrown away later, so they need not understand C.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

OPERATORS = {
    "+": "-",
    "-": "+",
    "*": "+",
    "/": "*",
    "%": "/",
    "+=": "=",
    "*=": "=",
    "/=": "=",
    "|=": "=",
    "&&": "||",
    "||": "&&",
    "==": "!=",
    "!=": "==",
}
BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}

# The kind of mistake, what to look for, and what takes its place.
RULES = [
    *(("operator", rf"(?<= ){re.escape(old)}(?= |$)", new) for old, new in OPERATORS.items()),
    ("operator", r"!(?=[a-z(])", ""),
    *(("bound", rf"(?<= ){re.escape(old)}(?= )", new) for old, new in BOUNDS.items()),
    ("bound", r"(?<![\w.])0(?![\w.])", "1"),
    ("bound", r"(?<![\w.])1(?![\w.])", "0"),
    ("bound", r"(?<![\w.])2(?![\w.])", "1"),
    # Counters and offsets as narrow as some hardware has them, and values in half precision.
    ("cast", r"\bu?int64_t(?= \w)", "uint16_t"),
    ("cast", r"\b(float|double)(?= \w)", "_Float16"),
    ("statement", r"^\s*(?!return|const |static |typedef |enum |\w+\*? \w)[\w*+].*;\s*$", ";"),
]

COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"', re.DOTALL)
DEFINITION = re.compile(r"^(?:typedef struct (\w+)|\w[^(=]*?(\w+)(?:\(|(?:\[\])? =| \{))")
SECTION = re.compile(r"^/\* ---- (.*?) -+ \*/")


@dataclass(frozen=True)
class Mutant:
    file: str
    kind: str
    name: str  # Says what changed, and stays the same when other lines do.
    section: str  # The heading of its part of the file.
    source: str


def mutants_of(file: str, source: str) -> Iterator[Mutant]:
    lines = source.split("\n")
    blanked = COMMENT_OR_STRING.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), source)
    definition = section = ""
    seen: Counter[str] = Counter()
    for number, (line, code) in enumerate(zip(lines, blanked.split("\n"), strict=True)):
        if heading := SECTION.match(line):
            section = heading[1]
        if opening := DEFINITION.match(code):
            definition = opening[1] or opening[2]
        if code.startswith("#"):
            continue
        for kind, pattern, replacement in RULES:
            for found in re.finditer(pattern, code):
                changed = line[: found.start()] + replacement + line[found.end() :]
                what = f"without {line.strip()}" if kind == "statement" else changed.strip()
                name = f"{file} {definition}: {what}"
                seen[name] += 1
                if seen[name] > 1:
                    name += f" ({seen[name]})"
                text = "\n".join([*lines[:number], changed, *lines[number + 1 :]])
                yield Mutant(file, kind, name, section, text)
