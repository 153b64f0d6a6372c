"""Plugins and applications on a host of another minor version, in both directions.

The frozen programs end each of their structs at an unreadable page, so a run that succeeds has read
and written nothing past their sizes. The tests with `pretend_host` in their names are slow ones.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

import gate
import headers
import pytest
import surfaces
from surfaces import APPLICATION, BUILD, PLUGIN, TENON, run

PRETEND = surfaces.PROGRAMS / "pretend"
FROZEN = gate.FROZEN / "1.0"
NEWER_PLUGIN = Path(__file__).with_name("newer_plugin.c")
ON_PRETEND = {"LD_LIBRARY_PATH": f"{PRETEND}:{os.getenv('LD_LIBRARY_PATH', '')}".rstrip(":")}
NOW = surfaces.versions()[1]
NEXT = (NOW[0], NOW[1] + 1)
HOSTS = pytest.mark.parametrize("host", [{}, ON_PRETEND], ids=["real", "pretend_host"])


def build(source, output, *flags):
    """Compiles against the pretend headers."""
    kind = ("-shared", "-fPIC") if output.suffix == ".so" else ()
    run(headers.CC, *kind, f"-I{PRETEND}/include", f"-I{FROZEN}", source, "-o", output, *flags)
    return output


def conform(plugin, folder, *flags, **host):
    run(TENON, "conform", plugin, "--timeout", 300, "--json", "r.json", *flags, cwd=folder, **host)
    cases = json.loads((folder / "r.json").read_text())["cases"]
    return {case["id"] for case in cases if case["outcome"] == "passed"}


def test_the_pretend_host_is_a_next_version_that_the_gate_allows():
    assert surfaces.versions(**ON_PRETEND)[1] == NEXT
    now, then = headers.plugin_abi(surfaces.INCLUDE), headers.plugin_abi(PRETEND / "include")
    assert gate.breaches(now, then) == []
    growing = {name.removesuffix(".size") for name in now.facts if name.endswith(".size")}
    assert {name for name in growing if f"{name}.added" not in then.facts} <= {"tn_attribute"}


def test_the_new_op_of_the_pretend_host_passes_the_gate_only_with_a_new_version():
    now, then = surfaces.ops(), surfaces.ops(**ON_PRETEND)
    assert gate.breaches(now, then) == []
    assert gate.breaches(now, replace(then, version=NOW)) == [
        "Add/2 is new, which needs a new minor version"
    ]
    assert not [s for op in surfaces.definitions(**ON_PRETEND) for s in surfaces.narrowings(op)]


def test_the_old_plugin_passes_on_the_pretend_host_all_that_it_passes_on_this(tmp_path):
    passed = conform(PLUGIN, tmp_path)
    assert {"Add", "Sub", "frozen.Scale"} <= {case.split("/")[1] for case in passed}
    assert conform(PLUGIN, tmp_path, **ON_PRETEND) == passed


def test_the_old_application_runs_on_the_pretend_host(tmp_path):
    assert '"version":2' in run(APPLICATION, PLUGIN, tmp_path, **ON_PRETEND)


def test_both_run_on_this_host_when_built_with_newer_headers(tmp_path):
    plugin = build(FROZEN / "plugin.c", tmp_path / "plugin.so")
    link = (f"-L{BUILD}/lib", "-ltenon", f"-Wl,-rpath,{BUILD}/lib")
    application = build(FROZEN / "application.c", tmp_path / "application", *link)
    reports = json.loads(run(application, plugin, tmp_path))
    found = {each["name"]: each for each in reports["tn_runtime_devices"]["plugins"]}
    assert gate.parse_version(found["frozen"]["abi_version"]) == NEXT


@HOSTS
def test_a_plugin_that_uses_what_is_new_runs_with_it_and_without(host, tmp_path):
    plugin = build(NEWER_PLUGIN, tmp_path / "plugin.so")
    passed = conform(
        plugin, tmp_path, "--filter", "op/Add", "--filter", "contract/handshake", **host
    )
    assert any(case.startswith("op/Add/f32") for case in passed)


def list_ops(folder, macro, status=0, **host):
    plugin = build(NEWER_PLUGIN, folder / "plugin.so", f"-D{macro}")
    return run(TENON, "ops", "Add", "--device", "newer", "--plugin", plugin, status=status, **host)


def test_one_that_requires_it_is_refused_with_both_versions_named(tmp_path):
    reason = "it needs ABI {}.{} or later, and this Tenon has ABI {}.{}".format(*NEXT, *NOW)
    assert reason in list_ops(tmp_path, "DEMANDING", status=2)


def test_it_is_taken_by_the_pretend_host(tmp_path):
    assert "native" in list_ops(tmp_path, "DEMANDING", **ON_PRETEND)


@pytest.mark.parametrize("macro", ["SHORTER", "CUT_SHORT"])
def test_the_host_reads_past_neither_the_plugins_size_nor_its_own(macro, tmp_path):
    assert "native" in list_ops(tmp_path, macro)


def test_the_pretend_host_does_read_further_and_a_fence_shows_it(tmp_path):
    assert "SIGSEGV" in list_ops(tmp_path, "CUT_SHORT", status=1, **ON_PRETEND)
