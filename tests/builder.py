"""Writes small ONNX models, and quantises them in the ways that exporters do."""

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

DTYPES = {
    "u8": np.uint8,
    "i8": np.int8,
    "u16": np.uint16,
    "i16": np.int16,
    "i32": np.int32,
    "u4": ml_dtypes.uint4,
    "i4": ml_dtypes.int4,
    "u2": ml_dtypes.uint2,
    "i2": ml_dtypes.int2,
}


class Builder:
    """Any capitalised method adds a node of that op. Its inputs are names, arrays or None."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs = [], [], {}

    def __getattr__(self, op):
        def add(*inputs, outputs=1, name=None, **attributes):
            names = [f"{op}_{len(self.nodes)}_{i}" for i in range(outputs)]
            sources = [self.name(value) for value in inputs]
            self.nodes.append(helper.make_node(op, sources, names, name, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def name(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, dtype, shape, most=None):
        """Random integers over the dtype's range, or up to `most` in magnitude."""
        limits = ml_dtypes.iinfo(DTYPES[dtype])
        low, high = (max(limits.min, -most), most) if most else (limits.min, limits.max)
        return np.asarray(self.rng.integers(low, high, shape, endpoint=True)).astype(DTYPES[dtype])

    def scales(self, typical, shape):
        return np.asarray(typical * self.rng.uniform(0.5, 1.5, shape), np.float32)

    def input(self, dtype, *shape):
        name = f"x{len(self.inputs)}"
        floats = np.float32(self.rng.normal(size=shape))
        self.inputs[name] = floats if dtype == "f32" else self.integers(dtype, shape)
        return name

    def dq(self, x, scale, zero_point=None, dtype="u8", **attributes):
        point = None if zero_point is None else np.asarray(zero_point).astype(DTYPES[dtype])
        return self.DequantizeLinear(x, np.float32(scale), point, **attributes)

    def q(self, x, scale, zero_point=0, dtype="u8"):
        return self.QuantizeLinear(x, np.float32(scale), DTYPES[dtype](zero_point))

    def qdq(self, x, scale, zero_point=0, dtype="u8"):
        return self.dq(self.q(x, scale, zero_point, dtype), scale, zero_point, dtype)

    def model(self, *outputs, opset=25):
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "main", ports, results, self.constants)
        model = helper.make_model(
            graph, ir_version=13, opset_imports=[helper.make_opsetid("", opset)]
        )
        return onnx.shape_inference.infer_shapes(model)


def assert_same_steps(actual, expected, share=0.02):
    """Integers differ by one at most, and in `share` of the elements. Floats are close."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert len(np.unique(expected)) > min(3, expected.size // 4), "the test's data say nothing"
    if expected.dtype == np.float32:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-6 * np.abs(expected).max())
        return
    steps = np.abs(np.int64(actual) - np.int64(expected))
    assert steps.max() <= 1
    assert steps.sum() <= max(1, share * steps.size)
