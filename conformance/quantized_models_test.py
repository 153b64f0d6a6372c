"""`conform --model` and `compare` on models from ONNX Runtime's tools: sound integer arithmetic
passes, though its outputs are not those of `reference`, and faults do not."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization

BUILD = Path(os.environ["TENON_BUILD_DIR"])
SHAPE = [1, 3, 12, 12]
BLOCKS = 6


def residual_network(path):
    random = np.random.default_rng(0)
    nodes, weights = [], []

    def add(op, *inputs, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                weights.append(numpy_helper.from_array(value.astype("f"), f"w{len(weights)}"))
            names.append(value if isinstance(value, str) else weights[-1].name)
        name = f"{op}{len(nodes)}"
        nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def conv(x, channels):
        filters = random.normal(0, (9 * channels) ** -0.5, [12, channels, 3, 3])
        filters *= random.uniform(0.5, 2, [12, 1, 1, 1])
        return add("Conv", x, filters, random.normal(0, 0.2, 12), pads=[1, 1, 1, 1])

    x = add("Relu", conv("x", 3))
    for _ in range(BLOCKS):
        x = add("Relu", add("Add", conv(add("Relu", conv(x, 12)), 12), x))
    y = add("MatMul", add("Flatten", add("GlobalAveragePool", x)), random.normal(0, 1, [12, 40]))
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, SHAPE)],
        [helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, [1, 40])],
        weights,
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path
    )


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.inputs = iter(np.random.default_rng(1).uniform(-2, 2, [4, *SHAPE]).astype("f"))

    def get_next(self):
        x = next(self.inputs, None)
        return None if x is None else {"x": x}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    real = folder / "real.onnx"
    residual_network(real)
    kinds = quantization.QuantType
    for name, options in {
        "u8": {"activation_type": kinds.QUInt8},
        "i8": {"activation_type": kinds.QInt8},
        "qlinear": {
            "activation_type": kinds.QUInt8,
            "quant_format": quantization.QuantFormat.QOperator,
            "op_types_to_quantize": ["Conv", "MatMul"],
        },
    }.items():
        quantization.quantize_static(
            real, folder / f"{name}.onnx", Calibration(), per_channel=True, **options
        )
    quantization.quantize_dynamic(real, folder / "dynamic.onnx", weight_type=kinds.QUInt8)
    return folder


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tenon(status, *words):
    done = subprocess.run(
        [BUILD / "bin/tenon", *words], capture_output=True, errors="replace", check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def plugin(name):
    return BUILD / f"test-plugins/faults/{name}.so"


def conform(status, device, model, seed=0):
    """The outcome of each case, by what follows the model's name in its id."""
    target = ["--device", "cpu"] if device == "cpu" else [plugin(device)]
    flags = ["--model", model, "--filter", "model", "--seed", str(seed), "--json", "report.json"]
    tenon(status, "conform", *target, *flags)
    cases = json.loads(Path("report.json").read_text())["cases"]
    return {case["id"].removeprefix(f"model/{model.name}"): case["outcome"] for case in cases}


def compare(status, device, model):
    if device == "cpu":
        return tenon(status, "compare", model, "--device", "cpu")
    return tenon(status, "compare", model, "--plugin", plugin(device), "--device", "faulty,cpu")


@pytest.mark.parametrize("name", ["u8", "i8"])
@pytest.mark.parametrize("device", ["cpu", "integer", "short_multipliers", "fusing"])
def test_sound_devices_pass(models, device, name):
    model = models / f"{name}.onnx"
    for seed in range(2):
        outcomes = conform(0, device, model, seed)
        assert outcomes[""] == "passed"
        convolutions = [outcome for case, outcome in outcomes.items() if "/Conv/" in case]
        assert convolutions == ["passed"] * (2 * BLOCKS + 1)
    assert "agree with reference" in compare(0, device, model)


@pytest.mark.parametrize("name", ["qlinear", "dynamic"])
@pytest.mark.parametrize("device", ["cpu", "integer"])
def test_other_spellings_pass(models, device, name):
    model = models / f"{name}.onnx"
    if (device, name) != ("integer", "dynamic"):  # It would run no part of that.
        assert "passed" in conform(0, device, model).values()
    assert "agree with reference" in compare(0, device, model)


@pytest.mark.parametrize(
    "fault", ["always_42", "pads_with_zero", "first_scale_for_all", "fusion_pads_with_zero"]
)
def test_a_gross_fault_fails_the_whole_model_and_its_nodes(models, fault):
    outcomes = conform(1, fault, models / "u8.onnx")
    assert outcomes[""] == outcomes["/Conv/0"] == "failed"
    assert outcomes["/Add/0"] == "passed"
    assert 'Conv "Conv0"' in compare(1, fault, models / "u8.onnx").splitlines()[0]


@pytest.mark.parametrize(
    ("fault", "name", "case"),
    [
        ("truncates", "i8", "/Conv/0"),
        ("adds_a_quarter", "u8", "/Conv/0"),
        ("fusion_truncates", "u8", "/Conv/0"),
        ("truncates", "qlinear", "/QLinearConv/0"),
    ],
)
def test_a_bias_of_less_than_a_step_is_found(models, fault, name, case):
    model = models / f"{name}.onnx"
    assert conform(1, fault, model)[case] == "failed"
    output = compare(1, fault, model)
    assert "the rounding is biased" in output
    rerun = shlex.split(output.split("rerun: ")[1].splitlines()[0])[1:]
    assert "the rounding is biased" in tenon(1, *rerun)


def test_a_fault_that_needs_two_layers_is_found(models):
    """ONNX Runtime leaves no Relu in its models, so the layers here are the suite's own."""
    flags = ["--filter", "graph/qdq-chain/residual/u8/0", "--reproducers", "saved"]
    tenon(1, "conform", plugin("fusion_drops_last_relu"), *flags)
    (model,) = Path("saved").glob("*/model.onnx")
    outcomes = conform(1, "fusion_drops_last_relu", model)
    assert [case for case, outcome in outcomes.items() if outcome == "failed"] == [""]
    assert "Add" in compare(1, "fusion_drops_last_relu", model).splitlines()[0]
    again = ["--onnx-tests", "saved", "--filter", "onnx"]
    tenon(1, "conform", plugin("fusion_drops_last_relu"), *again)
    tenon(0, "conform", plugin("fusing"), *again)


def test_quantised_claims_count_as_coverage():
    Path("ops.txt").write_text("tenon.QuantizedIdentity u8 i8\n")
    flags = ["--filter", "op/tenon.QuantizedIdentity", "--require", "ops.txt"]
    tenon(0, "conform", plugin("integer"), *flags, "--json", "old.json", "--html", "page.html")
    assert "tenon.QuantizedIdentity" in Path("page.html").read_text()
    flags = ["--filter", "graph/qdq/Identity", "--baseline", "old.json"]
    output = tenon(1, "conform", plugin("fusing"), *flags)
    assert "coverage/lost/tenon.QuantizedIdentity/u8" in output
