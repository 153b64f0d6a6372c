"""Plugins, loading, compiling and running."""

import concurrent.futures
import pickle
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import DIGITS, PLUGINS

import tenon

SUBTRACT = "(f32[n] a, f32[n] b) => (y, z) { y = a - b  z = -y }"
ENDLESS = "(f32[] x) => (y) { y = Loop(_, true, x) (i, going, s) => (going, t) { t = s + 1 } }"


def floats(*numbers):
    return np.array(numbers, np.float32)


@pytest.fixture(scope="module")
def digits():
    images = np.load(DIGITS / "images.npy")
    session = onnxruntime.InferenceSession(DIGITS / "digits.onnx")
    return images, session.run(None, {"images": images})[0]


@pytest.mark.parametrize("form", [lambda p: p, str, lambda p: p.read_bytes(), onnx.load])
def test_a_model_agrees_with_onnx_runtime(form, digits):
    images, expected = digits
    program = tenon.load(form(DIGITS / "digits.onnx")).compile()
    assert program.inputs == {"images": "f32[batch,1,8,8]"}
    tenon.testing.assert_close(program.run(images), [expected], model=True)
    assert {step["device"] for step in program.report()["steps"]} <= {"cpu:0", None}
    assert program.statistics()["runs"] == 1


def test_inputs_come_in_order_by_name_or_in_a_dict():
    program = tenon.Graph.parse(SUBTRACT).compile()
    a, b = floats(5), floats(3)
    for outputs in (
        program.run(a, b),
        program.run(a, b=[3]),
        program.run({"b": b, "a": tenon.asarray(a)}),
        program.run(floats(5, 9)[::2], b),
    ):
        assert [output.tolist() for output in outputs] == [[2], [-2]]


@pytest.mark.parametrize(
    ("inputs", "named", "error", "words"),
    [
        ([floats(1)], {}, tenon.InvalidError, r'lacks the input "b" \(f32\[n\]\)'),
        ([floats(1)] * 3, {}, tenon.InvalidError, "the program has 2"),
        ([floats(1)] * 2, {"a": floats(1)}, tenon.InvalidError, "given twice"),
        ([floats(1)], {"c": floats(1)}, tenon.NotFoundError, 'the model has "a", "b"'),
        ([floats(1), np.ones(1)], {}, ValueError, "convert it from f64 to f32"),
        ([floats(1), None], {}, tenon.InvalidError, 'input "b" must be f32'),
        ([floats(1), "one"], {}, tenon.InvalidError, 'input "b" must be f32'),
    ],
)
def test_wrong_inputs_are_named_and_never_taken_from_an_earlier_run(inputs, named, error, words):
    program = tenon.Graph.parse(SUBTRACT).compile()
    program.run(floats(1), floats(1))
    with pytest.raises(error, match=words):
        program.run(*inputs, **named)
    assert program.run(floats(2), floats(1))[0].tolist() == [1]


def test_each_status_has_its_exception(tmp_path):
    with pytest.raises(tenon.NotFoundError, match=r"none\.onnx"):
        tenon.load(tmp_path / "none.onnx")
    with pytest.raises(tenon.InvalidError):
        tenon.load(b"no model")
    graph = tenon.Graph.parse(SUBTRACT, runtime=tenon.Runtime(plugin_path=[PLUGINS]))
    with pytest.raises(tenon.InvalidError, match="no such option"):
        graph.compile(thread=1)
    with pytest.raises(tenon.UnsupportedError, match="cannot run on acme:0") as raised:
        graph.compile("acme")
    assert type(pickle.loads(pickle.dumps(raised.value))) is tenon.UnsupportedError
    with pytest.raises(tenon.OutOfMemoryError, match="budget"):
        graph.compile(memory_budget=1000).run(np.ones(1000, "f4"), np.ones(1000, "f4"))
    with pytest.raises(tenon.CancelledError):
        tenon.Graph.parse(ENDLESS).compile(run_timeout_ms=5).run(0)


def test_devices_and_plugins_are_listed():
    runtime = tenon.Runtime()
    assert [(d.id, d.kind, d.host_memory) for d in runtime.devices("cpu")] == [
        ("cpu:0", "cpu", True)
    ]
    assert runtime.load_plugin(PLUGINS / "acme.json") == ["acme"]
    assert runtime.plugins("acme")[0]["vendor"] == "Acme"
    assert "acme" not in [plugin["name"] for plugin in tenon.plugins("")]


def test_an_executor_keeps_bindings_and_writes_to_the_callers_memory():
    executor = tenon.Executor(tenon.Graph.parse(SUBTRACT).compile())
    a, out = floats(5, 6), floats(0, 0)
    executor.bind_input("a", a)
    executor.bind_input(1, [1, 1])
    executor.bind_output("z", out)
    assert executor.output_type("y") == "f32[2]"
    first = executor.run()[0]
    a += 10
    executor.start()
    executor.wait()
    assert (first.tolist(), executor.output("y").tolist()) == ([4, 5], [14, 15])
    assert out.tolist() == [-14, -15]
    for unfit in (floats(0, 0, 0, 0)[::2], first, first.numpy(), [0.0, 0.0]):
        with pytest.raises(tenon.InvalidError, match="dense, writable"):
            executor.bind_output("z", unfit)


def test_an_output_can_stay_on_its_device():
    runtime = tenon.Runtime(plugin_path=[PLUGINS])
    program = tenon.Graph.parse("(f32[1] x) => (y) { y = x + x }", runtime=runtime).compile(
        "opaque"
    )
    executor = tenon.Executor(program)
    executor.keep_on_device("y")
    (y,) = executor.run(executor.run(floats(1))[0])
    assert (y.device, program.statistics()["copies"], y.tolist()) == ("opaque:0", 1, [4])


def test_a_run_gives_up_the_interpreters_lock():
    executor = tenon.Executor(tenon.Graph.parse(ENDLESS).compile(run_timeout_ms=600_000))
    done = threading.Event()

    def cancel():
        while not done.wait(0.01):
            executor.cancel()

    thread = threading.Thread(target=cancel)
    thread.start()
    with pytest.raises(tenon.CancelledError, match="was cancelled"):
        executor.run(0)
    done.set()
    thread.join()


def test_threads_share_a_program(digits):
    images, expected = digits
    program = tenon.load(DIGITS / "digits.onnx").compile()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda batch: program.run(batch)[0], np.array_split(images, 50)))
    tenon.testing.assert_close(np.concatenate(parts), expected, model=True)


def test_a_program_pickles_with_its_devices_and_options():
    graph = tenon.Graph.parse(SUBTRACT)
    program = graph.compile("reference", shape={"a": [2], "b": [None]})
    graph.output(graph.constant(1), "added_later")
    copy = pickle.loads(pickle.dumps(program))
    assert (copy.report()["devices"], copy.inputs["a"]) == (["reference:0"], "f32[2]")
    assert [output.tolist() for output in copy.run([3, 4], [1])] == [[2, 3], [-2, -3]]
    restore, (version, *rest) = program.__reduce__()
    with pytest.raises(tenon.UnsupportedError, match="version 2"):
        restore(version + 1, *rest)


def test_weights_may_come_from_memory():
    model = onnx.load(DIGITS / "digits.onnx")
    weight = model.graph.initializer[0]
    data = weight.raw_data
    onnx.external_data_helper.set_external_data(weight, "w.bin")
    weight.ClearField("raw_data")
    loaded = tenon.load(model, external_data={"w.bin": data})
    assert data in loaded.to_onnx()


def test_a_graph_is_built_by_ops_on_its_values():
    graph = tenon.Graph()
    x = graph.input("x", "f32[n]")
    graph.output(tenon.ops.Relu(x * 2 - floats(1)), "y")
    assert graph.outputs == {"y": "f32[n]"}
    assert graph.compile().run([0, 3])[0].tolist() == [0, 5]


def test_a_part_of_the_placed_graph_runs_by_itself():
    graph = tenon.Graph.parse("(f32[2] x) => (y) { y = Abs(Neg(x)) }")
    placed = graph.compile("reference").placed_graph()
    negation = placed.describe()["nodes"][0]
    part = placed.extract(negation["inputs"], negation["outputs"])
    assert part.compile().run([1, -2])[0].tolist() == [-1, 2]


TWO_OUTPUTS = "(f32[2] x, f32[2] k) => (a, b) { inner = Neg(x)  a = Relu(inner)  b = inner * k }"


def test_a_constant_that_is_cast_like_an_input_is_folded():
    nodes = [
        onnx.helper.make_node("Constant", [], ["three"], value_int=3),
        onnx.helper.make_node("CastLike", ["three", "x"], ["like"]),
        onnx.helper.make_node("Mul", ["x", "like"], ["y"]),
    ]
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2]) for name in "xy")
    model = onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [x], [y]))
    program = tenon.load(model).compile("reference")
    assert [step["op"] for step in program.report()["steps"]] == ["Mul"]
    assert program.run(floats(1, 2))[0].tolist() == [3, 6]


def test_results_are_a_list_whose_items_also_have_names():
    results = tenon.Graph.parse(TWO_OUTPUTS).compile().run(np.float32([1, -2]), np.float32([3, 3]))
    a, b = results
    assert (results["a"] is a, results["b"] is b, results[-1:] == [b]) == (True, True, True)
    assert list(dict(pickle.loads(pickle.dumps(results)))) == ["a", "b"]
    with pytest.raises(tenon.NotFoundError, match='no output "c"; the program has "a", "b"'):
        results["c"]
    assert ("a" in results, "c" in results) == (True, False)
    first, _ = results.numpy()
    first += 1
    assert (first.tolist(), a.tolist()) == ([1, 3], [0, 2])


def test_a_program_computes_the_outputs_and_inner_values_that_it_is_compiled_for():
    graph = tenon.Graph.parse(TWO_OUTPUTS)
    program = graph.compile("cpu", outputs=["inner", "a"], fuse=False)
    for each in (program, pickle.loads(pickle.dumps(program))):
        results = each.run(np.float32([1, -2]), np.float32([3, 3]))
        assert [(k, v.tolist()) for k, v in dict(results).items()] == [
            ("inner", [-1, 2]),
            ("a", [0, 2]),
        ]
    assert "Mul" not in {op for step in program.report()["steps"] for op in step["ops"]}
    with pytest.raises(tenon.NotFoundError, match="nothing"):
        graph.compile(outputs=["nothing"])
    with pytest.raises(TypeError, match="distinct"):
        graph.compile(outputs=["a", "a"])


def test_inputs_come_from_an_archive_and_onnx_runtimes_call_is_explained(tmp_path):
    program = tenon.Graph.parse(TWO_OUTPUTS).compile()
    np.savez(tmp_path / "inputs.npz", k=np.float32([3, 3]), x=np.float32([1, -2]))
    feeds = np.load(tmp_path / "inputs.npz")
    assert program.run(feeds)["b"].tolist() == [-3, 6]
    for outputs in (["a"], None):
        with pytest.raises(TypeError, match=r"run\(feeds\).*compile\(outputs="):
            program.run(outputs, dict(feeds))


def test_a_compiled_file_brings_its_devices_shapes_and_state(tmp_path):
    text = """(f32[n,2] x, f32[2] sum) => (y, next) {
      next = sum + ReduceSum<keepdims = 0>(x, [0])  y = next * 2 }"""
    path = tmp_path / "sum.tenon"
    graph = tenon.Graph.parse(text)
    graph.save_compiled(path, "reference", shapes={"x": [(3, 2), (1, 2)]}, state={"sum": "next"})
    program = tenon.load(path.read_bytes()).compile(allow_compiling=False)
    assert program.report()["devices"] == ["reference:0"]
    for each in (program, pickle.loads(pickle.dumps(program))):
        executor = tenon.Executor(each)
        executor.run(np.ones((3, 2), np.float32))
        assert executor.run(np.ones((1, 2), np.float32))["y"].tolist() == [8, 8]
    assert tenon.load(path).compile("cpu").report()["devices"] == ["cpu:0"]
