"""Checks a model that quantises its activations as it runs.

Two right runtimes can differ in a last bit, and so round a near tie in different directions. Each
later layer turns that one step into more, until the outputs differ by as much as quantising does.
So ONNX Runtime is given the integers that the runtime under test chose, and judges each of them.
"""

from __future__ import annotations

import importlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from model_set import Inputs
from runtimes import OnnxRuntime, Outputs, Session, Settings

STEPS = 255


def _excess(chosen: npt.NDArray[Any], exact: npt.NDArray[Any]) -> float:
    """How much further than half a step any integer is from its exact value, over the range."""
    return max(float(np.abs(chosen - np.clip(exact, 0, STEPS)).max()) - 0.5, 0) / STEPS


def follow(path: Path, inputs: Inputs, load: Callable[[Path], Session]) -> tuple[Outputs, float]:
    """ONNX Runtime's outputs after the roundings of `load`'s runtime, and the worst one's error."""
    onnx = importlib.import_module("onnx")
    model = onnx.load(path)
    graph = model.graph
    count = len(graph.output)
    nodes = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    # The bytes and the zero point of each, and then the floats and the scale.
    rounded = [name for node in nodes for name in node.output[::2]]
    exact = [name for node in nodes for name in (node.input[0], node.output[1])]

    def declare(names: list[str], dtype: int) -> list[Any]:
        return [onnx.helper.make_tensor_value_info(name, dtype, None) for name in names]

    with tempfile.TemporaryDirectory() as folder:
        graph.output.extend(declare(rounded, onnx.TensorProto.UINT8))
        onnx.save(model, shown := Path(folder, "shown.onnx"))
        chosen = load(shown).run(inputs)[count:]

        del graph.output[count:]
        graph.output.extend(declare(exact, onnx.TensorProto.FLOAT))
        graph.input.extend(declare(rounded, onnx.TensorProto.UINT8))
        for node in nodes:
            node.output[0] += " unused"
            node.output[2] += " unused"
        onnx.save(model, given := Path(folder, "given.onnx"))
        oracle = OnnxRuntime(given, Settings(threads=1))
        outputs = oracle.run(inputs | dict(zip(rounded, chosen, strict=True)))

    errors = []
    for at in range(0, len(chosen), 2):
        (integers, zero_point), (x, scale) = chosen[at : at + 2], outputs[count:][at : at + 2]
        errors += [_excess(zero_point, -x.min() / scale), _excess(integers, x / scale + zero_point)]
    return outputs[:count], max(errors)
