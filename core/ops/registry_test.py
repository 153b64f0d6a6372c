"""Compares what `tenon ops --json` reports with ONNX's schemas and with the generated files."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import write_op_files
from onnx import TensorProto, defs, helper

OPSET = 29
# The importer rewrites what came after opset 26 in these. tests/onnx/later_opsets_test.py tries it.
REWRITTEN = {"BitShift", "Celu", "Compress", "Einsum", "GatherND", "Gemm", "HammingWindow", "Mod"}
REWRITTEN |= {"MeanVarianceNormalization", "OneHot", "Range", "ReverseSequence", "ScatterElements"}
REWRITTEN |= {"ScatterND", "SpaceToDepth", "Unique"}
# Opset 28 took integers away from these, and a released op keeps them.
NARROWED = {"ReduceLogSum", "ReduceLogSumExp"}
# The importer turns the first two into their successors.
NOT_DEFINED = {"Scatter", "Upsample", "ImageDecoder"}
WORDS = {"float": "f32", "double": "f64", "float16": "f16", "bfloat16": "bf16"}
PREFIXES = {"uint": "u", "int": "i", "float": "f", "complex": "c"}
KINDS = {"tensor": "tensor", "seq": "sequence", "optional": "optional"}

SCHEMAS = {
    schema.name: schema
    for schema in sorted(defs.get_all_schemas_with_history(), key=lambda s: s.since_version)
    if schema.domain == ""
    and schema.since_version <= (26 if schema.name in REWRITTEN | NARROWED else OPSET)
    and schema.name not in NOT_DEFINED
}


@pytest.fixture(scope="module")
def report():
    tenon = Path(os.environ["TENON_BUILD_DIR"]) / "bin/tenon"
    return json.loads(subprocess.check_output([tenon, "ops", "--device", "reference", "--json"]))


@pytest.fixture(scope="module")
def ops(report):
    return {op["name"]: op for op in report["ops"] if "." not in op["name"]}


def dtype_name(onnx_type):
    name = onnx_type.rstrip(")").split("(")[-1]
    assert hasattr(TensorProto, name.upper())
    for prefix, short in PREFIXES.items():
        if name.startswith(prefix) and name not in WORDS:
            return short + name.removeprefix(prefix)
    return WORDS.get(name, name)


def test_the_ops_are_onnxs(ops):
    assert set(ops) == set(SCHEMAS)


@pytest.mark.parametrize("name", SCHEMAS)
def test_inputs_and_outputs(ops, name):
    op, schema = ops[name], SCHEMAS[name]
    assert (len(op["inputs"]), len(op["outputs"])) == (len(schema.inputs), len(schema.outputs))
    pairs = list(zip(op["inputs"] + op["outputs"], schema.inputs + schema.outputs, strict=True))
    allowed = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    for ours, theirs in pairs:
        option = theirs.option.name
        assert ours["variadic"] == (option == "Variadic")
        assert ours["optional"] == (option == "Optional" or theirs.min_arity == 0)
        types = allowed.get(theirs.type_str, [theirs.type_str])
        assert set(ours["kinds"]) == {KINDS[t.split("(")[0]] for t in types}
        assert set(op["types"][ours["type"]]) == {dtype_name(t) for t in types}
        for our_other, their_other in pairs:
            if not theirs.is_homogeneous or len(op["types"][ours["type"]]) == 1:
                continue
            if their_other.type_str == theirs.type_str and their_other.is_homogeneous:
                assert our_other["type"] == ours["type"]
            elif all(p["kinds"] == ["tensor"] for p in (ours, our_other)):
                assert our_other["type"] != ours["type"]


@pytest.mark.parametrize("name", SCHEMAS)
def test_attributes(ops, name):
    expected = {}
    for attribute in SCHEMAS[name].attributes.values():
        kind = attribute.type.name.lower().replace("type_proto", "string")
        default = None
        if attribute.default_value.type:
            default = np.asarray(helper.get_attribute_value(attribute.default_value))
            default = default.astype(str if kind.startswith("string") else np.float32).tolist()
        expected[attribute.name] = (kind, attribute.required, default)
    assert ops[name]["bodies"] == sum(row[0] == "graph" for row in expected.values())
    actual = {
        a["name"]: (
            a["type"],
            a["required"],
            float(np.float32(a["default"])) if isinstance(a["default"], float) else a["default"],
        )
        for a in ops[name]["attributes"]
    }
    assert actual == {k: v for k, v in expected.items() if v[0] not in ("graph", "sparse_tensor")}


def test_generated_files_are_current(report):
    for path, text in write_op_files.contents(report).items():
        assert path.read_text() == text, "run scripts/regenerate.sh"
