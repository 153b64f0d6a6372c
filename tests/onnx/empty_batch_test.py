"""ONNX's node cases again, with no elements along the batch axis.

The expected types are from ONNX's shape inference. Where an output then has elements, or a shape
that depends on data, it is from ONNX's reference implementation.
"""

import contextlib
import warnings

import node_cases
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.parser import parse_model
from onnx.reference import ReferenceEvaluator
from small_models import make_model, run_program

import tenon


def by_op(table):
    return {op: value for ops, value in table.items() for op in ops.split()}


# The batch is the first axis of these inputs, if not of the first alone.
BATCHED = by_op(
    {
        "Attention": (0, 1, 2, 4, 5, 6),
        "CausalConvWithState": (0, 3),
        "DeformConv": (0, 2, 4),
        "GridSample NegativeLogLikelihoodLoss NonMaxSuppression SoftmaxCrossEntropyLoss": (0, 1),
        "Gather GatherElements GatherND": (1,),
        "GeGLU MaxUnpool SwiGLU": (0, 1),
        "GroupedMatMul": (0, 2),
        "LinearAttention": (0, 1, 2, 3, 4, 5),
        "RoiAlign Scatter ScatterElements ScatterND": (1, 2),
        "TensorScatter": (0, 1, 2),
    }
)
# These inputs are a shape that starts with the batch.
SHAPE_INPUT = {"AffineGrid": 1, "MaxUnpool": 2}
# Here it is in every input of the greatest rank.
BROADCASTING = """Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Concat Div Equal Greater
    GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or PRelu Pow StringConcat Sub Sum Where
    Xor"""

# Ops that cannot be tried this way, and why.
LEFT_OUT = by_op(
    {
        "BlackmanWindow Constant HammingWindow HannWindow MelWeightMatrix Range RandomNormal "
        "RandomUniform SequenceEmpty": "no input has a batch",
        "ImageDecoder": "Tenon does not have it",
        "DynamicQuantizeLinear": "the range of no numbers is not defined",
    }
)


def batch_axes(node, inputs):
    """From input to axis."""
    op = node.op_type
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    ranks = {i: a.ndim for i, a in inputs.items()}
    if op in BROADCASTING.split():
        return {i: 0 for i, rank in ranks.items() if rank == max(ranks.values())}
    if op in ("GRU", "LSTM", "RNN"):
        axis = 1 - attributes.get("layout", 0)
        return {0: axis, 4: 0, 5: axis, 6: axis}
    if op == "ReverseSequence":
        return {0: attributes["batch_axis"], 1: 0}
    if op == "Gemm":
        return {0: attributes.get("transA", 0)} | ({2: 0} if ranks.get(2) == 2 else {})
    if op in ("MatMul", "Einsum", "QLinearMatMul"):
        other = 3 if op == "QLinearMatMul" else 1
        return {0: 0} | ({other: 0} if ranks[0] == ranks.get(other) > 2 else {})
    if op == "RotaryEmbedding":
        return {0: 0, 3: 0} if 3 in inputs else {0: 0, 1: 0, 2: 0}
    if op == "Attention" and ranks.get(3) == 4:
        return dict.fromkeys((3, *BATCHED[op]), 0)
    if op in ("QuantizeLinear", "DequantizeLinear"):
        per_row = attributes.get("axis") == 0 and inputs[1].size > 1
        along = [i for i, rank in ranks.items() if rank > 1 or per_row]
        return dict.fromkeys([0, *along], 0)
    if op == "RMSNormalization" and ranks[1] == ranks[0]:
        return {0: 0, 1: 0}
    if op == "GatherND" and attributes.get("batch_dims"):
        return {0: 0, 1: 0}
    return dict.fromkeys(BATCHED.get(op, (0,)), 0)


def emptied(name):
    """The case's node with the batch emptied and other inputs constant, its inputs and outputs."""
    model = node_cases.model(name)
    arrays = node_cases.arrays(name, "input", model.graph.input)
    if len(model.graph.node) != 1 or not arrays or name.endswith("expanded"):
        return None
    (node,) = model.graph.node
    given = dict(zip((port.name for port in model.graph.input), arrays, strict=True))
    inputs = {i: given[value] for i, value in enumerate(node.input) if value}
    if node.op_type in LEFT_OUT or 0 not in inputs:
        return None
    feeds = {
        node.input[i]: inputs[i].take([], axis)
        for i, axis in batch_axes(node, inputs).items()
        if i in inputs and inputs[i].ndim > 0
    }
    constants = {key: value for key, value in given.items() if key not in feeds}
    if (slot := SHAPE_INPUT.get(node.op_type)) in inputs:
        constants[node.input[slot]] = np.array([0, *inputs[slot][1:]])
    if node.op_type == "STFT":  # ONNX's inference has another default than the definition.
        node.attribute.append(helper.make_attribute("onesided", 1))
    outputs = [port.name for port in model.graph.output]
    model = make_model([node], feeds, outputs, model.opset_import[0].version, constants)
    want = expected(model, feeds) if feeds else None
    return want and (node.op_type, model, feeds, want)


def expected(model, feeds):
    try:
        inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return None
    types = [port.type.tensor_type for port in inferred.graph.output]
    shapes = [[d.dim_value if d.HasField("dim_value") else -1 for d in t.shape.dim] for t in types]
    if all(0 in shape and -1 not in shape for shape in shapes):
        dtypes = [helper.tensor_dtype_to_np_dtype(t.elem_type) for t in types]
        return [np.zeros(shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)
    return None


CASES = {name: case for name in node_cases.NAMES if (case := emptied(name))}


@pytest.mark.parametrize("name", CASES)
def test_batch_of_zero(name):
    _, model, feeds, want = CASES[name]
    graph = tenon.load(model)
    for device in ("reference", "cpu"):
        for a, b in zip(run_program(graph.compile(device, threads=1), feeds), want, strict=True):
            assert np.shape(a) == np.shape(b)
            if np.size(b) > 0 and np.asarray(b).dtype.kind in "OU":
                assert a.tolist() == b.tolist()
            elif np.size(b) > 0:
                np.testing.assert_allclose(a, b, rtol=1e-3, strict=True)


BATCH = (0, 4, 2, 2)
# For ops that the cases do not reach: nodes that read an empty `x`, and the shape of their `y`.
WRITTEN = {
    "y = Bernoulli(x)": BATCH,
    "y = RandomNormalLike(x)": BATCH,
    "y = RandomUniformLike(x)": BATCH,
    "rows = Flatten(x)  y = Multinomial<sample_size = 3>(rows)": (0, 3),
    "y = GlobalLpPool(x)": (0, 4, 1, 1),
    "y = GroupNormalization<num_groups = 2>(x, four, four)": BATCH,
    "y = MeanVarianceNormalization(x)": BATCH,
    "y = MaxRoiPool<pooled_shape = [1, 3]>(x, regions)": (0, 4, 1, 3),
    "o = Optional(x)  has = OptionalHasElement(o)  y = If(has) <then_branch = a () => (t) "
    "{ t = OptionalGetElement(o) }, else_branch = b () => (e) { e = Neg(x) }>": BATCH,
    'last, y = Loop(two, "", x) <body = b (i, go, v) => (go, next, v) { next = Add(v, x) }>': (
        2,
        *BATCH,
    ),
    "y = Scan(x) <num_scan_inputs = 1, body = b (row) => (out) { out = Neg(row) }>": BATCH,
    "y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [1], "
    "body = b (column) => (out) { out = Neg(column) }>": (4, 0, 2, 2),
    "s = SequenceConstruct(x, x)  t = SequenceInsert(s, x)  u = SequenceErase(t)  "
    "n = SequenceLength(u)  y = SequenceAt(t, n)": BATCH,
    "s = SequenceConstruct(x, x)  t = SequenceMap(s) <body = b (v) => (w) { w = Neg(v) }>  "
    "y = ConcatFromSequence<axis = 1>(t)": (0, 8, 2, 2),
}


def written(nodes):
    return parse_model(
        '<ir_version: 10, opset_import: ["": 22]> g (float[0,4,2,2] x, float[0,5] regions) => (y)'
        f"<float[4] four = {{1, 2, 3, 4}}, int64 two = {{2}}> {{ {nodes} }}"
    )


@pytest.mark.parametrize("nodes", WRITTEN)
def test_batch_of_zero_through_other_ops(nodes):
    inputs = [np.zeros(BATCH, np.float32), np.zeros((0, 5), np.float32)]
    graph = tenon.load(written(nodes))
    for device in ("reference", "cpu"):
        assert run_program(graph.compile(device, threads=1), inputs)[0].shape == WRITTEN[nodes]


def test_every_op_is_tried():
    ops = {op["name"] for op in tenon.Runtime().ops() if "." not in op["name"]}
    tried = {case[0] for case in CASES.values()}
    tried |= {node.op_type for nodes in WRITTEN for node in written(nodes).graph.node}
    assert sorted(ops - tried - set(LEFT_OUT)) == []
