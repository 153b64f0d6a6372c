"""Saved graphs are valid ONNX, at the lowest opset, with the same results in ONNX Runtime."""

import model_set
import node_cases
import numpy as np
import onnx
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from small_models import make_model, run_program

import tenon

X = np.array([[-1, 2, -3], [4, -5, 6]], np.float32)


def written(graph):
    return onnx.ModelProto.FromString(graph.to_onnx())


def opset_of(model):
    (opset,) = model.opset_import
    assert opset.domain == ""
    return opset.version


def oracle_agrees(model, feeds, want):
    """False also if ONNX Runtime cannot run the model, as it cannot some of ONNX's own cases."""
    try:
        for a, b in zip(oracle.run(model, feeds), want, strict=True):
            if b.dtype == object:
                assert_array_equal(a, b)
            else:
                assert_allclose(a, b, rtol=1e-3, atol=1e-6, strict=True)
    except Exception as error:
        print(error)
        return False
    return True


@pytest.mark.parametrize("name", node_cases.NAMES)
def test_node_case(run, name):
    original = node_cases.model(name)
    saved = written(tenon.load(original))
    assert [port.name for port in saved.graph.input] == [p.name for p in original.graph.input]
    assert [port.name for port in saved.graph.output] == [p.name for p in original.graph.output]
    onnx.checker.check_model(saved, full_check=True)
    if [node.op_type for node in saved.graph.node] == [n.op_type for n in original.graph.node]:
        assert opset_of(saved) <= max(opset_of(original), 11)
    inputs = node_cases.arrays(name, "input", original.graph.input)
    want = node_cases.arrays(name, "output", original.graph.output)
    if inputs is not None and want is not None:
        feeds = {port.name: a for port, a in zip(original.graph.input, inputs, strict=True)}
        if not oracle_agrees(saved, feeds, want):
            assert not oracle_agrees(original, feeds, want)
            for a, b in zip(run(saved, feeds), run(original, feeds), strict=True):
                assert (a.dtype, a.shape) == (b.dtype, b.shape)
                assert a.tolist() == b.tolist() or a.tobytes() == b.tobytes()


@pytest.mark.parametrize(
    ("dtype", "body", "opset"),
    [
        ("f32", "Relu(x)", 7),
        ("bf16", "Relu(x)", 13),
        ("i8", "Relu(x)", 14),
        ("f32", "Erf(x)", 9),
        ("f32", "Gelu(x)", 20),
        ("f32", "ReduceMax(x, [1])", 7),
        ("f32", "ReduceMax(x, [-1])", 11),
        ("bool", "ReduceMax(x, [1])", 20),
        ("f32", "ReduceMax<noop_with_empty_axes = 1>(x)", 18),
        ("f32", "Softmax<axis = 1>(x)", 7),
        ("f32", "Softmax<axis = 0>(x)", 13),
        ("f32", "Reshape(x, [6])", 7),
        ("f32", "Reshape<allowzero = 1>(x, [6])", 14),
        ("f32", "Slice(x, [1], [2])", 7),
        ("f32", "Slice(x, [1], [2], [0], [2])", 10),
        ("f32", "Pad(x, [0, 1, 0, 1])", 7),
        ("f32", 'Pad<mode = "wrap">(x, [0, 1, 0, 1])', 19),
    ],
)
def test_lowest_opset(dtype, body, opset):
    graph = tenon.Graph.parse(f"({dtype}[2,3] x) => (y) {{ y = {body} }}")
    saved = written(graph)
    onnx.checker.check_model(saved, full_check=True)
    assert opset_of(saved) == opset
    if dtype == "f32":
        assert oracle_agrees(saved, {"x": X}, run_program(graph.compile("reference"), [X]))


@pytest.mark.parametrize(
    "body",
    [
        lambda x: tenon.ops.Transpose(x, perm=[]),
        lambda x: tenon.ops.Conv(x, [[[1, 2]]], pads=[], strides=[], dilations=[]),
        lambda x: tenon.ops.Conv(x, [[[1, 2]]], pads=[1, 1], auto_pad="VALID"),
    ],
)
def test_attributes_that_say_nothing_are_left_out(body):
    function, x = tenon.function(body), X[:, np.newaxis]
    saved = written(function.trace(x))
    onnx.checker.check_model(saved, full_check=True)
    assert oracle_agrees(saved, {"x": x}, [function(x).numpy()])


@pytest.mark.parametrize("op", ["RandomBits", "RandomUniform", "RandomNormal"])
def test_ops_of_tenon_become_standard_ones(op):
    graph = tenon.Graph.parse(f"(i64[2] state) => (y) {{ y = tenon.{op}(state, [3, 5]) }}")
    saved, feeds = written(graph), {"state": np.array([123456789012345, -7])}
    onnx.checker.check_model(saved, full_check=True)
    assert opset_of(saved) <= 18
    assert oracle_agrees(saved, feeds, run_program(graph.compile("reference"), feeds))


@pytest.mark.parametrize("name", model_set.MODELS)
def test_model_set(tmp_path, name):
    model, path = model_set.MODELS[name], tmp_path / "saved.onnx"
    try:
        tenon.load(model.ensure()).save(path)
    except ImportError as error:
        oracle.missing(f"{error.name}, of benchmarks/requirements-export.txt")
    onnx.checker.check_model(path, full_check=True)
    assert oracle_agrees(path, model.inputs(), oracle.run(model.path, model.inputs()))
    path.unlink()


def test_outputs_that_are_inputs_constants_or_repeated():
    model = make_model([helper.make_node("Neg", ["x"], ["y"])], {"x": X}, "xyw", 13, {"w": X})
    graph = tenon.load(model)
    graph.output(graph.value(graph.describe()["outputs"][1]["value"]), "again")
    saved = written(graph)
    onnx.checker.check_model(saved, full_check=True)
    assert [port.name for port in saved.graph.output] == ["x", "y", "w", "again"]
    assert oracle_agrees(saved, {"x": X}, [X, -X, X, -X])


def test_named_dimensions_and_a_file_saved_over_itself(tmp_path):
    path, w = tmp_path / "m.onnx", np.arange(3000, dtype=np.float32).reshape(3, -1)
    model = make_model([helper.make_node("MatMul", "xw", "y")], {"x": X}, "y", 13, {"w": w})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch size"
    onnx.save(model, path)
    graph = tenon.load(path)
    graph.save(path)
    assert onnx.load(path).graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch size"
    assert oracle_agrees(path, {"x": X}, [X @ w])
    assert_array_equal(run_program(graph.compile("reference"), [X])[0], X @ w)


def test_weights_past_two_gibibytes_go_beside_the_file(tmp_path):
    count = (2 << 30) + 5
    with (tmp_path / "w").open("wb") as file:
        file.seek(count - 1)
        file.write(b"\7")
    nodes = [helper.make_node("Gather", [name, "i"], [f"{name}_i"]) for name in ("w", "v")]
    v, feeds = np.arange(300), {"i": np.array([-1])}
    model = make_model(nodes, feeds, ["w_i", "v_i"], 13, {"v": v})
    w = model.graph.initializer.add(name="w", data_type=TensorProto.UINT8, dims=[count])
    w.data_location = TensorProto.EXTERNAL
    w.external_data.add(key="location", value="w")
    graph = tenon.load(model, external_dir=tmp_path)
    with pytest.raises(tenon.Error, match="2 GiB"):
        graph.to_onnx()
    graph.save(tmp_path / "m.onnx")
    try:
        onnx.checker.check_model(tmp_path / "m.onnx")
        weights = onnx.load(tmp_path / "m.onnx", load_external_data=False).graph.initializer
        offsets = [int(e.value) for w in weights for e in w.external_data if e.key == "offset"]
        assert [offset % 4096 for offset in offsets] == [0, 0]
        assert oracle_agrees(tmp_path / "m.onnx", feeds, [np.array([7], np.uint8), v[-1:]])
    finally:
        (tmp_path / "m.onnx.data").unlink()
