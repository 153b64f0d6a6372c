"""Compares a public surface with its record. docs/compatibility.md states the rules.

A surface is a set of named facts. In a record, `name = value` is one fact, and `name += a b` is the
two facts `name += a` and `name += b`, which have no value.
"""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECORDS = ROOT / "c_api/records"
FROZEN = ROOT / "c_api/frozen"

Facts = dict[str, str]


@dataclass
class Surface:
    version: tuple[int, int]
    facts: Facts


def members_of_set(name: str, members: list[str]) -> Facts:
    return {f"{name} += {member}": "" for member in members}


def parse_version(text: str) -> tuple[int, int]:
    major, minor = text.split(".")[:2]
    return int(major), int(minor)


def read_record(name: str) -> Surface:
    facts: Facts = {}
    for line in (RECORDS / f"{name}.txt").read_text().splitlines()[1:]:
        key, sign, value = re.split(r" (\+?=) ", line, maxsplit=1)
        facts |= {key: value} if sign == "=" else members_of_set(key, value.split())
    return Surface(parse_version(facts.pop("version")), facts)


def write_record(name: str, surface: Surface) -> None:
    lines = {"version": "version = {}.{}".format(*surface.version)}
    for fact, value in surface.facts.items():
        key, sign, member = fact.partition(" += ")
        lines[key] = f"{lines.get(key, key + ' +=')} {member}" if sign else f"{key} = {value}"
    heading = "# Written by tests/compatibility/freeze.py: see docs/compatibility.md."
    (RECORDS / f"{name}.txt").write_text("\n".join([heading, *lines.values(), ""]))


def layout(facts: Facts, struct: str) -> dict[str, range]:
    """The bytes that each member takes."""
    found = {
        name: re.match(r"at (\d+), (\d+) bytes", value)
        for name, value in facts.items()
        if name.startswith(f"{struct}.")
    }
    return {name: range(int(m[1]), int(m[1]) + int(m[2])) for name, m in found.items() if m}


def struct_breaches(struct: str, old: Facts, new: Facts) -> list[str]:
    size, members = int(new[f"sizeof {struct}"]), layout(new, struct)
    old_size = int(old.get(f"sizeof {struct}", 0))
    added = [name for name in members if name not in old]
    grows = next(iter(members)) == f"{struct}.size"
    found = [
        f"{name} lies within the old size, so `size` cannot tell whether it is there"
        for name in added
        if members[name].start < old_size
    ]
    if old_size and added and not grows:
        found.append(f"{struct} has no `size`, so it never grows")
    if size != old_size and not added:
        found.append(f"sizeof {struct} changed from {old_size} to {size}")
    if grows and max(member.stop for member in members.values()) < size:
        found.append(f"{struct} ends in padding: fill it with a reserved member")
    return found


def breaches(record: Surface, current: Surface) -> list[str]:
    """Why `current` may not follow `record`. Empty if it may."""
    old, new = record.facts, current.facts
    found = [f"{name} was removed" for name in old if name not in new]
    for name, value in new.items():
        if name.startswith("sizeof "):
            found += struct_breaches(name.removeprefix("sizeof "), old, new)
        elif old.get(name, value) != value:
            found.append(f"{name} changed from `{old[name]}` to `{value}`")
        if name not in old and current.version == record.version:
            found.append(f"{name} is new, which needs a new minor version")
    if current.version[0] != record.version[0] or current.version < record.version:
        found.append("version {}.{} cannot follow {}.{}".format(*current.version, *record.version))
    return found
