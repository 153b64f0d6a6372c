"""Plugins that have ops and no device, and ops whose decomposition depends on the node."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon

PLUGINS = Path(os.environ["TENON_TEST_PLUGIN_DIR"])
X = np.float32([1, -2, 3])


@pytest.fixture(params=[False, True], ids=["local", "isolated"])
def runtime(request):
    runtime = tenon.Runtime(isolate=request.param)
    for name in ("shelf", "doubler"):
        runtime.load_plugin(PLUGINS / f"{name}.json")
    return runtime


def parse(runtime, statements):
    return tenon.Graph.parse(f"(f32[3] x) => (y) {{ {statements} }}", runtime=runtime)


def run(program):
    (y,) = program.run({"x": X})
    return np.asarray(y)


def ops_of(program):
    return [step["op"] for step in program.report()["steps"] if step["kind"] == "kernel"]


def test_the_decomposition_follows_the_node(runtime):
    graph = parse(runtime, "y = org.example.Scale<by = 3>(org.example.Scale<by = 2>(x), x)")
    assert str(graph.outputs["y"]) == "f32[3]"
    np.testing.assert_array_equal(run(graph.compile("reference")), 7 * X)


@pytest.mark.parametrize(
    ("call", "op"),
    [("org.example.Scale<by = 2>(x)", "org.example.Scale"), ("doubler.Twice(x)", "Add")],
)
def test_only_the_op_of_a_library_is_saved_whole(runtime, call, op):
    saved = tenon.Graph.load(parse(runtime, f"y = {call}").to_onnx(), runtime=runtime)
    assert [node["op"] for node in saved.describe()["nodes"]] == [op]


@pytest.mark.parametrize(("operand", "constant"), [("x", 0), ("f32[1]{1}", 1)])
def test_the_callback_sees_what_is_constant(runtime, operand, constant):
    graph = parse(runtime, f"z, y = org.example.Scale<by = 1>({operand})")
    assert int(run(graph.compile("reference"))) == constant


def test_the_parts_are_optimised_with_their_neighbours(runtime):
    graph = parse(runtime, "y = org.example.Scale<by = 2>(x) - x * 2")
    assert ops_of(graph.compile("reference")) == ["Mul", "Sub"]


def test_the_parts_in_a_body_are_too(runtime):
    loop = "y = Loop(2, _, x) (i, on, v) => (on, w) { w = org.example.Scale<by = 2>(v) + v * 2 }"
    program = parse(runtime, loop).compile("reference")
    np.testing.assert_array_equal(run(program), 16 * X)
    (body,) = program.report()["steps"][-1]["bodies"]
    assert [step["op"] for step in body["steps"] if step["kind"] == "kernel"] == ["Mul", "Add"]


def test_a_device_that_claims_the_op_gets_it_whole(runtime):
    graph = parse(runtime, "y = org.example.Scale<by = 3>(org.example.Scale<by = 2>(x))")
    program = graph.compile("doubler,reference")
    assert ops_of(program) == ["org.example.Scale", "Mul"]
    np.testing.assert_array_equal(run(program), 6 * X)


@pytest.mark.parametrize(("device", "op"), [("doubler", "doubler.Twice"), ("reference", "Add")])
def test_a_device_may_have_such_an_op_of_its_own(runtime, device, op):
    program = parse(runtime, "y = doubler.Twice(x)").compile(device)
    assert ops_of(program) == [op]
    np.testing.assert_array_equal(run(program), 2 * X)


def test_a_decomposition_may_use_an_earlier_op(runtime):
    graph = parse(runtime, 'y = org.example.Any<text = "y = org.example.Scale<by = 5>(x)">(x)')
    np.testing.assert_array_equal(run(graph.compile("reference")), 5 * X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = org.example.Any<text = @text>(x)", "nor one that the plugin lists before it"),
        ("y = RandomNormalLike(x)", "the random op RandomNormalLike"),
        ("y = x +", "its decomposition: line 3, column 1: expected a value"),
        ("z = x", '"y" is not defined'),
        ("y = Cast<to = i32>(x)", "output y has dtype i32"),
        ("y = f32[3]{&x}", '"x" is not a constant'),
        ("c = u8[3]{1, 2, 3}  y = f32[1]{&c}", 'needs 4 bytes, and "c" has 3'),
        ("c = u8[1]{2}  y = bool[1]{&c}", r"cannot be read as bool\[1\]"),
    ],
)
def test_a_wrong_decomposition_is_an_error(runtime, text, message):
    with pytest.raises(tenon.Error, match=f"org.example.Any.*{message}"):
        parse(runtime, f'y = org.example.Any<text = "{text}">(x)')


def test_the_callback_may_refuse_a_node(runtime):
    with pytest.raises(tenon.Error, match=r"org\.example\.Scale.*: by must not be negative"):
        parse(runtime, "y = org.example.Scale<by = -1>(x)")


def test_a_constant_may_be_read_as_another_type(runtime):
    graph = parse(runtime, "c = u8[2]{0x21, 0xf3}  y = Cast<to = i32>(i4[2,2]{&c})")
    assert np.asarray(run(graph.compile("reference"))).tolist() == [[1, 2], [3, -1]]


@pytest.mark.parametrize(
    ("domains", "found"),
    [(["x", "org.example"], True), (["x"], False), ([], True), ("x", True), (["x", 1], True)],
)
def test_a_manifest_that_lists_domains_is_believed(tmp_path, domains, found):
    library = str(PLUGINS / "libtenon_shelf.so")
    manifest = {"manifest_version": 1, "name": "shelf", "domains": domains, "library": library}
    (tmp_path / "shelf.json").write_text(json.dumps(manifest))
    runtime = tenon.Runtime(plugin_path=[tmp_path])
    if found:
        parse(runtime, "y = org.example.Scale<by = 2>(x)")
    else:
        with pytest.raises(tenon.Error, match="there is no op"):
            parse(runtime, "y = org.example.Scale<by = 2>(x)")


def command(*arguments):
    program = PLUGINS.parent / "bin/tenon"
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def test_devices_lists_a_library_apart():
    text = command("devices", "--plugin", PLUGINS / "shelf.json").stdout
    libraries = text.partition("Op libraries:\n")[2].partition("\n\n")[0]
    assert "  shelf: org.example" in libraries.splitlines()
    assert text.count("shelf") == 1


def test_conform_runs_the_examples_of_a_library(tmp_path):
    report = tmp_path / "report.json"
    ended = command("conform", PLUGINS / "shelf.json", "--no-reproducers", "--json", report)
    assert ended.returncode == 1
    results = json.loads(report.read_text())["cases"]
    assert {each["id"]: each["outcome"] for each in results} == {
        "contract/load": "passed",
        "contract/binary/exports": "passed",
        "contract/binary/imports": "passed",
        "contract/handshake/side-effects": "passed",
        "contract/handshake/init-again": "passed",
        "contract/handshake/tables": "passed",
        "op/org.example.Any/f32/example": "unverified",
        "op/org.example.Drift/f32/example.0": "failed",
        "op/org.example.Scale/f32/example.0": "passed",
        "op/org.example.Scale/f32/example.1": "failed",
    }
