"""The error for an op that Tenon lacks says what to do about it."""

import numpy as np
import pytest
from onnx import helper
from small_models import make_model

import tenon


def model_with(*ops):
    """A node for each "domain.Name"."""
    nodes = []
    for index, op in enumerate(ops):
        domain, _, name = op.rpartition(".")
        nodes.append(helper.make_node(name, ["x"], [f"y{index}"], domain=domain))
    return make_model(nodes, {"x": np.zeros(1, np.float32)}, ["y0"])


@pytest.mark.parametrize(
    ("op", "remedy"),
    [
        ("com.microsoft.nchwc.Conv", "ORT_ENABLE_BASIC"),
        ("com.microsoft.EPContext", "the model that it was made from"),
        ("com.microsoft.BeamSearch", "Export the decoder alone"),
        ("com.microsoft.SampleOp", "before ONNX Runtime's tools rewrote it"),
        ("ai.onnx.contrib.BertTokenizer", "in your application"),
        ("ai.onnx.ml.ZipMap", '"zipmap": False'),
        ("ai.onnx.ml.TreeEnsemble", "with Tenon as a provider"),
        ("ATen", "dynamo=True"),
        ("org.pytorch.aten.ATen", "dynamo=True"),
        ("EfficientNMS_TRT", "TensorRT"),
        ("relu", "Did you mean Relu?"),
        ("LayerNormalisation", "Did you mean LayerNormalization?"),
        ("Sofmax", "Did you mean Softmax?"),
        ("onnx.Relu", "give the node an empty domain"),
    ],
)
def test_the_remedy_follows_the_op(refused, op, remedy):
    listed, advice = refused(model_with(op), error=tenon.UnsupportedError).splitlines()[1:]
    assert listed.startswith(f'  {op} "y0"')
    assert remedy in advice


@pytest.mark.parametrize("op", ["Frobnicate", "Sun", "acme.Thing"])
def test_no_remedy_is_made_up(refused, op):
    assert len(refused(model_with(op), error=tenon.UnsupportedError).splitlines()) == 2


def test_a_remedy_is_not_repeated(refused):
    model = model_with("com.microsoft.nchwc.Conv", "com.microsoft.nchwc.ReorderInput")
    message = refused(model, "Likewise", error=tenon.UnsupportedError)
    assert message.count("ORT_ENABLE_BASIC") == 1
