"""The library as a whole: how it is found, its errors, and its page of the docs."""

import re
import runpy
from pathlib import Path

import numpy as np
import oracle
import pytest
from one_node import RUNTIME, Data, Fixed, assert_same, load, make, run

import tenon

ROOT = Path(__file__).resolve().parents[2]
D = Data()
N_BITS = [D.floats(3, 16), Fixed(D.integers(np.uint8, 2, 1, 8)), Fixed(D.scales(2, 1))]
N_BITS_ATTRIBUTES = {"K": 16, "N": 2, "block_size": 16}
SEQUENCE = D.floats(2, 3, 8)
ATTENTION = [SEQUENCE, Fixed(D.floats(8, 24)), Fixed(D.floats(24))]
GROUPED = [SEQUENCE] * 3 + [None, None, np.int32([2, 2]), np.int32(3)]
HEADS = {"num_heads": 1, "kv_num_heads": 1}


def test_a_model_makes_the_runtime_open_the_library():
    runtime = tenon.Runtime()
    assert not [op for op in runtime.ops() if op.get("plugin")]
    load(make("Gelu", [SEQUENCE])[0], runtime)
    assert {op["plugin"] for op in runtime.ops() if op.get("plugin")} == {"onnxruntime_ops"}


def test_it_is_listed_as_a_library_and_is_no_device():
    (listed,) = RUNTIME.plugins("onnxruntime_ops")
    assert (listed["op_library"], listed["reason"], listed["devices"]) == (True, None, [])
    assert listed["domains"] == ["com.microsoft"]
    with pytest.raises(tenon.Error, match="is an op library"):
        load(make("Gelu", [SEQUENCE])[0]).compile("onnxruntime_ops")


def test_an_isolated_runtime_loads_runs_and_saves():
    model, feeds = make("MatMulNBits", N_BITS, **N_BITS_ATTRIBUTES)
    graph = load(model, tenon.Runtime(isolate=True))
    expected = oracle.run(model, feeds)
    assert_same(run(graph.compile("cpu"), feeds), expected)
    assert_same(oracle.run(graph.to_onnx(), feeds), expected)


def test_a_rank_that_is_unknown_at_first_may_be_given_to_the_compile():
    model, feeds = make("MultiHeadAttention", [SEQUENCE] * 3, num_heads=2)
    expected = oracle.run(model, feeds)
    model.graph.input[1].type.tensor_type.ClearField("shape")
    graph = load(model)
    with pytest.raises(tenon.Error, match=r'Attention "the_node".*the rank of k is not known'):
        graph.compile("cpu")
    assert_same(run(graph.compile("cpu", **{"shape:x1": "2x3x8"}), feeds), expected)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Attention", ATTENTION, {"num_heads": 2, "do_rotary": 1}, "do_rotary = 1 is not supp"),
        ("Attention", ATTENTION, {"num_heads": 0}, "num_heads cannot be 0"),
        ("Attention", ATTENTION, {"num_heads": 3}, "heads"),
        ("Attention", [*ATTENTION, np.zeros(8, np.int32)], {"num_heads": 2}, "one or two numbers"),
        ("MultiHeadAttention", [D.floats(2, 3, 2, 3, 4)], {"num_heads": 2}, "packed"),
        ("GroupQueryAttention", GROUPED, HEADS | {"qk_output": 1}, "qk_output = 1 is not supp"),
        ("GroupQueryAttention", GROUPED, HEADS | {"do_rotary": 1}, "needs the cosines"),
        ("GroupQueryAttention", GROUPED, HEADS | {"local_window_size": 0}, "cannot be 0"),
        (
            "FusedGemm",
            [D.floats(2, 2)] * 2,
            {"activation": "Relu(y) $0"},
            r'"Relu\(y\) \$0" is not',
        ),
        ("FusedGemm", [D.floats(2, 2)] * 2, {"activation": "LeakyRelu"}, "needs 1 parameter"),
        ("FusedMatMul", [D.floats(2, 2)] * 2, {"transBatchA": 1}, "no batch axes"),
        ("MatMulNBits", N_BITS, N_BITS_ATTRIBUTES | {"bits": 3}, "bits = 3 is not supported"),
        ("MatMulNBits", N_BITS, N_BITS_ATTRIBUTES | {"K": 8}, "K is 8, but"),
        ("MatMulNBits", N_BITS, N_BITS_ATTRIBUTES | {"N": 3}, 'needs 24 bytes, and "b" has 16'),
        ("MatMulNBits", N_BITS, N_BITS_ATTRIBUTES | {"block_size": 0}, "block_size cannot be 0"),
        ("QLinearConcat", [np.float32(1), np.uint8(0), np.uint8([1])], {"axis": 0}, "must come"),
        ("QLinearSigmoid", [np.uint8([[1, 2]]), D.scales(2), None, D.scales()], {}, "one element"),
    ],
)
def test_what_is_wrong_or_unsupported_is_refused_with_the_node(op, inputs, attributes, message):
    with pytest.raises(tenon.Error, match=f'{op} "the_node".*{message}'):
        load(make(op, inputs, **attributes)[0])


def test_every_op_is_compared_with_onnx_runtime():
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("[afq]*_test.py"))
    RUNTIME.plugins("onnxruntime_ops")
    names = [op["name"].rsplit(".")[-1] for op in RUNTIME.ops() if op.get("plugin")]
    assert len(names) > 40
    for name in names:
        assert re.search(f'"(QLinear)?{name.removeprefix("QLinear")}"', tests), name


def test_the_table_in_the_docs_is_current():
    writer = runpy.run_path(str(ROOT / "plugins/onnxruntime_ops/write_op_table.py"))
    assert writer["PAGE"].read_text() == writer["page_text"](), "run scripts/regenerate.sh"
