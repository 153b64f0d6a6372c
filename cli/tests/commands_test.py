"""What each command reports."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from harness import DIGITS, IMAGES, RELU_ONLY, error, parse, report, save, tenon

SPLIT = [*RELU_ONLY, "--device", "relu_only,cpu"]


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def test_version_and_help():
    assert re.fullmatch(r"tenon \d+\.\d+\.\d+ \(plugin ABI \d+\.\d+\)\n", tenon("--version").stdout)
    commands = re.findall(r"^  (\w+)  ", tenon("--help").stdout, re.MULTILINE)
    assert {"devices", "ops", "inspect", "run", "bench"} <= set(commands)
    for command in commands:
        assert f"Usage: tenon {command}" in tenon(command, "--help").stdout


def test_devices_lists_the_bundled_plugins_and_one_that_is_given_twice():
    plugins = report("devices", *RELU_ONLY, *RELU_ONLY)["plugins"]
    ids = [device["id"] for plugin in plugins for device in plugin["devices"]]
    assert [ids.count(name) for name in ("reference:0", "cpu:0", "relu_only:0")] == [1, 1, 1]
    assert all(each["devices"] or each["reason"] or each["op_library"] for each in plugins)
    assert re.search(r"^relu_only:0 +cpu +Relu only", tenon("devices", *RELU_ONLY).stdout, re.M)


def test_ops_tells_native_from_decomposed_from_unsupported():
    ops = by_name(report("ops", *RELU_ONLY, "--device", "relu_only")["ops"])
    assert ops["Relu"]["native"] == ["f32"]
    assert "f32" in ops["Conv"]["unsupported"]
    text = tenon("ops", "Relu", "Conv", *RELU_ONLY, "--device", "relu_only").stdout
    assert re.search(r"^Relu +composite +native: f32;.*made of: ", text, re.MULTILINE)
    assert re.search(r"^Conv +primitive +unsupported: f32", text, re.MULTILINE)
    assert "2 ops on relu_only:0" in text
    assert "1 native, 0 borrowed, 0 decomposed, 1 unsupported" in text


def test_ops_finds_the_library_that_defines_an_op():
    (op,) = report("ops", "com.microsoft.QuickGelu")["ops"]
    assert (op["name"], op["plugin"]) == ("com.microsoft.QuickGelu", "onnxruntime_ops")


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--device", "reference"],
        ["--threads", 2, "--validate", "--precision", "exact"],
        ["--option", "fuse=false"],
        SPLIT,
        [*SPLIT, "--isolate"],
    ],
    ids=["cpu", "reference", "validated", "unfused", "split", "isolated"],
)
def test_run_agrees_with_onnx_runtime(flags):
    result = tenon("run", DIGITS, f"--input=images={IMAGES}", "--output-dir", ".", *flags)
    expected = onnxruntime.InferenceSession(DIGITS).run(None, {"images": np.load(IMAGES)})[0]
    np.testing.assert_allclose(np.load("output_0.npy"), expected, atol=2e-4 * expected.max())
    summary = re.match(r"logits: f32\[360,10\]  min (\S+)  max (\S+)  mean (\S+)", result.stdout)
    statistics = [expected.min(), expected.max(), expected.mean()]
    assert list(map(float, summary.groups())) == pytest.approx(statistics, abs=1e-3)
    assert result.stderr == ""


def test_run_counts_nans_and_prints_large_integers_exactly():
    np.savez("x.npz", x=np.float32([-1, 4, 16]), n=np.int64(2**62 + 1))
    model = save("(float[3] x, int64 n) => (float[3] y, int64 m) { y = Sqrt(x) m = Neg(n) }")
    text = tenon("run", model, "--input", "x.npz").stdout
    assert "y: f32[3]  min 2  max 4  mean 3  1 NaN\n" in text
    assert f"m: i64[]\n  [{-(2**62) - 1}]\n" in text


@pytest.mark.parametrize("shape", ["x=5x2", "5x2", "x=?x2", "x=(5, 2)", "x=[5,2]"])
def test_shape_overrides_what_the_model_declares(shape):
    np.save("x.npy", np.ones((5, 2), np.float32))
    model = save("(float[1,2] x) => (float[1,2] y) { y = Neg(x) }")
    assert "y: f32[5,2]" in tenon("run", model, "--input", "x.npy", "--shape", shape).stdout


def test_inspect_shows_placement_reasons_and_memory():
    steps = report("inspect", DIGITS, *SPLIT)["steps"]
    assert [step["name"] for step in steps if step["device"] == "relu_only:0"] == ["relu1"]
    text = tenon("inspect", DIGITS, *SPLIT).stdout
    assert re.search(r"relu_only:0 +Relu +relu1 +f32\[batch,16,8,8\]", text)
    assert "rows of 4 are <too narrow>" in text
    assert re.search(r"relu_only:0 +1 node in 1 step\n", text)
    assert "fix them with --shape" in text
    assert "iB for a run" in tenon("inspect", DIGITS, "--shape", "4x1x8x8").stdout


def test_inspect_still_shows_the_types_of_a_model_that_cannot_be_placed():
    result = tenon("inspect", DIGITS, *RELU_ONLY, "--device", "relu_only", status=1)
    assert "images  f32[batch,1,8,8]" in result.stdout


def test_the_page_is_self_contained_and_names_stay_text():
    model = parse("(float[2] x) => (float[2] y) { y = Relu(x) }")
    name = model.graph.node[0].name = "</script><!--<b>{{data}}\x1b[2J"
    assert "\x1b" not in tenon("inspect", save(model), *SPLIT, "--html", "page.html").stdout
    page = Path("page.html").read_text()
    data = re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1]
    assert "<" not in data
    assert json.loads(data)["report"]["steps"][0]["name"] == name
    assert not re.search(r"\b(src|href)=|url\(|@import", page)


def test_bench_leaves_out_the_memory_of_the_process_that_starts_it():
    ballast = np.ones(512 << 20, np.uint8)
    result = report("bench", DIGITS, "--input", IMAGES, "--runs", 1)
    assert 0 < result["peak_resident_bytes"] < ballast.nbytes


def test_bench_reports_times_memory_and_ops():
    flags = ["--input", IMAGES, "--runs", 8, "--option", "fuse=false", "--trace", "trace.json"]
    result = report("bench", DIGITS, *flags)
    assert result["load_ms"] > result["compile_ms"] > 0
    assert result["first_run_ms"] > 0
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p90_ms"] <= result["max_ms"]
    assert (result["runs"], result["statistics"]["runs"]) == (8, 10)
    first_activation = 360 * 16 * 8 * 8 * 4
    assert first_activation < result["peak_bytes"] < result["peak_resident_bytes"]
    calls = {op["op"]: op["calls"] for op in result["ops"]}
    assert (calls["Conv"], calls["MaxPool"]) == (2, 2)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert sum(event.get("cat") == "run" for event in events) == 3
    assert re.search(r"^Conv +cpu:0 +2 +\S+ ms +\S+%$", tenon("bench", DIGITS, *flags).stdout, re.M)


def test_bench_warms_up_as_often_as_asked_and_can_leave_out_the_profile():
    result = report("bench", DIGITS, "--warmup", 3, "--seconds", 0, "--no-profile")
    assert result["statistics"]["runs"] == 1 + 3 + result["runs"]
    assert not result.get("ops")


def test_bench_sizes_made_up_inputs_by_the_names_of_dimensions():
    model = parse("(float[n,m] a, float[n,m] b) => (float[n,m] y) { y = Add(a, b) }")
    for value in model.graph.input:
        value.type.tensor_type.shape.dim[1].dim_param = 'Max(m, "1")'
    np.save("a.npy", np.ones((2, 3), np.float32))
    for flags in (["--shape", "b=2x3"], ["--input", "a=a.npy"]):
        inputs = report("bench", save(model), "--runs", 1, *flags)["inputs"]
        assert [entry["type"] for entry in inputs] == ["f32[2,3]"] * 2
    assert "assuming --shape a=1x1" in tenon("bench", save(model), "--runs", 1).stderr


def test_bench_asks_for_what_it_cannot_make_up():
    model = save("(string[2] x) => (string[2] y) { y = Identity(x) }")
    assert "--input x=FILE" in error("bench", model)


@pytest.mark.parametrize("command", [["inspect"], ["run", "--input", IMAGES]], ids=lambda c: c[0])
def test_trace_writes_a_timeline(command):
    tenon(*command, DIGITS, "--shape", "360x1x8x8", "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    categories = {event.get("cat") for event in events}
    assert "plan" in categories
    assert ("node" in categories) == (command[0] == "run")


def test_bench_takes_a_fraction_of_a_second():
    assert report("bench", DIGITS, "--seconds=0.05", "--no-profile")["runs"] >= 3
    for wrong in ("nan", "-0.5", "1s"):
        assert "takes a number" in error("bench", DIGITS, f"--seconds={wrong}")
