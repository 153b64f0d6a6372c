"""What a valid file may hold."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.helper import make_node
from onnx.parser import parse_model
from small_models import make_model

import tenon

X = np.array([[-1, 2, -3], [4, -5, 6]], np.float32)
HEADER = '<ir_version: 10, opset_import: ["": 21, "local": 1]>\n'
LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>\n'


def constant_model(tensor=None, sparse=None):
    model = make_model([], {}, ["w"], opset=25)
    model.graph.initializer.extend([tensor] if tensor else [])
    model.graph.sparse_initializer.extend([sparse] if sparse else [])
    return model


@pytest.mark.parametrize("count", [0, 7, 5001])
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", range(1, 27), ids=TensorProto.DataType.Name)
def test_every_dtype_in_both_encodings(run, tmp_path, dtype, raw, count):
    numbers = np.resize([1, 1, 0.5, 0, 1], count)
    if dtype == TensorProto.STRING:
        want = np.array([f"é\0{number}" for number in numbers], object)
    else:
        want = numbers.astype(np.float32).astype(helper.tensor_dtype_to_np_dtype(dtype))
    if raw:
        tensor = numpy_helper.from_array(want, "w")
    else:
        tensor = helper.make_tensor("w", dtype, want.shape, want)
    want = numpy_helper.to_array(tensor)
    model = constant_model(tensor)
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    for source in (model, tmp_path / "m.onnx"):
        (got,) = run(source)
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        assert got.tolist() == want.tolist() or got.tobytes() == want.tobytes()


def test_bools_become_zero_or_one(run):
    tensor = TensorProto(name="w", data_type=TensorProto.BOOL, dims=[3], raw_data=b"\0\xff\2")
    assert run(constant_model(tensor))[0].tobytes() == b"\0\1\1"
    tensor = TensorProto(name="w", data_type=TensorProto.BOOL, dims=[3], int32_data=[0, 256, -1])
    assert run(constant_model(tensor))[0].tobytes() == b"\0\1\1"


def test_attribute_whose_zero_is_left_out(run):
    node = make_node("LeakyRelu", ["x"], ["y"])
    node.attribute.add(name="alpha", type=AttributeProto.FLOAT)
    assert_array_equal(run(make_model([node], {"x": X}, ["y"]), [X])[0], np.maximum(X, 0))


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
@pytest.mark.parametrize("values", [np.array([7, 8], np.int16), np.array(["a", "bc"], object)])
def test_sparse_constants(run, indices, values):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(values, "w"), numpy_helper.from_array(np.array(indices)), [2, 3]
    )
    zero = "" if values.dtype == object else 0
    want = [[zero, values[0], zero], [zero, zero, values[1]]]
    assert run(constant_model(sparse=sparse))[0].tolist() == want
    as_node = make_model([make_node("Constant", [], ["w"], sparse_value=sparse)], {}, ["w"])
    assert run(as_node)[0].tolist() == want


@pytest.mark.parametrize(
    ("name", "value"),
    [("int", 3), ("ints", [1, 2]), ("float", 0.5), ("floats", [0.5]), ("strings", ["a", ""])],
)
def test_short_forms_of_constant(run, name, value):
    node = make_node("Constant", [], ["w"], **{f"value_{name}": value})
    assert run(make_model([node], {}, ["w"]))[0].tolist() == value


def test_declared_types_of_results_are_not_believed():
    model = parse_model(HEADER + "g (float[n,3] x) => (float[9] y) <int8[7] t> {t=Neg(x) y=Neg(t)}")
    assert tenon.load(model).describe()["outputs"][0]["type"] == "f32[n,3]"


def test_model_saved_for_one_shape_runs_another():
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((5, 128), np.float32), rng.standard_normal((128, 4), np.float32)
    model = make_model([make_node("MatMul", ["x", "w"], ["y"])], {"x": x[:1]}, [], 13, {"w": w})
    model.graph.output.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 4]))
    graph = tenon.load(model)
    assert_allclose(graph.compile(shape={"x": (5, 128)}).run(x)[0].numpy(), x @ w, atol=1e-4)
    with pytest.raises(tenon.Error, match=r"\[1,128\]"):
        graph.compile().run(x)
    with pytest.raises(tenon.Error, match="MatMul"):
        graph.compile(shape={"x": (5, 127)})


def test_nodes_in_any_order_with_what_bodies_read(run):
    model = parse_model(
        HEADER
        + """g (float[2,3] x, bool c) => (float[2,3] y) {
          y = If(c) <then_branch = a () => (float[2,3] t) { t = Add(u, late)  u = Neg(x) },
                     else_branch = b () => (float[2,3] other) {}>
          late = Mul(other, x)
          other = Abs(x)
        }"""
    )
    assert_array_equal(run(model, [X, True])[0], np.abs(X) * X - X)
    assert_array_equal(run(model, [X, False])[0], np.abs(X))


def test_long_chain_written_backwards():
    count = 100_000
    model = make_model([], {"0": X}, [str(count)])
    for i in reversed(range(count)):
        model.graph.node.add(op_type="Neg", input=[str(i)], output=[str(i + 1)])
    assert tenon.load(model).describe(with_nodes=False)["outputs"][0]["type"] == "f32[2,3]"


NESTED = """g (float[2,3] x, int64 n) => (float[2,3] y, float[n,2,3] all) <float two = {2}> {
  outer = Abs(x)
  y, all = Loop(n, "", x) <body = step (int64 i, bool go, float[2,3] v)
      => (bool go, float[2,3] next, float[2,3] v) {
    zero = Constant<value_int = 0>()
    first = Equal(i, zero)
    next = If(first) <then_branch = a () => (float[2,3] t) { t = Add(v, outer) },
                      else_branch = b () => (float[2,3] e) { d = Mul(v, two)  e = Sub(d, x) }>
  }>
}"""

FUNCTIONS = f"""g (float[2,3] x) => (float[2,3] a, float[2,3] b, float[2,3] c) {{
  a = local.Leak(x)
  b = local.Twice<slope = 0.25>(x)
  c = local.Bound(x)
}}
{LOCAL} Leak <alpha: float = 0.5> (x) => (y) {{ y = LeakyRelu<alpha: float = @alpha>(x) }}
{LOCAL} Twice <slope> (x) => (y) {{
  t = local.Leak<alpha: float = @slope>(x)
  y = local.Leak(t)
}}
{LOCAL} Bound (x, low) => (y) {{ top = Constant<value_float = 3.0>()  y = Clip(x, low, top) }}"""


@pytest.mark.parametrize(
    ("text", "inputs"), [(NESTED, {"x": X, "n": np.array(3)}), (FUNCTIONS, {"x": X})]
)
def test_bodies_and_functions_before_and_after_saving(run, text, inputs):
    model = parse_model(HEADER + text)
    if text is NESTED:
        first = X + np.abs(X)
        want = [4 * first - 3 * X, np.stack([X, first, 2 * first - X])]
    else:
        want = [np.maximum(X, X / 2), np.maximum(X, X / 8), np.minimum(X, 3)]
    for got in (run(model, inputs), oracle.run(tenon.load(model).to_onnx(), inputs)):
        for a, b in zip(got, want, strict=True):
            assert_array_equal(a, b, strict=True)


def test_functions_have_overloads_and_their_own_opsets(run):
    functions = [
        helper.make_function(
            "local",
            "F",
            ["x"],
            ["y"],
            [make_node("Softmax", ["x"], ["y"], axis=0)],
            [helper.make_opsetid("", opset)],
            overload=str(opset),
        )
        for opset in (11, 13)
    ]
    nodes = [make_node("F", ["x"], [name], domain="local", overload=name) for name in ("11", "13")]
    old, new = run(make_model(nodes, {"x": X}, ["11", "13"], functions=functions), [X])
    assert_allclose(old, np.exp(X) / np.exp(X).sum(), rtol=1e-6)
    assert_allclose(new, np.exp(X) / np.exp(X).sum(0), rtol=1e-6)


def test_body_passed_to_a_function_reads_the_names_of_its_caller(run):
    branch = helper.make_graph([], "branch", [], [helper.make_empty_tensor_value_info("x")])
    choose = make_node("If", ["x"], ["y"])
    for name in ("then_branch", "else_branch"):
        choose.attribute.add(name=name, ref_attr_name="branch", type=AttributeProto.GRAPH)
    function = helper.make_function("local", "F", ["x"], ["y"], [choose], [], ["branch"])
    call = make_node("F", ["c"], ["y"], domain="local", branch=branch)
    inputs = {"x": X, "c": np.array(True)}
    assert_array_equal(run(make_model([call], inputs, ["y"], functions=[function]), inputs)[0], X)


def test_branch_that_does_not_fit_the_shapes_is_harmless_if_not_taken(run):
    model = parse_model(
        HEADER
        + """g (float[2,3] x) => (float[] y) <int64[1] one = {1}, int64[1] axes = {0}> {
          rows = Shape<end = 1>(x)
          single = Equal(rows, one)
          y = If(single) <then_branch = a () => (float[] t) { t = Squeeze(x, axes) },
                          else_branch = b () => (float[] e) { e = Identity(x) }>
        }"""
    )
    assert_array_equal(run(model, [X])[0], X)


def test_loop_whose_counter_is_declared_as_a_list(run):
    model = parse_model(
        HEADER
        + """g (int64 n) => (int64[n,2] y) {
          y = Loop(n, "") <body = step (int64[1] i, bool[1] go) => (bool[1] go, int64[2] pair) {
            pair = Concat<axis = 0>(i, i)
          }>
        }"""
    )
    assert run(model, [np.array(2)])[0].tolist() == [[0, 0], [1, 1]]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Binarizer", [X], {}),
        ("Binarizer", [X], {"threshold": 4.0}),
        ("ArrayFeatureExtractor", [X, np.array([[2, 0], [1, 1]])], {}),
        ("ArrayFeatureExtractor", [X[0], np.array([2, 0])], {}),
        ("ArrayFeatureExtractor", [np.stack([X, -X]), np.array([1])], {}),
    ],
)
def test_ops_of_the_ml_domain(run, op, inputs, attributes):
    feeds = dict(zip("ab", inputs, strict=False))
    node = make_node(op, list(feeds), ["y"], domain="ai.onnx.ml", **attributes)
    model = make_model([node], feeds, ["y"], opset_imports=[helper.make_opsetid(node.domain, 1)])
    assert_array_equal(run(model, feeds)[0], oracle.run(model, feeds)[0], strict=True)
