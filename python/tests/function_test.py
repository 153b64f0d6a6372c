"""Traced functions, control flow, composite ops and extension types."""

import collections
import dataclasses
import gc
import pickle
import weakref

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import PLUGINS

import tenon
from tenon import ops
from tenon.testing import assert_close

Pair = collections.namedtuple("Pair", "low high")


@tenon.extension_type
@dataclasses.dataclass(frozen=True)
class Scaled:
    data: tenon.Tensor
    scale: float


@tenon.extension_type(name="test.Interval")
class Interval:
    def __init__(self, low, high):
        self._ends = Pair(low, high)

    def to_structure(self):
        return {"ends": self._ends}

    @classmethod
    def from_structure(cls, fields):
        return cls(*fields["ends"])


@tenon.function
def double(x):
    return x + x


def ones(*shape):
    return np.ones(shape, np.float32)


def test_there_is_one_trace_for_each_type_and_constant():
    seen = []

    @tenon.function
    def scale(x, by=2):
        seen.append((str(x.type), by))
        return x * by

    for x, by in [(ones(2), 2), (3 * ones(2), 2), (ones(3), 2), (ones(2), 2.0), (ones(2), 2)]:
        assert_close(scale(x, by=by), x * by)
    assert_close(scale(ones(2)), [2, 2])
    with tenon.Device("reference"):
        assert_close(scale(ones(2)), [2, 2])
    assert repr(seen) == repr([("f32[2]", 2), ("f32[3]", 2), ("f32[2]", 2.0)])


def test_named_dimensions_avoid_retracing():
    @tenon.function(signature=["f32[n,2]", "f32[n]"])
    def weigh(x, w):
        assert x.shape == ("n", 2)
        return (x * w[:, None]).reshape(ops.Shape(x)[0] * 2)

    for n in (1, 3, 0):
        assert_close(weigh(ones(n, 2), [2] * n), 2 * ones(2 * n))
    assert weigh.trace_count == 1
    with pytest.raises(tenon.InvalidError, match=r"w must be f32\[n\] with n = 3, and is f32\[1\]"):
        weigh(ones(3, 2), ones(1))
    with pytest.raises(tenon.InvalidError, match=r"x must be f32\[n,2\], and is f64\[1,2\]"):
        weigh(np.ones((1, 2)), ones(1))


def test_structures_and_constants_come_back_as_they_were():
    marker = object()

    @tenon.function
    def swap(*pairs, **named):
        return [Pair(p.high, p.low) for p in pairs], named

    named = {'a "b"': ones(1), "none": None, "text": "{'\0\\", "nan": -np.inf, "marker": marker}
    (pair,), back = swap(Pair(ones(1), 2 * ones(2)), **named)
    assert (type(pair), pair.low.tolist(), pair.high.tolist()) == (Pair, [2, 2], [1])
    assert back.pop('a "b"').tolist() == [1]
    assert back == {"none": None, "text": "{'\0\\", "nan": -np.inf, "marker": marker}
    assert tenon.function(lambda: "no tensors")() == "no tensors"
    with pytest.raises(TypeError, match="extension_type"):
        swap(bad={1})


def test_functions_nest_and_pickle_by_name():
    assert_close(tenon.function(lambda x: double(double(x)))(ones(1)), [4])
    assert pickle.loads(pickle.dumps(double)) is double


def test_each_instance_has_its_own_traces_and_is_not_kept_alive():
    class Layer:
        def __init__(self, by):
            self.by = by

        @tenon.function(signature=["f32[n]"])
        def __call__(self, x):
            return x * self.by

    layers = [Layer(2), Layer(3)]
    assert [layer([1] * n).tolist() for layer in layers for n in (1, 2)] == [
        [2],
        [2, 2],
        [3],
        [3, 3],
    ]
    assert layers[0].__call__.trace_count == 1
    alive = weakref.ref(layers.pop())
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (lambda x: x if x[0] > 0 else -x, r"tenon\.cond\(condition, if_true, if_false\)"),
        (lambda x: [x for _ in range(x[0])], "tenon.while_loop"),
        (lambda x: list(x), r"Shape\(x\)\[0\]"),
        (lambda x: np.asarray(x), "Use tenon.ops"),
    ],
)
def test_python_cannot_read_a_traced_value_and_is_told_what_to_write(body, advice):
    with pytest.raises(tenon.TracedValueError, match=advice):
        tenon.function(body, signature=["i64[n]"])([1])
    assert not tenon.is_tracing()


def test_a_value_cannot_leave_its_branch_by_the_side():
    def leak(x):
        kept = []
        tenon.cond(x > 0, lambda: kept.append(x + 1), lambda: None)
        return kept[0]

    with pytest.raises(tenon.InvalidError, match="return it from there"):
        tenon.function(leak)(ones(1))


def collatz(n):
    def step(n, steps):
        return tenon.cond(n % 2 == 0, lambda m: m // 2, lambda m: 3 * m + 1, n), steps + 1

    return tenon.while_loop(lambda n, _: n > 1, step, (n, 0))[1]


def test_control_flow_is_the_same_at_once_traced_and_in_onnx_runtime(tmp_path):
    traced = tenon.function(collatz, signature=["i64[]"])
    traced.save(tmp_path / "collatz.onnx")
    onnx.checker.check_model(tmp_path / "collatz.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "collatz.onnx")
    for start, steps in [(1, 0), (6, 8), (27, 111)]:
        assert collatz(start).item() == traced(start).item() == steps
        assert session.run(["output"], {"n": np.array(start)})[0] == steps
    assert traced.trace_count == 1


@pytest.mark.parametrize("mode", [lambda f: f, tenon.function], ids=["at once", "traced"])
def test_loops_nest_grow_and_stop(mode):
    def table(step):
        def row(rows):
            sums = tenon.while_loop(lambda s: s[0] < 3, lambda s: s + step, step * 0)
            return ops.Concat([rows, sums], axis=0)

        return tenon.while_loop(lambda _: True, row, step, max_iterations=2)

    assert mode(table)(tenon.asarray([2])).tolist() == [2, 4, 4]
    with pytest.raises(tenon.InvalidError, match=r"i64\[\] is not f32\[\]"):
        mode(lambda: tenon.while_loop(lambda i: i < 1, lambda i: 1.0, 0))()
    with pytest.raises(tenon.InvalidError, match=r"must be one bool, and is bool\[2\]"):
        mode(lambda x: tenon.cond(x > 0, lambda: 1, lambda: 2))(tenon.asarray([1, 2]))


def test_branches_may_differ_in_shape_only():
    pick = tenon.function(lambda c, x, other: tenon.cond(c, lambda: x, lambda: other(x)))
    assert pick(np.False_, ones(3), lambda x: x[:1]).shape == (1,)
    with pytest.raises(tenon.InvalidError, match="branches must give one type"):
        pick(np.True_, ones(3), lambda x: (x, x))


def test_a_graph_is_traced_for_examples_or_types():
    split = tenon.function(lambda pair, k: {"sum": pair.low + pair.high * k})
    graph = split.trace(Pair(ones(2), ones(1)), 3)
    assert graph.inputs == {"pair.low": "f32[2]", "pair.high": "f32[1]"}
    assert graph.outputs == {"output.sum": "f32[2]"}
    assert double.trace(tenon.TypeSpec("u8[n]")).outputs == {"output": "u8[n]"}
    with pytest.raises(tenon.InvalidError, match="a signature or an example for x"):
        double.trace()


def test_a_composite_op_runs_everywhere_and_a_plugin_may_have_its_kernel():
    @tenon.function
    def cube(x):
        """x to the third."""
        return x * x * x

    with tenon.Device("cpu", runtime=tenon.Runtime(plugin_path=[PLUGINS])):
        op = cube.register_op("demo.Cube", signatures=[["f32[*]"], ["i32[*]"]])
        assert op is ops.demo.Cube
        assert op.__doc__.startswith("x to the third.")
        assert op(np.array([2], "i4")).tolist() == [8]
        graph = tenon.function(lambda x: op(x)).trace(ones(2))
    for device, expected in [("opaque", {"Mul"}), ("cuber,cpu", {"demo.Cube"})]:
        program = graph.compile(device, fuse=False)
        assert {step["op"] for step in program.report()["steps"]} == expected
        assert program.run([2, -3])[0].tolist() == [8, -27]
    session = onnxruntime.InferenceSession(graph.to_onnx())
    assert session.run(None, {"x": 2 * ones(2)})[0].tolist() == [8, 8]


def test_an_extension_type_has_its_own_type_spec():
    scaled = Scaled(tenon.asarray([1.0, 2.0]), 0.5)
    assert tenon.type_of(scaled) == 'Scaled{data:f32[2],scale:"0.5"{}}'
    value = tenon.function(
        lambda s: s.data * s.scale, signature=['Scaled{data:f32[n],scale:"0.5"{}}']
    )
    assert value(scaled).tolist() == [0.5, 1]
    assert value(Scaled(ones(1), 0.5)).tolist() == [0.5]
    assert (list(value.trace().inputs), value.trace_count) == (["s.data"], 1)
    with pytest.raises(tenon.InvalidError, match="must be Scaled"):
        value(Scaled(ones(1), 2.0))
    with pytest.raises(tenon.InvalidError, match="has the name Scaled"):
        tenon.extension_type(name="Scaled")(Interval)


@pytest.mark.parametrize("mode", [lambda f: f, tenon.function], ids=["at once", "traced"])
def test_extension_types_pass_through_branches_and_loops(mode):
    def halve(interval):
        low, high = interval._ends
        middle = (low + high) / 2
        return tenon.cond(
            middle * middle < 2, lambda: Interval(middle, high), lambda: Interval(low, middle)
        )

    def bisect(start):
        return tenon.while_loop(lambda i: i._ends.high - i._ends.low > 0.01, halve, start)

    found = mode(bisect)(Interval(tenon.asarray(0.0), tenon.asarray(2.0)))
    assert [end.item() for end in found._ends] == [181 / 128, 182 / 128]


def test_indexed_slices_add_up():
    slices = tenon.IndexedSlices([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], [2, 0, 2], [3, 2])
    spec = "IndexedSlices{values:f32[n,2],indices:i64[n],dense_shape:i64[2]}"
    negate = tenon.function(
        lambda s: tenon.IndexedSlices(-s.values, s.indices, s.dense_shape), signature=[spec]
    )
    assert negate(slices).to_dense().tolist() == [[-3, -4], [0, 0], [-6, -8]]
    assert tenon.function(lambda s: s.to_dense())(slices).tolist() == [[3, 4], [0, 0], [6, 8]]
