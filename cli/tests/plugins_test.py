"""Broken plugins beside a good one, manifests as people type them, and plugins' options."""

import os
import shutil
from pathlib import Path

import pytest
from harness import BUILD, DIGITS, IMAGES, RELU_ONLY, TEST_PLUGINS, error, report, tenon

BROKEN = BUILD / "test-plugins/broken"
GOOD = TEST_PLUGINS / "libtenon_relu_only.so"
RUN = ["run", DIGITS, "--input", IMAGES]
ON_GOOD = [*RUN, "--device", "relu_only,cpu"]

REASONS = {
    "unresolved": "undefined symbol: tenon_test_absent",
    "orphaned": "a library that it needs is missing: libtenon_test_absent.so",
    "foreign": "built for another architecture",
    "truncated": "the library is truncated",
    "other_major": "built for ABI 2.0, and this Tenon has ABI 1.",
    "null_slot": "lacks the required `list_devices`",
    "impostor": "the name relu_only is taken by",
    "init_fails": "`init` failed: the licence server is down",
    "not_json": "not_json.json: line 2: not JSON",
    "no_library": "no_library.json: line 4: cannot open",
    "misnamed": "misnamed.json: line 3: the name is misnamed, but",
}
FATAL_REASONS = {
    "crashes": "crashed (Illegal instruction) while loading it",
    "hangs": "hung for 3 seconds while loading it",
    "exits": "exited with status 0 while loading it",
    "init_crashes": "crashed (Illegal instruction) while loading it",
    "listing_crashes": "crashed (Illegal instruction) while listing its devices",
    "listing_hangs": "hung for 3 seconds while listing its devices",
}


def manifest(name, library):
    return f'{{\n  "manifest_version": 1,\n  "name": "{name}",\n  "library": "{library}"\n}}\n'


def make_folder(*fatal):
    folder = Path("my plug-ins \u00e9\u4e16").resolve()
    folder.mkdir()
    for name in ("relu_only", *REASONS, *fatal):
        for source in (TEST_PLUGINS, BROKEN):
            for file in (*source.glob(f"{name}.json"), *source.glob(f"libtenon_{name}.so")):
                shutil.copy(file, folder)
    good = GOOD.read_bytes()
    s390 = (22).to_bytes(2, "little")
    for name, library in (("foreign", good[:18] + s390 + good[20:]), ("truncated", good[:5000])):
        (folder / f"{name}.so").write_bytes(library)
        (folder / f"{name}.json").write_text(manifest(name, f"{name}.so"))
    (folder / "impostor.json").write_text(manifest("relu_only", "libtenon_impostor.so"))
    (folder / "not_json.json").write_text("{\n  name = 1\n}")
    (folder / "no_library.json").write_text(manifest("no_library", "absent.so"))
    (folder / "misnamed.json").write_text(manifest("misnamed", GOOD.name))
    return folder


def finding(folder, on_path):
    """The flags and the environment with which a command finds the folder."""
    flags = [] if on_path else ["--plugin", folder]
    return flags, os.environ | {"TENON_PLUGIN_PATH": str(folder) if on_path else ""}


@pytest.mark.parametrize("on_path", [True, False])
def test_devices_explains_each_broken_plugin(on_path):
    folder = make_folder(*FATAL_REASONS)
    flags, environment = finding(folder, on_path)
    plugins = report("devices", "--timeout", 3, *flags, env=environment)["plugins"]
    found = [plugin for plugin in plugins if Path(plugin["path"]).parent == folder]
    assert [device["name"] for plugin in found for device in plugin["devices"]] == ["Relu only"]
    assert len(found) == 1 + len(REASONS) + len(FATAL_REASONS)
    for name, reason in (REASONS | FATAL_REASONS).items():
        (plugin,) = [each for each in found if name == each["name"]] or [
            each for each in found if name in Path(each["path"]).name
        ]
        assert reason in plugin["reason"], name


@pytest.mark.parametrize("on_path", [True, False])
@pytest.mark.parametrize("isolate", [True, False])
def test_the_good_plugin_works_beside_them(on_path, isolate):
    folder = make_folder(*(["crashes", "exits", "init_crashes"] if isolate else []))
    flags, environment = finding(folder, on_path)
    flags += ["--isolate"] * isolate
    assert tenon(*ON_GOOD, *flags, env=environment).stdout == tenon(*ON_GOOD, *RELU_ONLY).stdout
    message = error(*RUN, "--device", "null_slot", *flags, env=environment)
    assert REASONS["null_slot"] in message


@pytest.mark.parametrize(("plugin", "status"), [(IMAGES, 2), (TEST_PLUGINS / "crashes.json", 1)])
def test_devices_fails_if_a_file_that_it_was_given_does_not_load(plugin, status):
    result = tenon("devices", "--plugin", plugin, status=status)
    assert "cpu:0" in result.stdout
    assert plugin.name in result.stdout
    assert plugin.stem in result.stderr


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("way", ["file", "folder", "path"])
def test_a_manifest_as_people_type_it(line_end, way):
    folder = Path("Mes pilotes \u00e9").resolve()
    (folder / "biblioth\u00e8que 64").mkdir(parents=True)
    library = "biblioth\u00e8que 64/\u4e16 v2.so"
    shutil.copy(GOOD, folder / library)
    path = folder / "Relu Only.JSON"
    path.write_text("// Ours.\n" + manifest("relu_only", library), "utf-8-sig", newline=line_end)
    flags, environment = finding(path if way == "file" else folder, way == "path")
    steps = report("inspect", DIGITS, "--device", "relu_only,cpu", *flags, env=environment)["steps"]
    assert "relu_only:0" in [step["device"] for step in steps]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (": 1,", ': "1",', 'line 3: this Tenon reads "manifest_version": 1'),
        (": 1,", ": 1e999,", "line 3: not JSON"),
        ('"relu_only",', '"Relu Only",', 'line 4: the name "Relu Only" is not'),
        ('"relu_only",', '"relu_only"', "line 5: not JSON"),
        ('"relu_only",', "\u201crelu_only\u201d,", "line 4: not JSON"),
        ('"library":', '"libary":', 'line 5: the object has "libary", but no "library"'),
        ('"library":', '"name":', 'line 5: "name" is there twice'),
        ('"x.so"', "7", 'line 5: "library" must be text'),
        ('"x.so"', '"lib\\tenon.so"', 'line 5: "lib'),
        ('"x.so"', '"x.so",', "line 6: not JSON"),
    ],
)
def test_a_mistake_in_a_manifest_is_reported_with_its_line(right, wrong, message, line_end):
    text = '// Set "name" and "library".\n' + manifest("relu_only", "x.so").replace(right, wrong)
    Path("typed.json").write_text(text, "utf-8-sig", newline=line_end)
    assert f"typed.json: {message}" in error("ops", "--plugin", "typed.json")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_manifest_in_utf_16_is_named_for_what_it_is(encoding):
    Path("typed.json").write_text(manifest("relu_only", GOOD), encoding)
    assert "save it as UTF-8" in error("ops", "--plugin", "typed.json")


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_an_option_that_has_no_effect_gives_a_warning(flags):
    options = ["--option=relu_only.fault=none", "--option=cpu.nope=1", "--option=reference.x=1"]
    first, second = tenon(*ON_GOOD, *RELU_ONLY, *options, *flags).stderr.splitlines()
    assert '"cpu.nope" had no effect: the plugin never asked for it, only for isa' in first
    assert '"reference.x" had no effect: no listed device belongs to' in second
    assert '"gpu"' in error(*RUN, "--option=gpu.x=1", *flags)


def test_auto_takes_real_accelerators_and_then_cpu():
    def chosen(*flags):
        return report("inspect", DIGITS, "--device=auto", *flags)["devices"]

    software = {
        device["id"]
        for plugin in report("devices")["plugins"]
        for device in plugin["devices"]
        if device["software"]
    }
    alone = chosen()
    assert alone[-1] == "cpu:0"
    assert not {*software, "reference:0"} & set(alone)
    # One says that it is a GPU, and the other that it is the host's processor.
    gpu = BUILD / "test-plugins/faults/device.so"
    assert set(chosen("--plugin", gpu, *RELU_ONLY)) == {"faulty:0", *alone}
