"""Files that cannot be loaded get an error that names the cause."""

import gzip
import io
import pickle
import struct
import zipfile

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.helper import make_node
from small_models import make_model

import tenon

X = np.ones((2, 3), np.float32)


def model_of(*nodes, **fields):
    return make_model(list(nodes), {"x": X, "c": np.array(True)}, ["y"], **fields)


GOOD = model_of(make_node("Add", ["x", "w"], ["y"]), constants={"w": np.ones((400, 2, 3), "f")})


def zipped():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("word", "contents"),
    {
        "empty": b"",
        "truncated": GOOD.SerializeToString()[:5000],
        "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
        "PyTorch": zipped(),
        "pickle": pickle.dumps({"weight": [1.0]}, protocol=2),
        "safetensors": struct.pack("<Q", 8) + b'{"w":{}}',
        "TensorFlow model": b"\n\x10\n\x01x\x12\x0bPlaceholder",
        "TensorFlow Lite": b"\x1c\0\0\0TFL3\0\0",
        "gzip": gzip.compress(GOOD.SerializeToString()),
        "web page": b"<!doctype html>\n<title>Not found</title>",
        "text": str(GOOD).encode(),
        "not ONNX": bytes(range(255, 0, -1)),
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_of_file(refused, tmp_path, word, contents):
    path = tmp_path / "model.onnx"
    path.write_bytes(contents)
    assert word in refused(path, str(path)).replace(str(path), "")


def test_missing_file_and_folder(refused, tmp_path):
    refused(tmp_path / "none.onnx", "none.onnx", error=tenon.NotFoundError)
    refused(tmp_path, "folder")


def test_every_prefix_of_a_file_is_refused(refused):
    data = model_of(make_node("Relu", ["x"], ["y"])).SerializeToString()
    for length in range(1, len(data)):
        refused(data[:length])


def test_one_error_lists_every_missing_op(refused):
    branch = helper.make_graph(
        [make_node("Inner", ["x"], ["t"])], "b", [], [helper.make_empty_tensor_value_info("t")]
    )
    function = helper.make_function("f", "F", ["x"], ["y"], [make_node("Called", ["x"], ["y"])], [])
    model = model_of(
        make_node("Fused", ["x"], ["a"], "first", domain="com.example"),
        make_node("Fused", ["a"], ["b"], domain="com.example"),
        make_node("If", ["c"], ["d"], then_branch=branch, else_branch=branch),
        make_node("F", ["d"], ["y"], domain="f"),
        functions=[function],
    )
    words = ["3 ops", 'com.example.Fused "first" and 1 more', "Inner", "Called"]
    refused(model, *words, error=tenon.UnsupportedError)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([make_node("Neg", ["t"], ["y"]), make_node("Neg", ["y"], ["t"])], ["cycle"]),
        ([make_node("Neg", ["y"], ["y"])], ["cycle"]),
        ([make_node("Neg", ["ghost"], ["y"], "n")], ['Neg "n"', '"ghost"']),
        ([make_node("Neg", ["x"], ["y"]), make_node("Abs", ["x"], ["y"])], ['"y"', "two values"]),
        ([make_node("Neg", ["x"], ["t"])], ['output "y"']),
        ([make_node("Neg", ["x"], ["y"], colour=1)], ["colour"]),
        ([make_node("Add", ["x", "c"], ["y"])], ["Add", "bool"]),
        ([make_node("If", ["c"], ["y"])], ["then_branch"]),
        ([make_node("Constant", [], ["y"])], ["one attribute"]),
    ],
)
def test_malformed_graphs(refused, nodes, words):
    refused(model_of(*nodes), *words)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"dims": [1 << 40], "raw_data": b"1234"}, ["needs 4398046511104 bytes", "holds 4"]),
        ({"dims": [1 << 40], "data_type": TensorProto.INT8, "int32_data": [1]}, ["holds 1"]),
        ({"dims": [1 << 40], "data_type": TensorProto.STRING}, ["holds 0"]),
        ({"dims": [1 << 40, 1 << 40]}, ["limit"]),
        ({"dims": [1] * 33, "float_data": [1]}, ["limit", "32"]),
        ({"dims": [-1]}, ["negative"]),
        ({"dims": [300], "raw_data": bytes(2000)}, ["holds 2000"]),
        ({"dims": [300], "data_type": TensorProto.INT32, "float_data": [0] * 300}, ["i32"]),
        ({"dims": [1], "data_type": TensorProto.STRING, "raw_data": bytes(16)}, ["strings"]),
        ({"data_type": 0}, ["no element type"]),
    ],
)
def test_sizes_are_checked_against_the_bytes_present(refused, fields, words):
    model = model_of()
    model.graph.initializer.add(**{"name": "y", "data_type": TensorProto.FLOAT, **fields})
    refused(model, 'initializer "y"', *words)


@pytest.mark.parametrize(
    ("indices", "dims", "word"),
    [([6], [2, 3], "outside"), ([[0, -1]], [2, 3], "outside"), ([0], [1 << 40], "limit")],
)
def test_bad_sparse_tensors(refused, indices, dims, word):
    model = model_of()
    tensors = [numpy_helper.from_array(np.array(a), "y") for a in ([1.0], indices)]
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*tensors, dims))
    refused(model, word)


def test_attribute_whose_value_is_in_another_field_than_its_types(refused):
    node = make_node("LeakyRelu", ["x"], ["y"])
    node.attribute.add(name="alpha", type=AttributeProto.FLOAT, i=3)
    refused(model_of(node), "LeakyRelu", '"alpha"', "type")


@pytest.mark.parametrize(
    "node",
    [
        make_node("Softmax", ["x"], ["y"], axis=[0]),
        make_node("Add", ["x", "x"], ["y"], broadcast=1.0),
        make_node("Binarizer", ["x"], ["y"], domain="ai.onnx.ml", threshold=4),
    ],
    ids=lambda node: node.op_type,
)
def test_attribute_of_the_wrong_type_that_an_upgrade_replaces(refused, node):
    refused(model_of(node, opset=6), node.op_type, node.attribute[0].name, "wrong type")


def test_function_or_input_of_a_body_that_is_there_twice(refused):
    twins = [
        helper.make_function("f", "F", ["x"], ["y"], [make_node(op, ["x"], ["y"])], [])
        for op in ("Neg", "Abs")
    ]
    refused(model_of(make_node("F", ["x"], ["y"], domain="f"), functions=twins), '"F"', "twice")
    ports = [helper.make_empty_tensor_value_info("v")] * 2
    body = helper.make_graph([], "body", ports, ports[:1])
    scan = make_node("Scan", ["x", "x"], ["y"], body=body, num_scan_inputs=2)
    refused(model_of(scan), "two inputs", '"v"')


def nested_ifs(depth):
    model = model_of()
    graph = model.graph
    for level in range(depth):
        node = graph.node.add(op_type="If", input=["c"], output=[graph.output[0].name])
        node.attribute.add(name="else_branch", type=5).g.output.add(name="x")
        graph = node.attribute.add(name="then_branch", type=5).g
        graph.output.add(name=f"y{level}")
    graph.node.append(make_node("Neg", ["x"], [graph.output[0].name]))
    return model


def test_nesting_limit(run, refused):
    np.testing.assert_array_equal(run(nested_ifs(24), [X, True])[0], -X)
    refused(nested_ifs(25), "limit", "24")


def chain_of_functions(length, calls, last):
    """F0 calls F1 `calls` times, and so on; the last calls `last`."""
    functions = []
    for i in range(length):
        op, domain = (f"F{i + 1}", "f") if i + 1 < length else last
        nodes = [make_node(op, [str(k)], [str(k + 1)], domain=domain) for k in range(calls)]
        functions.append(helper.make_function("f", f"F{i}", ["0"], [str(calls)], nodes, []))
    return model_of(make_node("F0", ["x"], ["y"], domain="f"), functions=functions)


def test_functions_are_measured_before_they_are_expanded(refused):
    refused(chain_of_functions(60, 2, ("Neg", "")), "limit", "2000000")
    refused(chain_of_functions(3000, 1, ("Neg", "")), "limit", "64")
    refused(chain_of_functions(3, 1, ("F0", "f")), "calls itself")
    model = chain_of_functions(16, 2, ("Neg", ""))
    model.functions[-1].node[0].name = "n" * 100_000
    refused(model, "limit", "2 GiB")
