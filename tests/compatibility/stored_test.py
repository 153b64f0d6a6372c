"""The files that each release wrote still open whole, and those of a later format are refused.

python/tests does the same for pickles.
"""

import json
import shutil

import gate
import numpy as np
import onnx
import pytest
from surfaces import PLUGIN, TENON, run

RELU = ("conform", "frozen.json", "--no-reproducers", "--filter", "op/Relu/f32/1.0")
WRONG = ("--option", "frozen.error=1")
REPRODUCE = ("conform", "frozen.json", "--onnx-tests", "reproducers", "--filter", "onnx")


@pytest.fixture(params=sorted(gate.FROZEN.glob("*/stored")), ids=lambda path: path.parent.name)
def folder(request, tmp_path, monkeypatch):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    shutil.copy(PLUGIN, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def check_model(flag, *arguments):
    x = np.arange(-6, 6, dtype=np.float32).reshape(4, 3)
    np.savez("inputs.npz", x=x, flag=flag)
    run(TENON, "run", *arguments, "--input", "inputs.npz", "--output-dir", ".")
    y = 2 * np.maximum(x + np.array([1, -2, 3]), 0)
    np.testing.assert_array_equal(np.load("output_0.npy"), y)
    np.testing.assert_array_equal(np.load("output_1.npy"), -2 * y if flag else y)


@pytest.mark.parametrize("flag", [False, True])
def test_a_saved_graph(folder, flag):
    check_model(flag, "model.onnx", "--device", "reference")


@pytest.mark.parametrize("path", sorted(gate.FROZEN.glob("*/stored/model.tenon")))
def test_a_compiled_file(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for flag in (False, True):
        check_model(flag, path, "--plugin", PLUGIN, "--option", "cache_dir=", "--no-compile")
        check_model(flag, path, "--device", "reference")


def test_a_manifest_on_the_search_path(folder):
    (folder / "path").mkdir()
    for name in ("frozen.json", PLUGIN.name):
        shutil.move(name, "path")
    report = run(TENON, "ops", "--device", "frozen", "--json", TENON_PLUGIN_PATH=f"{folder}/path")
    assert json.loads(report)["device"] == "frozen:0"


def test_a_waiver_file(folder):
    run(TENON, *RELU, *WRONG, status=1)
    run(TENON, *RELU, *WRONG, "--waivers", "waivers.json", "--json", "now.json")
    assert "It is made to fail" in (folder / "now.json").read_text()


def test_a_list_of_required_ops(folder):
    run(TENON, *RELU, "--filter", "op/Mul/f32/0.0", "--require", "required.txt")
    assert "Mul" in run(TENON, *RELU, "--require", "required.txt", status=1)


@pytest.mark.parametrize(("name", "status"), [("passed.json", 0), ("failed.json", 1)])
def test_a_conformance_report_is_read_whole(folder, name, status):
    run(TENON, "conform", "--merge", name, "--json", "now.json", status=status)
    then, now = (json.loads((folder / each).read_text()) for each in (name, "now.json"))
    for key in ("tier", "seed", "filters", "complete", "passed", "cases"):
        assert now[key] == then[key]
    assert then["summary"].items() <= now["summary"].items()


def test_a_conformance_report_as_a_baseline(folder):
    run(TENON, *RELU, "--baseline", "passed.json")
    assert "Relu" in run(
        TENON, *RELU, "--option", "frozen.most=0", "--baseline", "passed.json", status=1
    )


def test_a_reproducer(folder):
    run(TENON, *REPRODUCE)
    assert "wrong" in run(TENON, *REPRODUCE, *WRONG, status=1)


@pytest.mark.parametrize(
    ("pattern", "key", "command"),
    [
        ("frozen.json", "manifest_version", ("ops", "--plugin", "frozen.json")),
        ("waivers.json", "version", (*RELU, "--waivers", "waivers.json")),
        ("passed.json", "version", ("conform", "--merge", "passed.json")),
        ("reproducers/*/reproducer.json", "version", REPRODUCE),
    ],
)
def test_a_later_version_is_refused(folder, pattern, key, command):
    path = next(folder.glob(pattern))
    document = json.loads(path.read_text())
    assert document[key] == 1
    path.write_text(json.dumps(document | {key: 1000}))
    error = run(TENON, *command, status=2)
    assert path.name in error
    assert f'this Tenon reads "{key}": 1' in error


def test_a_later_opset_is_refused(folder):
    model = onnx.load("model.onnx")
    model.opset_import[0].version = 1000
    onnx.save(model, "model.onnx")
    assert "has opset 1000, and the last" in run(TENON, "inspect", "model.onnx", status=1)
