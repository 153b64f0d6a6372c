"""The plugin under the `tenon` command. Runs inside scripts/with-npu-simulator.sh."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

SOURCE = Path(os.environ["TENON_SOURCE_DIR"])
TENON = Path(os.environ["TENON_BUILD_DIR"]) / "bin" / "tenon"
DIGITS = SOURCE / "samples" / "digits"
sys.path.insert(0, str(SOURCE / "benchmarks"))

from model_set import MODELS  # noqa: E402


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TENON_NPU_SIMULATOR_LOG", str(tmp_path / "log"))
    return tmp_path / "log"


def tenon(*arguments, wrapper=()):
    done = subprocess.run([*wrapper, TENON, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "NPU simulator:" not in done.stderr
    return done.stdout


def plugin_report(wrapper=()):
    plugins = json.loads(tenon("devices", "--json", wrapper=wrapper))["plugins"]
    return next(plugin for plugin in plugins if plugin["name"] == "level_zero")


def reason_for_no_device(wrapper=()):
    report = plugin_report(wrapper)
    assert report["devices"] == []
    return report["reason"]


def with_loader(name):
    wrapper = [SOURCE / "scripts" / "with-npu-simulator.sh", "--loader", name]
    if subprocess.run([*wrapper, "true"]).returncode == 77:
        pytest.skip(f"there is no {name} loader")
    return wrapper


def check_run(path, inputs, devices, folder, tolerance=2e-2):
    """Runs a model, and compares each output with ONNX Runtime's."""
    flags = []
    for name, value in inputs.items():
        np.save(folder / f"{name}.npy", value)
        flags += ["--input", f"{name}={folder / name}.npy"]
    tenon("run", path, "--device", devices, "--output-dir", folder, *flags)
    for i, expected in enumerate(onnxruntime.InferenceSession(path).run(None, inputs)):
        error = np.abs(np.load(folder / f"output_{i}.npy") - expected).max()
        print(f"{path.name} output {i}: error {error / np.abs(expected).max():.1e} of the largest")
        assert error <= tolerance * np.abs(expected).max()


def kernel_steps(path, devices):
    steps = json.loads(tenon("inspect", path, "--device", devices, "--json"))["steps"]
    return [step for step in steps if step["kind"] == "kernel"]


def test_lists_a_simulated_half_precision_npu():
    (device,) = plugin_report()["devices"]
    assert (device["kind"], device["precision"], device["software"]) == ("npu", "half", True)
    assert "Simulated" in device["name"]


def test_says_what_to_install_without_a_loader(tmp_path, monkeypatch):
    (tmp_path / "libze_loader.so.1").write_text("not a library")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    reason = reason_for_no_device()
    assert "no Level Zero loader" in reason
    assert "libze1" in reason


def test_says_that_an_old_loader_is_too_old(monkeypatch):
    wrapper = with_loader("system")
    version = subprocess.run(["pkg-config", "--max-version=1.17.16", "libze_loader"])
    if version.returncode != 0:
        pytest.skip("the system's loader is recent")
    monkeypatch.setenv("TENON_NPU_SIMULATOR_FAULT", "absent")
    reason = reason_for_no_device(wrapper)
    assert "too old" in reason
    assert "1.17.17" in reason


@pytest.mark.parametrize("loader", ["system", "current"])
def test_looking_for_an_npu_leaves_the_gpus_to_the_application(monkeypatch, loader):
    monkeypatch.setenv("TENON_NPU_SIMULATOR_FAULT", "gpu")
    monkeypatch.setenv("PYTHONPATH", str(TENON.parents[1] / "python"))
    application = """
import ctypes, tenon
assert tenon.plugins("level_zero")[0]["devices"] == []
ze, drivers = ctypes.CDLL("libze_loader.so.1"), ctypes.c_uint32()
assert ze.zeInit(1) == 0 and ze.zeDriverGet(ctypes.byref(drivers), None) == 0 and drivers.value
"""
    subprocess.run([*with_loader(loader), sys.executable, "-c", application], check=True)


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ("absent", "found no NPU; install Intel's NPU driver"),
        ("old", "lacks ZE_extension_graph 1.8; update"),
        ("no-compiler", "intel-driver-compiler-npu"),
    ],
)
def test_says_what_is_wrong_with_the_driver(fault, advice, monkeypatch):
    monkeypatch.setenv("TENON_NPU_SIMULATOR_FAULT", fault)
    assert advice in reason_for_no_device(with_loader("current"))


def test_a_second_process_compiles_nothing(tmp_path, log):
    for _ in range(2):
        inputs = {"images": np.load(DIGITS / "images.npy")}
        check_run(DIGITS / "digits.onnx", inputs, "level_zero", tmp_path)
    assert log.read_text().split() == ["compile", "run", "load", "run"]


def test_a_compiled_file_needs_no_compile_and_no_cache(tmp_path, log):
    path = tmp_path / "digits.tenon"
    shapes = ["--shape=1x1x8x8", "--shape=360x1x8x8", "--option=cache_dir="]
    tenon("compile", DIGITS / "digits.onnx", "--device=level_zero", *shapes, "-o", path)
    assert log.read_text().split().count("compile") == 2
    log.unlink()
    tenon("run", path, "--input", DIGITS / "images.npy", "--output-dir", tmp_path, "--no-compile")
    assert log.read_text().split() == ["load", "run"]
    guesses = np.load(tmp_path / "output_0.npy").argmax(1)
    assert np.mean(guesses == np.load(DIGITS / "labels.npy")) > 0.97


def test_the_trace_shows_only_real_compiles(tmp_path):
    counts = []
    for _ in range(2):
        flags = ["--input", f"images={DIGITS / 'images.npy'}", "--trace", tmp_path / "trace.json"]
        tenon("run", DIGITS / "digits.onnx", "--device", "level_zero", *flags)
        events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        counts.append(sum(event["name"].endswith("for the NPU") for event in events))
    assert counts == [1, 0]


def test_a_node_name_stays_text_in_the_ir(tmp_path):
    model = onnx.load(DIGITS / "digits.onnx")
    for node in model.graph.node:
        node.name += "\"/><&' é"
    onnx.save(model, tmp_path / "named.onnx")
    inputs = {"images": np.load(DIGITS / "images.npy")[:2]}
    check_run(tmp_path / "named.onnx", inputs, "level_zero", tmp_path)


def test_what_the_compiler_prints_stays_out_of_json(monkeypatch):
    monkeypatch.setenv("TENON_NPU_SIMULATOR_REFUSE", "Relu")
    flags = ["--device", "level_zero,cpu", "--shape", "images=1x1x8x8", "--json"]
    report = json.loads(tenon("inspect", DIGITS / "digits.onnx", *flags))
    assert {op for step in report["steps"] if step["device"] == "cpu:0" for op in step["ops"]} == {
        "Relu"
    }
    assert "the Relu layer is refused" in report["fallbacks"][0]["reason"]


def model_path(name):
    """SqueezeNet is made from the `onnx` package; the others must have been downloaded."""
    model = MODELS[name]
    if name != "squeezenet" and not model.path.exists():
        pytest.skip(f"run benchmarks/model_set.py {name}")
    return model.ensure()


@pytest.mark.parametrize(
    "name",
    ["squeezenet", pytest.param("resnet50", id="big-resnet50"), pytest.param("vit", id="big-vit")],
)
def test_runs_as_one_compiled_subgraph(name, tmp_path, log):
    path = model_path(name)
    assert [step["op"] for step in kernel_steps(path, "level_zero")] == ["level_zero.Graph"]
    log.write_text("")
    check_run(path, MODELS[name].inputs(), "level_zero", tmp_path)
    assert log.read_text().split() in (["compile", "run"], ["load", "run"])


def test_big_minilm_has_every_matmul_on_the_npu(tmp_path, log):
    path = model_path("minilm")
    steps = kernel_steps(path, "level_zero,cpu")
    on_npu = [op for step in steps if step["device"] == "level_zero:0" for op in step["ops"]]
    in_model = [node.op_type for node in onnx.load(path).graph.node]
    assert on_npu.count("MatMul") == in_model.count("MatMul") > 0
    check_run(path, MODELS["minilm"].inputs((2, 16)), "level_zero,cpu", tmp_path)
    # No group was declined for its shapes and left to the processor.
    groups = sum(step["device"] == "level_zero:0" for step in steps)
    assert log.read_text().split().count("run") == groups


def test_big_quantised_minilm_scales_its_sums_on_the_processor(tmp_path):
    """Any rounding moves some activations by a whole step of 1/255, hence the tolerance."""
    inputs = MODELS["minilm_int8"].inputs((2, 16))
    check_run(model_path("minilm_int8"), inputs, "level_zero,cpu", tmp_path, tolerance=0.1)
