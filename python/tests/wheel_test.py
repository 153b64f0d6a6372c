"""Installs Tenon with pip, from a wheel and from a git URL, and uses it away from the checkout."""

import os
import re
import shutil
import sys

import pytest
from harness import DIGITS, ROOT, need_device, output

# The flags of the release preset, so that ccache has what that compiled.
WARNINGS = "TENON_WARNINGS_AS_ERRORS=ON"
SETTINGS = f"--config-settings=cmake.define.{WARNINGS}"
HOUR = 3600
CLASSIFY = """
import sys, numpy, tenon
runtime = tenon.Runtime(isolate=sys.argv[2])
program = tenon.load("digits/digits.onnx", runtime=runtime).compile(sys.argv[1])
(logits,) = program.run(numpy.load("digits/images.npy"))
right = logits.numpy().argmax(1) == numpy.load("digits/labels.npy")
print(*program.report()["devices"], right.sum())
print(open("/proc/self/maps").read())
"""
PLUGIN_PROJECT = {
    "pyproject.toml": """
[build-system]
requires = ["scikit-build-core", "tenon-runtime"]
build-backend = "scikit_build_core.build"

[project]
name = "acme-plugin"
version = "1"
entry-points."tenon.plugins".acme = "acme_plugin"
""",
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.22)
project(Acme CXX)
find_package(Tenon REQUIRED)
tenon_add_plugin(acme SOURCES acme.cc)
install(TARGETS tenon_plugin_acme DESTINATION acme_plugin)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/acme.json DESTINATION acme_plugin)
""",
}


class Environment:
    """A new virtual environment, with the bundled model in its folder."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        output(sys.executable, "-m", "venv", folder / "venv")
        shutil.copytree(DIGITS, folder / "digits")

    def run(self, program, *arguments):
        command = (self.folder / "venv/bin" / program, *arguments)
        return output(*command, cwd=self.folder, env=self.variables, timeout=HOUR)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp(request.param))
    if request.param == "wheel":
        variables = environment.variables | {"SKBUILD_CMAKE_DEFINE": WARNINGS}
        printed = output(
            ROOT / "scripts/build-wheel.sh", sys.executable, env=variables, timeout=HOUR
        )
        environment.wheel = ROOT / re.search(r"dist/\S*manylinux\S*\.whl", printed)[0]
        environment.run("pip", "install", environment.wheel)
    else:
        environment.run("pip", "install", SETTINGS, f"git+file://{ROOT}")
    return environment


@pytest.mark.parametrize("device", ["cpu", "opencl", "vulkan"])
def test_the_bundled_model_runs_with_the_packages_own_libraries(installed, device):
    need_device(device)
    result, maps = installed.run("python", "-c", CLASSIFY, device, "false").split("\n", 1)
    assert result == f"{device}:0 352"
    libraries = set(re.findall(r"/\S*/lib(?:tenon|absl|hwy|protobuf|utf8proc)[^/\s]*$", maps, re.M))
    assert any("libtenon.so" in path for path in libraries)
    assert [path for path in libraries if not path.startswith(str(installed.folder))] == []


def test_the_worker_of_an_isolated_runtime_is_there(installed):
    result, maps = installed.run("python", "-c", CLASSIFY, "cpu", "true").split("\n", 1)
    assert result == "cpu:0 352"
    assert "libtenon_cpu" not in maps


def run_examples(environment, page):
    """A page's Python, with nothing on the path but the environment: no compiler, for one."""
    code = "\n".join(re.findall(r"^```python\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S))
    programs = environment.folder / "venv/bin"
    variables = environment.variables | {"PATH": str(programs)}
    code = code.replace("samples/digits/", "digits/") + "\nprint('done')"
    assert output(programs / "python", "-c", code, cwd=environment.folder, env=variables).endswith(
        "done\n"
    )


def test_the_readmes_example_runs(installed):
    run_examples(installed, "README.md")


@pytest.mark.parametrize("installed", ["wheel"], indirect=True)
def test_pytorch_finds_the_back_end_by_itself(installed):
    installed.run("pip", "install", f"{installed.wheel}[torch]")
    assert "import tenon" not in (ROOT / "docs/pytorch.md").read_text().split("```")[1]
    run_examples(installed, "docs/pytorch.md")


def test_it_reaches_a_board(installed):
    board = f"{installed.folder}/venv/bin/tenon serve"
    assert "cpu:0" in installed.run("tenon", "devices", "--remote", board)


def test_the_command_and_the_stubs_are_there(installed):
    printed = installed.run("tenon", "run", "digits/digits.onnx", "--input", "digits/images.npy")
    assert "f32[360,10]" in printed
    (package,) = installed.folder.glob("venv/lib/*/site-packages/tenon")
    assert {"py.typed", "ops.pyi", "_core.pyi"} <= {path.name for path in package.iterdir()}


@pytest.mark.parametrize("installed", ["wheel"], indirect=True)
def test_a_plugins_wheel_is_built_against_it_and_found(installed):
    project = installed.folder / "acme"
    project.mkdir()
    shutil.copy(ROOT / "tests/plugins/acme.cc", project)
    for name, text in PLUGIN_PROJECT.items():
        (project / name).write_text(text)
    # Without isolation the build uses the Tenon that is installed, and asks no index for it.
    installed.run("pip", "install", "scikit-build-core")
    installed.run("pip", "install", "--no-build-isolation", "--no-index", project)
    code = "import tenon; print(tenon.ops.acme.Scale(2.0, by=3).item())"
    assert installed.run("python", "-c", code) == "6.0\n"
    assert "acme:0" in installed.run("tenon", "devices")
