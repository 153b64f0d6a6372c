"""Inputs that have an initializer: constants, until a caller replaces them."""

import concurrent.futures
import pickle

import numpy as np
import onnx
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.helper import make_node
from onnx.parser import parse_model
from small_models import make_model, run_program

import tenon
import tenon.backend

HEADER = '<ir_version: 10, opset_import: ["" : 21]>'
RNG = np.random.default_rng(0)
X, W, OTHER_W = (RNG.random(shape, np.float32) for shape in [(2, 64), (64, 32), (64, 32)])
B, OTHER_B = RNG.random((2, 32), np.float32)
NODES = [make_node("MatMul", "xw", "p"), make_node("Add", "pb", "y")]
LAYER = make_model(NODES, {"w": W, "x": X, "b": B}, "y", 13, {"w": W, "b": B})
REPLACEMENTS = [{}, {"b": OTHER_B}, {"w": OTHER_W}, {"w": OTHER_W, "b": OTHER_B}, {}]


@pytest.fixture(scope="module", params=[False, True], ids=["local", "isolated"])
def load(request):
    runtime = tenon.Runtime(isolate=request.param)
    return lambda model: tenon.load(model, runtime=runtime)


def assert_as_oracle(runner, model, feeds):
    for got, want in zip(run_program(runner, feeds), oracle.run(model, feeds), strict=True):
        assert_allclose(got, want, rtol=1e-5, strict=True)


def test_they_are_listed_apart_and_never_taken_by_place(load):
    graph = load(LAYER)
    program = graph.compile()
    assert list(graph.inputs) == list(program.inputs) == ["x"]
    assert graph.defaults == {"w": tenon.TypeSpec("f32[64,32]"), "b": tenon.TypeSpec("f32[32]")}
    with pytest.raises(tenon.InvalidError, match="no input 1"):
        program.run(X, OTHER_W)


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_each_run_of_a_program_replaces_those_that_it_names(load, device):
    program = load(LAYER).compile(device)
    for replaced in REPLACEMENTS:
        assert_as_oracle(program, LAYER, {"x": X, **replaced})


def test_threads_replace_different_ones_at_once(load):
    program = load(LAYER).compile()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        work = pool.map(lambda r: assert_as_oracle(program, LAYER, {"x": X, **r}), REPLACEMENTS * 8)
        assert len(list(work)) == 40


def test_an_executor_keeps_a_replacement_until_none_restores_the_default(load):
    executor, b = tenon.Executor(load(LAYER).compile()), OTHER_B.copy()
    executor.bind_input("b", b)
    for _ in range(2):
        b += 1
        assert_allclose(executor.run(X)[0].numpy(), X @ W + b, rtol=1e-5)
    executor.bind_input("b", None)
    assert_allclose(executor.run()[0].numpy(), X @ W + B, rtol=1e-5)


def test_a_replacement_of_another_type_is_refused(load):
    program = load(LAYER).compile()
    with pytest.raises(tenon.InvalidError, match=r'"b" must be f32\[32\]'):
        program.run(X, b=B[:1])
    with pytest.raises(tenon.InvalidError, match="twice"):
        program.run({"x": X, "b": B}, b=B)


def test_one_that_is_not_replaced_costs_nothing():
    plain = make_model(NODES, {"x": X}, "y", 13, {"w": W, "b": B})
    program, twin = (tenon.load(model).compile(threads=1) for model in (LAYER, plain))
    assert run_program(program, [X])[0].tobytes() == run_program(twin, [X])[0].tobytes()
    assert program.report() == twin.report()
    assert program.statistics() == twin.statistics()


def test_replacing_compiles_once_and_within_the_budget():
    program = tenon.load(LAYER).compile(threads=1)
    program.run(X, b=OTHER_B)
    plans = program.statistics()["plans"]
    for replaced in ({}, {"b": B}, {}, {"b": OTHER_B}):
        program.run(X, **replaced)
    assert program.statistics()["plans"] == plans
    (memory,) = tenon.load(LAYER).compile(threads=1).report()["memory"]
    budget = memory["weight_bytes"] + memory["run_bytes"]
    with pytest.raises(tenon.OutOfMemoryError):
        tenon.load(LAYER).compile(threads=1, memory_budget=budget).run(X, w=OTHER_W)


def test_the_option_makes_an_ordinary_input_of_one(load):
    program = load(LAYER).compile(replace={"b": True}, shape={"b": (1,)})
    assert list(program.inputs) == ["x", "b"]
    assert_allclose(program.run(X, B[:1], w=OTHER_W)[0].numpy(), X @ OTHER_W + B[0], rtol=1e-5)
    with pytest.raises(tenon.NotFoundError, match='"x" with a default'):
        load(LAYER).compile(replace={"x": True})
    with pytest.raises(tenon.InvalidError, match="replace:b"):
        load(LAYER).compile(shape={"b": (1,)})


SHAPED = parse_model(
    HEADER + "g (float[6] x, int64[2] s) => (float[?,?] y) <int64[2] s = {2, 3}> {y = Reshape(x,s)}"
)
NESTED = parse_model(
    HEADER
    + """g (float[6] x, bool c, float[n] k, int64 times) => (float[6] y, float[n] k)
    <float[1] k = {2}, int64 times = {2}> {
      y = Loop(times, , x) <body = b (int64 i, bool go, float[6] v) => (bool on, float[6] w) {
        on = Identity(go)
        w = If(c) <then_branch = t () => (float[6] r) { r = Mul(v, k) },
                   else_branch = e () => (float[6] r) { r = Neg(v) }>
      }>
    }"""
)
OLD_RESIZE = parse_model(
    """<ir_version: 5, opset_import: ["" : 10]>
    g (float[1,6] x, float[2] s) => (float[?,?] y) <float[2] s = {1, 2}> { y = Resize(x, s) }"""
)
ROW = np.arange(6, dtype=np.float32)
HARD_CASES = [
    (SHAPED, {"x": ROW}, {"s": np.array([6, 1])}),
    (NESTED, {"x": ROW, "c": np.array(True)}, {"k": ROW + 1}),
    (NESTED, {"x": ROW, "c": np.array(False)}, {"times": np.array(3)}),
    (OLD_RESIZE, {"x": ROW[None]}, {"s": np.float32([1, 0.6])}),
]


@pytest.mark.parametrize(("model", "feeds", "replaced"), HARD_CASES)
def test_one_that_decides_a_shape_or_an_upgrade_or_is_read_in_a_body(load, model, feeds, replaced):
    program = load(model).compile()
    for each in (feeds, feeds | replaced, feeds):
        assert_as_oracle(program, model, each)


def test_an_upgrade_that_could_not_count_on_one_leaves_no_extra_step():
    assert [step["op"] for step in tenon.load(OLD_RESIZE).compile().report()["steps"]] == ["Resize"]


def test_the_output_has_the_shape_that_the_replacement_gives(load):
    executor, y = tenon.Executor(load(SHAPED).compile()), np.zeros((3, 2), np.float32)
    executor.bind_input("x", ROW)
    executor.bind_input("s", np.array([3, 2]))
    assert executor.output_type("y") == tenon.TypeSpec("f32[3,2]")
    executor.bind_output("y", y)
    executor.run()
    assert_array_equal(y.ravel(), ROW)


@pytest.mark.parametrize(
    ("model", "feeds", "replaced"), [(LAYER, {"x": X}, REPLACEMENTS[3]), *HARD_CASES]
)
def test_saving_and_pickling_keep_them(model, feeds, replaced):
    saved = onnx.ModelProto.FromString(tenon.load(model).to_onnx())
    onnx.checker.check_model(saved, full_check=True)
    assert {port.name for port in saved.graph.input} == {port.name for port in model.graph.input}
    program = pickle.loads(pickle.dumps(tenon.load(model).compile()))
    for each in (feeds, feeds | replaced):
        assert_as_oracle(program, model, each)
        assert_allclose(oracle.run(saved, each)[0], oracle.run(model, each)[0], rtol=1e-6)


def test_a_part_of_the_graph_keeps_those_that_it_reads():
    graph = tenon.load(LAYER)
    number = {value["name"]: i for i, value in enumerate(graph.describe()["values"])}
    assert list(graph.extract([], [number["p"]]).defaults) == ["w"]
    part = graph.extract([number["w"]], [number["y"]])
    assert (list(part.inputs), list(part.defaults)) == (["w", "x"], ["b"])


def test_onnxs_backend_interface_replaces_by_name():
    (y,) = tenon.backend.run_model(LAYER, {"x": X, "b": OTHER_B})
    assert_allclose(y, X @ W + OTHER_B, rtol=1e-5)
