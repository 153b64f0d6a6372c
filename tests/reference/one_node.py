"""Models of one node, and the reference device that runs them."""

import numpy as np
from onnx import helper
from small_models import make_model, run_program

import tenon


class Node:
    """An input of None is left out. Every input is a graph input, so that nothing is folded."""

    def __init__(self, op, *inputs, outputs=1, opset=22, **attributes):
        names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
        self.inputs = {
            name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name
        }
        self.attributes = {key: value for key, value in attributes.items() if value is not None}
        results = [f"y{i}" for i in range(outputs)]
        node = helper.make_node(op, names, results, **self.attributes)
        self.model = make_model([node], self.inputs, results, opset=opset)
        self.op = op

    def __str__(self):
        inputs = {
            name: value.tolist() if value.size <= 8 else f"{value.dtype}{list(value.shape)}"
            for name, value in self.inputs.items()
        }
        return f"{self.op} {self.attributes} {inputs}"

    def run(self):
        return run_program(tenon.load(self.model).compile("reference", threads=2), self.inputs)
