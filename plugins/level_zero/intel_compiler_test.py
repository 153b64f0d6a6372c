"""Graphs and models under Intel's real compiler. Nothing is executed there."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(os.environ["TENON_SOURCE_DIR"])
TENON = Path(os.environ["TENON_BUILD_DIR"]) / "bin" / "tenon"
RIG = SOURCE / "scripts" / "with-npu-simulator.sh"
sys.path.insert(0, str(SOURCE / "benchmarks"))

from model_set import DECODERS, MODELS  # noqa: E402

# As one layer for each node, each of these is refused, or crashes or hangs the compiler.
HARD_GRAPHS = [
    "(bool[3,5,3,5,4,5] x) => (y) { y = Transpose<perm = [0, 3, 5, 1, 2, 4]>(x) }",
    "(i32[1,8,2,3] x) => (y) { y = DepthToSpace<blocksize = 2>(x) }",
    "(f32[1,1,2,1,3,1] a, f32[5,1,1,1,3] b) => (y, z) { y = Equal(a, b)  z = Div(a, b) }",
    "(f32[1,3,3,16,64] a, f32[1,3,1,64,16] b) => (y) { y = MatMul(a, b) }",
    "(f32[5,1,4,9] a, f32[3,9,14] b) => (y) { y = MatMul(a, b) }",
    "(f32[2,1,5,1] a, f32[2,1,2] b) => (y) { y = Sub(a, b) }",
    "(f32[4,1,12] a, f32[4,3,1] b) => (y) { y = Min(a, b) }",
    "(f32[2,3,4] x, f32[3,1] slope) => (y) { y = PRelu(x, slope) }",
    "(f32[5,6] x) => (y) { y = Slice(x, [-1, -1], [-9, -9], [0, 1], [-1, -2]) }",
    "(bool[4] c, bool[4] a, bool[4] b) => (y) { y = Where(c, a, b) }",
    "(f32[1,2,6,6] x) => (y) { y = AveragePool<kernel_shape = [3, 3], pads = [2, 1, 0, 1]>(x) }",
    "(f32[70001,2,2,2] x) => (y) { y = MaxPool<kernel_shape = [2, 2]>(x) }",
    "(f32[4,4] x) => (y) { y = Add(Neg(x), f32[4]{1, 2, 3, 4}) }",
    "(f32[13,14] x) => (y) { y = LpNormalization<axis = 0>(x - ReduceMean(x, [0])) }",
]
COMPILE = (
    "import sys, tenon\nfor text in sys.argv[1:]: tenon.Graph.parse(text).compile('level_zero')"
)


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TENON_PYTHON", sys.executable)


def rig(*arguments):
    done = subprocess.run([RIG, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip(done.stderr)
    return done


def assert_all_compile(*command, chip="lunar-lake"):
    done = rig(f"--intel-compiler={chip}", *command)
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    return done.stdout


def test_graphs_that_are_hard_for_it():
    printed = assert_all_compile(sys.executable, "-c", COMPILE, *HARD_GRAPHS)
    assert f"took {len(HARD_GRAPHS)} of {len(HARD_GRAPHS)} graphs" in printed


def test_a_graph_that_it_refuses_fails_the_rig():
    spoil = """
import os, pathlib
(graph,) = pathlib.Path(os.environ["TENON_NPU_SIMULATOR_KEEP"]).iterdir()
graph.write_bytes(graph.read_bytes().replace(b'"ReLU"', b'"Nope"'))
"""
    text = "(f32[2] x) => (y) { y = Relu(x) }"
    done = rig("--intel-compiler", sys.executable, "-c", COMPILE + spoil, text)
    assert done.returncode == 1
    assert "was refused" in done.stdout
    assert "Nope(FP32[2])" in done.stdout


def test_a_sample_of_the_quick_tier():
    assert_all_compile(TENON, "conform", "--device", "level_zero", "--shard", "1/97")


def test_big_all_of_the_quick_tier():
    assert_all_compile(TENON, "conform", "--device", "level_zero", "--timeout", "300")


def assert_products_are_on_the_npu(printed):
    report, _ = json.JSONDecoder().raw_decode(printed)
    products = {"Attention", "Conv", "Gemm", "MatMul"}
    devices = {
        step["device"]
        for step in report["steps"]
        if products & {op.removeprefix("tenon.Quantized") for op in step["ops"]}
    }
    assert devices == {"level_zero:0"}
    assert report["fallbacks"] == []


@pytest.mark.parametrize("name", ["resnet50", "vit", "minilm", "mobilenetv2_u8", "mobilenetv2_i8"])
def test_big_models_for_every_chip(name):
    model = MODELS[name]
    if not model.path.exists():
        pytest.skip(f"run benchmarks/model_set.py {name}")
    shapes = [f"--shape={key}={'x'.join(map(str, x.shape))}" for key, x in model.inputs().items()]
    inspect = [TENON, "inspect", model.path, "--device", "level_zero,cpu", "--json", *shapes]
    assert_products_are_on_the_npu(assert_all_compile(*inspect, chip="all"))


def test_big_a_language_models_decode_step_for_every_chip():
    path = DECODERS["smollm2_int4"].path / "model.onnx"
    if not path.exists():
        pytest.skip("run benchmarks/model_set.py smollm2_int4")
    decode = """
import json, sys, tenon
cache = "past_key_values.*"
program = tenon.load(sys.argv[1]).compile(
    "level_zero,cpu", state={cache: "present.*"}, state_axis={cache: 2}, state_capacity=1024
)
tenon.Executor(program).run(input_ids=[[504]], attention_mask=[[1]])
print(json.dumps(program.report()))
"""
    assert_products_are_on_the_npu(
        assert_all_compile(sys.executable, "-c", decode, path, chip="all")
    )
