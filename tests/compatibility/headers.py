"""The facts of the C headers, as the compiler sees them: from its macros and its debug data."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from gate import Facts, Surface

CC = os.environ.get("CC", "cc")


@dataclass
class Entry:
    """An entry of DWARF's tree."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)
    type: "Entry | None" = None

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    def number(self, attribute: str) -> int:
        return int(self.attributes.get(attribute, "0"), 0)


def output(*command: str | Path, source: str = "") -> str:
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.check_output(command, input=source, text=True, env=environment)


def read_debug_data(path: Path) -> list[Entry]:
    entries: dict[int, Entry] = {}
    parents: list[Entry] = []
    for line in output("readelf", "--debug-dump=info", path).splitlines():
        if match := re.match(r" <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)", line):
            entry = entries[int(match[2], 16)] = Entry(match[3])
            parents[int(match[1]) :] = [entry]
            if len(parents) > 1:
                parents[-2].children.append(entry)
        elif match := re.match(r" +<\w+> +DW_AT_(\w+) *: (?:\(.*\): )?(\S.*)", line):
            parents[-1].attributes[match[1]] = match[2].strip()
    for entry in entries.values():
        if "type" in entry.attributes:
            entry.type = entries[int(entry.attributes["type"].strip("<>"), 16)]
    return list(entries.values())


def spell(entry: Entry | None) -> str:
    """A type as text, with qualifiers after what they qualify and no names of parameters."""
    if entry is None:
        return "void"
    if entry.tag == "subroutine_type":
        parameters = [spell(each.type) if each.type else "..." for each in entry.children]
        return f"{spell(entry.type)} ({', '.join(parameters)})"
    suffix = {"pointer_type": "*", "const_type": " const"}.get(entry.tag)
    if suffix is None and not entry.name:
        raise ValueError(f"the C headers may not use a nameless {entry.tag}")
    return spell(entry.type) + suffix if suffix else entry.name


def size_of(entry: Entry | None) -> int:
    assert entry is not None
    if entry.tag == "pointer_type":
        return 8
    return entry.number("byte_size") or size_of(entry.type)


def facts_of(include: Path, header: str) -> Facts:
    compiler = (CC, "-std=c99", f"-I{include}", "-xc", "-")
    source = f'#include "tenon/{header}"\n'
    text = output(*compiler, "-E", "-P", "-dD", source=source)
    facts = {
        f"macro {name}": "".join(value.split()) or "(empty)"
        for name, value in re.findall(r"^#define (TN_\w+)(.*)", text, re.M)
    }
    code = re.sub(r"^#.*", "", text, flags=re.M)
    for function in re.findall(r"\b(tn_\w+) *\((?!\*)", code):
        source += f"__typeof__({function})* function_{function};\n"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "probe.o")
        debug = ("-gdwarf-4", "-fno-eliminate-unused-debug-types")
        output(*compiler, *debug, "-c", "-o", path, source=source)
        entries = read_debug_data(path)
    for entry in entries:
        if entry.tag == "variable" and entry.type and entry.name.startswith("function_"):
            facts[entry.name.replace("_", " ", 1)] = spell(entry.type.type)
        elif not entry.name.lower().startswith("tn_"):
            continue
        elif entry.tag == "enumerator":
            facts[f"constant {entry.name}"] = str(entry.number("const_value"))
        elif entry.tag == "typedef":
            facts[f"typedef {entry.name}"] = spell(entry.type)
        elif entry.children:
            facts[f"sizeof {entry.name}"] = str(size_of(entry))
            for member in entry.children:
                if "bit_size" in member.attributes:
                    raise ValueError(f"{entry.name}.{member.name} may not be a bit-field")
                place = f"at {member.number('data_member_location')}, {size_of(member.type)} bytes"
                facts[f"{entry.name}.{member.name}"] = f"{place}: {spell(member.type)}"
    return facts


def plugin_abi(include: Path) -> Surface:
    facts = facts_of(include, "plugin.h")
    major, minor = re.findall(r"\d+", facts.pop("macro TN_ABI_VERSION"))
    return Surface((int(major), int(minor)), facts)


def application_api(include: Path, version: tuple[int, int]) -> Surface:
    """What tenon.h adds to base.h."""
    base = facts_of(include, "base.h")
    facts = facts_of(include, "tenon.h")
    return Surface(version, {name: value for name, value in facts.items() if name not in base})
