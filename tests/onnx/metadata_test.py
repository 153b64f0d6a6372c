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


def test_saving_keeps_the_permissions_and_the_link(model, tmp_path):
    real, link = tmp_path / "v1.onnx", tmp_path / "latest.onnx"
    real.touch(0o600)
    link.symlink_to(real.name)
    tenon.load(model).save(link)
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o600
    assert tenon.load(real).metadata == LABELS
