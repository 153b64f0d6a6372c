"""What libtenon and the bundled plugins export and import."""

import os
import re
import subprocess
from pathlib import Path

import pytest

LIB = Path(os.environ["TENON_BUILD_DIR"]) / "lib"
HEADERS = Path(os.environ["TENON_SOURCE_DIR"]) / "c_api/include/tenon"
PLUGINS = sorted((LIB / "tenon/plugins").glob("*.so"))
HOST_SYMBOL = re.compile(r"^tn_|tenon|absl|Absl|protobuf")


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def symbols(library, which):
    """The names, less the linker's entries for symbol versions."""
    rows = [line.split() for line in output("nm", "-D", "-P", which, library).splitlines()]
    return {row[0].split("@")[0] for row in rows if row[1] != "A"}


def host_dependencies(library):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "-d", library))
    return [name for name in [*needed, *symbols(library, "-u")] if HOST_SYMBOL.search(name)]


def test_the_library_exports_exactly_what_its_header_declares():
    declared = re.findall(r"^TN_API [^(]*\b(tn_\w+)\(", (HEADERS / "tenon.h").read_text(), re.M)
    assert "tn_executor_run" in declared
    for_the_worker = "tn_internal_serve"
    assert symbols(LIB / "libtenon.so", "--defined-only") == {*declared, for_the_worker}


def test_the_plugins_that_always_ship_are_checked():
    assert {"libtenon_reference.so", "libtenon_cpu.so"} <= {plugin.name for plugin in PLUGINS}


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda plugin: plugin.name)
def test_a_plugin_exports_one_symbol_and_imports_none_of_the_hosts(plugin):
    assert symbols(plugin, "--defined-only") == {"tn_plugin_entry"}
    assert host_dependencies(plugin) == []


def test_such_imports_would_be_seen():
    assert "tn_runtime_create" in host_dependencies(LIB.parent / "bin/tenon")
    found = " ".join(host_dependencies(LIB / "libtenon.so"))
    assert "absl" in found


def test_the_library_cannot_bind_to_an_applications_protobuf():
    assert [name for name in host_dependencies(LIB / "libtenon.so") if "protobuf" in name] == []


@pytest.mark.parametrize("library", [LIB / "libtenon.so", *PLUGINS], ids=lambda path: path.name)
def test_nothing_can_bind_to_an_applications_re2_or_xxhash(library):
    assert [name for name in symbols(library, "-u") if re.search("^_ZNK?3re2|^XXH", name)] == []
