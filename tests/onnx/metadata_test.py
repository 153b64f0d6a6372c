"""What a file says for people and tools can be read, and survives saving."""

import stat

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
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


def add_training(model):
    model.training_info.add().algorithm.name = "descent"


def add_quantization(model):
    model.graph.quantization_annotation.add(tensor_name="p")


def add_function(model):
    body, opsets = [helper.make_node("Neg", "a", "b")], model.opset_import
    model.functions.append(helper.make_function("my", "F", "a", "b", body, opsets, doc_string="A."))


@pytest.mark.parametrize(
    ("add", "named"),
    [
        (add_training, "training_info"),
        (add_quantization, "quantization_annotation"),
        (add_function, "functions' doc strings"),
    ],
)
def test_a_file_that_has_more_than_its_graph_is_not_written_over(model, tmp_path, add, named):
    path, link = tmp_path / "model.onnx", tmp_path / "link.onnx"
    link.symlink_to(path)
    onnx.save(model, path)
    tenon.load(path).save(link)
    add(model)
    onnx.save(model, path)
    graph = tenon.load(path)
    with pytest.raises(tenon.InvalidError, match=named):
        graph.save(link)
    assert onnx.load(path) == model
    graph.save(tmp_path / "other.onnx")


def test_saving_keeps_the_permissions_and_the_link(model, tmp_path):
    real, link = tmp_path / "v1.onnx", tmp_path / "latest.onnx"
    real.touch(0o600)
    link.symlink_to(real.name)
    tenon.load(model).save(link)
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o600
    assert tenon.load(real).metadata == LABELS
