"""What a file says for people and tools can be read, and survives saving."""

import stat

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array
from small_models import make_model

import tenon

LABELS = {"names": '["cat", "d\\"og"]', "größe": "<224>\n", "empty": ""}


def annotate(part, text):
    part.doc_string = f"About {text}."
    part.metadata_props.add(key="source", value=text)


@pytest.fixture
def model():
    x, weights = np.ones(300, np.float32), {"w": np.ones(300, np.float32), "b": np.float32(1)}
    nodes = [
        helper.make_node("Mul", "xw", "p", name="scale"),
        helper.make_node("Add", "pb", "y", name="shift"),
    ]
    fields = {"producer_name": "acme", "producer_version": "2", "domain": "com.acme"}
    made = make_model(nodes, {"x": x, "b": weights["b"]}, "y", 13, weights, **fields)
    made.model_version, made.doc_string = (3 << 48) + 1, "A model."
    helper.set_model_props(made, LABELS)
    graph = made.graph
    graph.value_info.append(helper.make_tensor_value_info("p", TensorProto.FLOAT, [300]))
    annotate(graph, "the graph")
    for kind in ("node", "input", "output", "initializer", "value_info"):
        for part in getattr(graph, kind):
            annotate(part, f"{kind} {part.name}")
    return made


def notes_of(model):
    graph = model.graph
    parts = [model, graph, *graph.node, *graph.input, *graph.output]
    parts += [*graph.initializer, *graph.value_info]
    return sorted((p.doc_string, [(e.key, e.value) for e in p.metadata_props]) for p in parts)


def test_applications_can_read_it(model):
    graph = tenon.load(model)
    assert graph.metadata == LABELS
    assert graph.describe()["doc"] == "About the graph."
    assert graph.describe()["model"] == {
        "producer": "acme",
        "producer_version": "2",
        "domain": "com.acme",
        "version": (3 << 48) + 1,
        "doc": "A model.",
        "metadata": LABELS,
    }
    assert tenon.Graph.parse("(f32[] x) => (x) {}").metadata == {}


def test_saving_keeps_all_of_it(model):
    saved = onnx.ModelProto.FromString(tenon.load(model).copy().to_onnx())
    onnx.checker.check_model(saved, full_check=True)
    assert notes_of(saved) == notes_of(model)
    assert (saved.model_version, saved.domain) == (model.model_version, model.domain)


def test_saving_keeps_denotations_and_the_docs_of_attributes():
    node = helper.make_node("Elu", "x", "y", alpha=0.5)
    node.attribute[0].doc_string = "Tuned."
    model = make_model([node], {"x": np.ones((1, 3), np.float32)}, "y", 13)
    model.graph.input[0].type.denotation = "IMAGE"
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    saved = onnx.ModelProto.FromString(tenon.load(model).to_onnx())
    assert saved.graph.input == model.graph.input
    assert saved.graph.node[0].attribute == node.attribute


def choice(output):
    """An If on a constant."""
    branches = {
        name: helper.make_graph(
            [helper.make_node("Constant", [], [output + name], value=from_array(np.float32(1)))],
            name,
            [],
            [helper.make_tensor_value_info(output + name, TensorProto.FLOAT, [])],
        )
        for name in ("then_branch", "else_branch")
    }
    return [
        helper.make_node("Constant", [], [output + "?"], value=from_array(np.array(True))),
        helper.make_node("If", [output + "?"], [output], **branches),
    ]


@pytest.fixture
def nested(model):
    """Has a body, and a call of a function that has one too."""
    function = helper.make_function("my", "F", [], "r", choice("r"), model.opset_import)
    function.attribute_proto.append(helper.make_attribute("k", 1))
    model.functions.append(function)
    model.opset_import.add(domain="my", version=1)
    model.graph.node.extend([*choice("c"), helper.make_node("F", [], "f", domain="my")])
    return model


def body_of(owner):
    return next(node for node in owner.node if node.op_type == "If").attribute[0].g


def document(part):
    part.doc_string = "Mine."


EXTRAS = {
    "training_info": [lambda m: m.training_info.add().algorithm.node.add()],
    "quantization_annotation": [
        lambda m: m.graph.quantization_annotation.add(tensor_name="p"),
        lambda m: body_of(m.graph).quantization_annotation.add(tensor_name="p"),
        lambda m: body_of(m.functions[0]).quantization_annotation.add(tensor_name="p"),
    ],
    'doc string "Mine."': [
        lambda m: document(m.functions[0]),
        lambda m: document(m.functions[0].node[0]),
        lambda m: document(m.functions[0].attribute_proto[0]),
        lambda m: document(m.functions[0].value_info.add(name="r?")),
        lambda m: document(body_of(m.functions[0])),
        lambda m: document(body_of(m.functions[0]).node[0]),
        lambda m: document(body_of(m.functions[0]).output[0]),
        lambda m: document(m.graph.node[-1]),
        lambda m: document(m.graph.node[2].attribute[0].t),
        lambda m: document(m.graph.value_info.add(name="w")),
    ],
    # Another node has the same, and keeps it.
    'metadata "source=node scale"': [
        lambda m: m.graph.node[-1].metadata_props.add(key="source", value="node scale"),
    ],
    "device configuration": [
        lambda m: m.configuration.add(name="pair", num_devices=2),
        lambda m: m.graph.node[0].device_configurations.add(configuration_id="pair"),
    ],
    'attribute "__mine"': [
        lambda m: m.graph.node[0].attribute.append(helper.make_attribute("__mine", 1)),
    ],
    'unused initializer "anchors"': [
        lambda m: m.graph.initializer.append(from_array(np.ones(4), "anchors")),
        lambda m: body_of(m.graph).initializer.append(from_array(np.ones(4), "anchors")),
    ],
    'unused function "G"': [lambda m: m.functions.add(domain="my", name="G")],
}


@pytest.mark.parametrize(("named", "add"), [(k, add) for k in EXTRAS for add in EXTRAS[k]])
def test_a_file_that_has_more_than_its_graph_is_not_written_over(nested, tmp_path, named, add):
    path, link = tmp_path / "model.onnx", tmp_path / "link.onnx"
    link.symlink_to(path)
    onnx.save(nested, path)
    tenon.load(path).save(link)
    add(nested)
    onnx.save(nested, path)
    graph = tenon.load(path)
    with pytest.raises(tenon.InvalidError, match=named):
        graph.save(link)
    assert onnx.load(path) == nested
    graph.save(tmp_path / "other.onnx")


def test_saving_keeps_the_permissions_and_the_link(model, tmp_path):
    real, link = tmp_path / "v1.onnx", tmp_path / "latest.onnx"
    real.touch(0o600)
    link.symlink_to(real.name)
    tenon.load(model).save(link)
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o600
    assert tenon.load(real).metadata == LABELS
