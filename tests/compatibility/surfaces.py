"""The public surfaces of a build, by the names of their records."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import headers
from gate import ROOT, Facts, Surface, members_of_set, parse_version
from google.protobuf import descriptor_pb2

BUILD = Path(os.environ.get("TENON_BUILD_DIR") or ROOT / "build/release")
INCLUDE = ROOT / "c_api/include"
TENON = BUILD / "bin/tenon"
PROGRAMS = BUILD / "tests/compatibility"
PLUGIN = PROGRAMS / "libtenon_frozen.so"
APPLICATION = PROGRAMS / "frozen_application"
HOST_TRAITS = {"alias", "shape_only", "control_flow"}


def run(*command: object, status: int = 0, cwd: Path | None = None, **environment: str) -> str:
    """Standard output and, after a failure, standard error."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, capture_output=True, text=True, cwd=cwd, env=os.environ | environment
    )
    assert done.returncode == status, f"{words}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout + (done.stderr if status else "")


def versions(**environment: str) -> list[tuple[int, int]]:
    """Tenon's and the plugin ABI's."""
    text = run(TENON, "--version", **environment)
    return [parse_version(each) for each in re.findall(r"\d+\.[\d.]+", text)]


def application_api() -> Surface:
    surface = headers.application_api(INCLUDE, versions()[0])
    library = BUILD / "lib/libtenon.so"
    exports = re.findall(r"^(\w+)\S* [^A]", run("nm", "-DP", "--defined-only", library), re.M)
    surface.facts |= members_of_set("exports", sorted(set(exports) - {"tn_internal_serve"}))
    surface.facts["soname"] = re.findall(r"\(SONAME\).*\[(.*)\]", run("readelf", "-d", library))[0]
    return surface


def op_facts(op: dict[str, Any]) -> Facts:
    def parameters(role: str) -> str:
        marks = {"optional": "?", "variadic": "...", "plan_time": "!"}
        return ", ".join(
            f"{'|'.join(each['kinds'])}<{each['type']}> {each['name']}".replace("tensor<", "<", 1)
            + "".join(mark for key, mark in marks.items() if each.get(key))
            for each in op[role]
        )

    attributes = ", ".join(
        f"{each['type']} {each['name']}"
        + ("" if each["required"] else f"={json.dumps(each['default'])}")
        + "".join(f"|{choice}" for choice in each["choices"])
        for each in op["attributes"]
    )
    name = f"{op['name']}/{op['version']}"
    signature = f"[{attributes}] ({parameters('inputs')}) -> ({parameters('outputs')})"
    facts = {name: " ".join([signature, f"main={op['main_type']}", *op["traits"]])}
    for variable, dtypes in op["types"].items():
        if HOST_TRAITS.intersection(op["traits"]):
            facts |= members_of_set(f"{name} {variable}", dtypes)
        else:
            facts[name] += f" {variable}={'|'.join(dtypes)}"
    return (op_facts(op["previous"]) if "previous" in op else {}) | facts


def narrowings(op: dict[str, Any]) -> Iterator[str]:
    """The ways in which a version of an op fails to take every node of the version before it."""
    if "previous" not in op:
        return
    old = op["previous"]
    yield from narrowings(old)
    if op["version"] != old["version"] + 1:
        yield "its versions have a gap"
    if op["traits"] != old["traits"] or HOST_TRAITS.intersection(op["traits"]):
        yield "its traits changed, or it is the host's"
    pairs = []
    for role in ("inputs", "outputs"):
        pairs += zip(old[role], op[role], strict=False)
        if len(op[role]) < len(old[role]):
            yield f"it lost {role}"
        yield from (
            f"{p['name']} is required" for p in op[role][len(old[role]) :] if not p["optional"]
        )
    for was, now in pairs:
        if (
            any(was.get(key) != now.get(key) for key in ("name", "variadic", "plan_time"))
            or was["optional"] > now["optional"]
            or (was["type"] == old["main_type"]) < (now["type"] == op["main_type"])
            or set(was["kinds"]) - set(now["kinds"])
            or set(old["types"][was["type"]]) - set(op["types"][now["type"]])
            or any(a["type"] != was["type"] and b["type"] == now["type"] for a, b in pairs)
        ):
            yield f"{was['name']} changed"
    attributes = {each["name"]: each for each in op["attributes"]}
    for was in old["attributes"]:
        now = attributes.pop(was["name"], {})
        if (
            any(was[key] != now.get(key, "") for key in ("type", "default"))
            or was["required"] < now["required"]
            or (now["choices"] and not set() < set(was["choices"]) <= set(now["choices"]))
        ):
            yield f"{was['name']} changed"
    yield from (f"{name} is required" for name, each in attributes.items() if each["required"])


def definitions(**environment: str) -> list[dict[str, Any]]:
    report = json.loads(run(TENON, "ops", "--device", "reference", "--json", **environment))
    return [op for op in report["ops"] if "plugin" not in op]


def ops(**environment: str) -> Surface:
    every = definitions(**environment)
    facts = {"primitives": " ".join(op["name"] for op in every if op["primitive"])}
    facts |= members_of_set("composites", [op["name"] for op in every if op["decomposes"]])
    for op in every:
        facts |= op_facts(op)
    return Surface(versions(**environment)[1], facts)


def command() -> Surface:
    """Each argument and flag. A flag that takes a value ends in `=`, or `=CHOICE`."""
    facts: Facts = {}
    for name in re.findall(r"^  ([a-z-]+)  ", run(TENON, "--help"), re.M):
        words = []
        for usage in re.findall(r"^  (\S.*?)(?:  |$)", run(TENON, name, "--help"), re.M):
            names, *rest = usage.split()
            value = next((word for word in rest if word not in ("...", "REQUIRED")), None)
            choices = (
                value.split("|") if value and re.fullmatch(r"[a-z][a-z0-9|]*", value) else [""]
            )
            for flag in names.split(","):
                words += [f"{flag}={choice}" for choice in choices] if value else [flag]
        facts |= members_of_set(f"tenon {name}", sorted(words))
    return Surface(versions()[0], facts)


def fields(path: str, value: Any) -> Iterator[tuple[str, str]]:
    """The place of each object within a report, with each of its fields and that one's type."""
    if isinstance(value, list):
        for item in value:
            yield from fields(f"{path}[]", item)
    for name, item in value.items() if isinstance(value, dict) else ():
        kind = {bool: "bool", str: "text", list: "list", dict: "object", type(None): "null"}
        yield path, f"{name}:{kind.get(type(item), 'number')}"
        # The keys of `types` and `options` are data, and `previous` repeats the fields around it.
        if name not in ("types", "options", "previous"):
            yield from fields(f"{path}.{name}", item)


def make_files(folder: Path) -> dict[str, Any]:
    """Has the build write one file of each stored format. Returns the reports of the C API."""
    with tempfile.TemporaryDirectory() as scratch:
        reports: dict[str, Any] = json.loads(run(APPLICATION, PLUGIN, scratch))
        (folder / "model.onnx").write_bytes(Path(scratch, "model.onnx").read_bytes())
    (folder / "frozen.json").write_text((PROGRAMS / "frozen.json").read_text())
    (folder / "required.txt").write_text("# An op, and then any dtypes.\nRelu f32\nMul\n")
    waiver = {"cases": "op/Relu/f32/1.*", "device": "frozen", "reason": "It is made to fail"}
    (folder / "waivers.json").write_text(json.dumps({"version": 1, "waivers": [waiver]}) + "\n")
    # By a relative path, since reports repeat it.
    (folder / PLUGIN.name).symlink_to(PLUGIN)
    on_frozen = ("--plugin", "frozen.json", "--device", "frozen,reference", "--shape", "x=4x3")
    run(TENON, "compile", "model.onnx", *on_frozen, "-o", "model.tenon", cwd=folder)
    conform = (TENON, "conform", "frozen.json", "--filter", "op/Relu/f32/1.0")
    run(*conform, "--json", "passed.json", cwd=folder)
    failing = (
        "--option",
        "frozen.error=1",
        "--filter",
        "op/Mul/f32/0.0",
        "--waivers",
        "waivers.json",
    )
    run(
        *conform,
        *failing,
        "--reproducers",
        "reproducers",
        "--json",
        "failed.json",
        cwd=folder,
        status=1,
    )
    (folder / PLUGIN.name).unlink()
    return reports


def reports() -> Surface:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        found = make_files(folder)
        digits = (ROOT / "samples/digits/digits.onnx", "--shape", "1x1x8x8")
        model = (*digits, "--plugin", PLUGIN, "--device", "frozen,reference")
        (folder / "broken").mkdir()
        (folder / "broken/broken.json").write_text("Not a manifest.")
        for words in [
            ("devices", "--plugin", PLUGIN),
            ("ops", "Softmax", "--device", "reference"),
            ("inspect", *model),
            ("bench", *model, "--runs", "1"),
        ]:
            said = run(TENON, *words, "--json", TENON_PLUGIN_PATH=str(folder / "broken"))
            found[f"tenon {words[0]}"] = json.loads(said)
        compiled = (folder / "model.tenon", "--plugin", PLUGIN)
        for name, words in {
            "inspect, compiled": compiled,
            "inspect, mismatched": (*compiled, "--precision", "fast"),
            "bench, remote": (
                *digits,
                "--runs",
                "1",
                "--remote",
                f"{shlex.quote(str(TENON))} serve",
            ),
        }.items():
            found[f"tenon {name}"] = json.loads(run(TENON, name.split(",")[0], *words, "--json"))
        for name in ("passed", "failed"):
            found[f"tenon conform, {name}"] = json.loads((folder / f"{name}.json").read_text())
    # What the other plugins say depends on the machine.
    plugins = found["tenon devices"]["plugins"]
    plugins[:] = [plugin for plugin in plugins if plugin["name"] in ("frozen", "broken")]
    pairs = {pair for name, report in found.items() for pair in fields(name.split(",")[0], report)}
    return Surface(versions()[0], {f"{path} += {field}": "" for path, field in sorted(pairs)})


def protobuf() -> Surface:
    """The messages of compiled files and of the link to a board. Only numbers cross, not names."""
    facts: Facts = {}
    for name in ("core/compiled_file/compiled_file.proto", "remote/protocol.proto"):
        with tempfile.NamedTemporaryFile() as parsed:
            run("protoc", f"-I{ROOT}", f"-o{parsed.name}", ROOT / name)
            (file,) = descriptor_pb2.FileDescriptorSet.FromString(parsed.read()).file
        messages = [(file.package, each) for each in file.message_type]
        for scope, message in messages:
            messages += [(f"{scope}.{message.name}", each) for each in message.nested_type]
            for field in message.field:
                kind = field.type_name or field.Type.Name(field.type)
                facts[f"{scope}.{message.name} {field.number}"] = (
                    f"{field.Label.Name(field.label)} {kind}"
                )
    return Surface(versions()[0], facts)


SURFACES: dict[str, Callable[[], Surface]] = {
    "plugin_abi": lambda: headers.plugin_abi(INCLUDE),
    "application_api": application_api,
    "ops": ops,
    "command": command,
    "reports": reports,
    "protobuf": protobuf,
}
