"""Models of one com.microsoft node, and their comparison with ONNX Runtime."""

import numpy as np
import oracle
from onnx import TensorProto, helper, numpy_helper

import tenon

RUNTIME = tenon.Runtime()
DEVICES = ["reference", "cpu"]


class Fixed:
    """An input that is an initializer."""

    def __init__(self, array, dtype=None):
        self.array = np.asarray(array, dtype)


class Data:
    """Seeded arrays."""

    def __init__(self):
        self.random = np.random.default_rng(0)

    def floats(self, *shape, dtype=np.float32):
        return self.random.standard_normal(shape).astype(dtype)

    def scales(self, *shape, size=0.02, dtype=np.float32):
        return np.asarray(self.random.uniform(0.5, 1.5, shape) * size, dtype)

    def integers(self, dtype, *shape, limit=None):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if limit is not None:
            low, high = max(low, -limit), limit
        return np.asarray(self.random.integers(low, high, shape, endpoint=True), dtype)


def make(op, inputs, outputs=("y",), free=False, domain="com.microsoft", **attributes):
    """The model and its feeds. None leaves an input out, and "" an output.

    With `free`, the model does not state the first two sizes of the inputs that it is fed.
    """
    names = ["" if each is None else f"x{i}" for i, each in enumerate(inputs)]
    feeds, ports, initializers = {}, [], []
    for name, each in zip(names, inputs, strict=True):
        if isinstance(each, Fixed):
            initializers.append(numpy_helper.from_array(each.array, name))
        elif each is not None:
            feeds[name] = array = np.asarray(each)
            shape = [None if free and axis < 2 else size for axis, size in enumerate(array.shape)]
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            ports.append(helper.make_tensor_value_info(name, dtype, shape))
    node = helper.make_node(op, names, outputs, "the_node", domain=domain, **attributes)
    results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
    if outputs[-1] == "scores":  # ONNX Runtime does not infer its type.
        results[-1] = helper.make_tensor_value_info("scores", TensorProto.FLOAT, None)
    graph = helper.make_graph([node], "one", ports, results, initializers)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feeds


def load(model, runtime=RUNTIME):
    return tenon.Graph.load(model, runtime=runtime)


def run(program, feeds):
    return [np.asarray(each) for each in program.run(feeds)]


def assert_same(actual, expected, tolerance=None):
    """Bytes may differ by one step, where the real result is near a tie."""
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if got.dtype in (np.uint8, np.int8):
            steps = np.abs(got.astype(int) - wanted.astype(int))
            assert steps.max(initial=0) <= 1
            assert steps.mean() <= 0.05
        elif got.dtype.kind == "f":
            limit = tolerance or (4e-3 if got.dtype == np.float16 else 2e-5)
            size = max(1.0, float(np.abs(wanted).max(initial=0)))
            np.testing.assert_allclose(got, wanted, rtol=0, atol=limit * size)
        else:
            np.testing.assert_array_equal(got, wanted)


def check(op, inputs, outputs=("y",), expected=None, part=list, tolerance=None, **attributes):
    """Compares each device with ONNX Runtime, which must also make the same of the saved file.

    `expected` takes the place of ONNX Runtime, and `part` picks the elements that the op defines.
    Returns the program for cpu.
    """
    model, feeds = make(op, inputs, outputs, **attributes)
    graph = load(model)
    if expected is None:
        expected = oracle.run(model, feeds)
        assert_same(part(oracle.run(graph.to_onnx(), feeds)), part(expected))
    expected = part(expected)
    free = load(make(op, inputs, outputs, free=True, **attributes)[0])
    assert_same(part(run(free.compile("cpu"), feeds)), expected, tolerance)
    for device in DEVICES:
        program = graph.compile(device)
        assert_same(part(run(program, feeds)), expected, tolerance)
    return program


def quantized_nodes(program):
    """The quantised nodes that the host formed, whether or not the device took them as such."""
    found = set()
    for step in program.report()["steps"]:
        found.update(step.get("quantized") or [], [step.get("dequantized_from")])
    return {name.removeprefix("tenon.Quantized") for name in found if name}
