"""Installs Tenon, moves the tree, and builds applications and a plugin against it."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["TENON_BUILD_DIR"])
SOURCE = Path(os.environ["TENON_SOURCE_DIR"])
MODEL = SOURCE / "samples/digits/digits.onnx"


def output(*command, **environment):
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install").resolve()
    output("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def build_project(folder, tree, language, body):
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        f"project(client {language})\n"
        f"find_package(Tenon 1.0 REQUIRED)\n{body}\n"
    )
    output("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "b", f"-DCMAKE_PREFIX_PATH={tree}")
    output("cmake", "--build", folder / "b")
    return folder / "b"


def classify(program, tree):
    return output(program, tree / "lib/tenon/plugins/cpu.json", MODEL)


def test_the_command_uses_the_library_and_plugins_beside_it(tree):
    report = json.loads(output(tree / "bin/tenon", "devices", "--json"))
    paths = {plugin["name"]: Path(plugin["path"]) for plugin in report["plugins"]}
    for library in (BUILD / "lib/tenon/plugins").glob("*.so"):
        name = library.stem.removeprefix("libtenon_")
        assert paths[name] == tree / "lib/tenon/plugins" / library.name
    images = MODEL.with_name("images.npy")
    assert "f32[360,10]" in output(tree / "bin/tenon", "run", MODEL, "--input", images)


def test_isolation_uses_the_worker_beside_the_library(tree):
    run = [tree / "bin/tenon", "run", MODEL, "--input", MODEL.with_name("images.npy"), "--isolate"]
    assert "f32[360,10]" in output(*run)
    worker = tree / "lib/tenon/tenon-worker"
    hidden = worker.rename(tree / "hidden")
    result = subprocess.run(run, capture_output=True, text=True)
    without_isolation = subprocess.run(run[:-1], capture_output=True)
    hidden.rename(worker)
    assert f"cannot start the program {worker}" in result.stderr
    assert without_isolation.returncode == 0


def test_nothing_leads_back_to_the_checkout_or_the_first_prefix(tree):
    for path in filter(Path.is_file, tree.rglob("*")):
        data = path.read_bytes()
        is_binary = data.startswith(b"\x7fELF")
        text = output("readelf", "-d", path) if is_binary else data.decode(errors="replace")
        for place in (BUILD, SOURCE / "c_api", SOURCE / "plugin-sdk", tree.with_name("first")):
            assert str(place) not in text, path


def test_a_cpp_application_and_a_plugin_build_with_cmake(tree, tmp_path):
    built = build_project(
        tmp_path,
        tree,
        "CXX",
        f"""add_executable(app "{SOURCE}/samples/cpp/classify.cc")
            target_link_libraries(app Tenon::tenon)
            tenon_add_plugin(relu_only SOURCES "{SOURCE}/cli/tests/relu_only_plugin.cc")""",
    )
    assert "This is 42." in classify(built / "app", tree)
    flags = ["--plugin", built / "relu_only.json", "--device", "relu_only,cpu", "--json"]
    steps = json.loads(output(tree / "bin/tenon", "inspect", MODEL, *flags))["steps"]
    assert [step["name"] for step in steps if step["device"] == "relu_only:0"] == ["relu1"]


def test_a_project_in_c_alone_builds_with_cmake(tree, tmp_path):
    body = f'add_executable(app "{SOURCE}/samples/c/classify.c")\n'
    built = build_project(tmp_path, tree, "C", body + "target_link_libraries(app Tenon::tenon)")
    assert "This is a 7" in classify(built / "app", tree)


def test_every_header_is_installed(tree):
    for folder in ("c_api", "plugin-sdk", "conformance"):
        for path in filter(Path.is_file, (SOURCE / folder / "include").rglob("*")):
            assert (tree / path.relative_to(SOURCE / folder)).is_file()


def test_the_headers_are_found_through_a_link_to_lib(tree, tmp_path):
    # As on a system where /lib is a link to /usr/lib.
    (tmp_path / "root").mkdir()
    (tmp_path / "root/lib").symlink_to(tree / "lib")
    body = f'tenon_add_plugin(acme SOURCES "{SOURCE}/samples/plugins/minimal_c/plugin.c")'
    built = build_project(tmp_path, tmp_path / "root", "C", body)
    assert f"Tenon_DIR:PATH={tmp_path}/root" in (built / "CMakeCache.txt").read_text()
    assert (built / "libtenon_acme.so").is_file()


def test_an_application_builds_with_pkg_config(tree, tmp_path, monkeypatch):
    folder = str(tree / "lib/pkgconfig")
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "tenon", PKG_CONFIG_PATH=folder))
    app = tmp_path / "app"
    source = SOURCE / "samples/c/classify.c"
    output(os.environ["CC"], "-std=c99", "-pedantic-errors", source, "-o", app, *flags)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tree / "lib"), prepend=":")
    assert "This is a 7" in classify(app, tree)
