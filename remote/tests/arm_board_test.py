"""A vendor's day, with an aarch64 build under qemu as the board."""

import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from boards import assert_nothing_is_left
from harness import BUILD, report, tenon
from projects import SOURCE, build, native_ops
from quantized_models import integer_network

ARM = SOURCE / "build/aarch64"
BOARD = ("--remote", shlex.join([str(ARM / "qemu-tenon"), "serve"]))
CROSS = [
    "-DCMAKE_SYSTEM_NAME=Linux",
    "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
    "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
]


@pytest.fixture(scope="module", autouse=True)
def arm_build():
    subprocess.run([SOURCE / "scripts/build-aarch64.sh", "tenon_cli"], check=True)


def int8_project(folder, *flags, edit=None):
    tenon("new-plugin", "acme", "--kind=int8", "--language=c", "--dir", folder)
    if edit:
        chip = Path(folder, "chip.c")
        chip.write_text(edit(chip.read_text()))
    build(Path(folder), f"-DTenon_DIR={BUILD}/lib/cmake/Tenon", *flags)
    return Path(folder, "build/plugins/acme.json").resolve()


def test_a_cross_compiled_template_passes():
    plugin = int8_project("arm", *CROSS)
    assert "architecture" in tenon("conform", plugin, status=1).stdout
    printed = tenon("conform", plugin, "--json=report.json", "--timeout=600", *BOARD, timeout=7000)
    print(printed.stdout)
    assert len(native_ops(Path("report.json"))) == 11
    cases = json.loads(Path("report.json").read_text())["cases"]
    passed = {case["id"] for case in cases if case["outcome"] == "passed"}
    assert {"contract/handshake/tables", "contract/compiled/target/Conv"} <= passed
    assert_nothing_is_left()


def test_a_planted_fault_is_caught_and_shrunk():
    def drop_terms(text):
        loop = "i < product->depth; ++i) {\n        sum += load("
        assert text.count(loop) == 1
        return text.replace(loop, "i < 9 && " + loop)

    plugin = int8_project("arm", *CROSS, edit=drop_terms)
    flags = ["--filter=op/tenon.QuantizedMatMul/u8", "--json=report.json", "--timeout=600"]
    tenon("conform", plugin, *flags, *BOARD, status=1)
    cases = json.loads(Path("report.json").read_text())["cases"]
    (shrunk,) = (case for case in cases if case.get("reproducer"))
    assert "f32[1,10] in0" in shrunk["graph"], "a sum of ten terms is the shortest that is wrong"
    assert Path(shrunk["reproducer"], "model.onnx").exists()


def test_a_file_from_the_workstations_build_runs_on_the_board():
    model, inputs = integer_network()
    np.savez("inputs.npz", **inputs)

    here = ["--plugin", int8_project("x86"), "--device=acme"]
    tenon("compile", model, *here, "--target=acme-v1", "-o", "model.tenon")
    tenon("run", model, *here, "--input=inputs.npz", "--output-dir=here")
    there = ["--plugin", int8_project("arm", *CROSS), "--no-compile", *BOARD]
    tenon("run", "model.tenon", *there, "--input=inputs.npz", "--output-dir=there")
    assert np.array_equal(np.load("there/output_0.npy"), np.load("here/output_0.npy"))
    assert report("inspect", "model.tenon", *there)["compiled"]["mismatch"] is None
