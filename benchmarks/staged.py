"""Checks, stage by stage, a model that magnifies differences in a last bit.

Two right runtimes can round a near tie of a quantised model in different directions. Each later
layer turns that one step into more, until the outputs differ by as much as quantising does. So
ONNX Runtime is given the integers that the runtime under test chose, and judges each of them. The
same goes for the results of a model's `sensitive_ops`, such as the phases of a speech model.
"""

from __future__ import annotations

import functools
import importlib
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from model_set import Inputs
from runtimes import OnnxRuntime, Outputs, Session, Settings


def _excess(chosen: npt.NDArray[Any], exact: npt.NDArray[Any]) -> float:
    """How much further than half a step any integer is from its exact value, over the range."""
    limits = np.iinfo(chosen.dtype)
    distance = float(np.abs(chosen - np.clip(exact, limits.min, limits.max)).max())
    return max(distance - 0.5, 0) / (int(limits.max) - int(limits.min))


def _dequantize_lstms(graph: Any, stored: Inputs) -> None:
    """Makes each DynamicQuantizeLSTM the LSTM that it stands for, as Tenon does.

    ONNX Runtime also rounds the state to bytes in every step, which no stage can follow.
    """
    onnx = importlib.import_module("onnx")
    for node in graph.node:
        if node.op_type != "DynamicQuantizeLSTM":
            continue
        for slot, first in ((1, 8), (2, 10)):
            integers = stored[node.input[slot]].astype(np.float32)
            scale, zero = (
                stored[name].reshape(len(integers), 1, -1) for name in node.input[first : first + 2]
            )
            node.input[slot] += " in f32"
            weights = ((integers - zero) * scale).swapaxes(1, 2)
            graph.initializer.append(onnx.numpy_helper.from_array(weights, node.input[slot]))
        del node.input[8:]
        node.op_type, node.domain = "LSTM", ""


def follow(
    path: Path, inputs: Inputs, load: Callable[[Path], Session], sensitive_ops: tuple[str, ...] = ()
) -> tuple[Outputs, float]:
    """ONNX Runtime's outputs after the stages of `load`'s runtime, and the worst stage's error."""
    onnx = importlib.import_module("onnx")
    model = onnx.load(path)
    graph = model.graph
    results = [output.name for output in graph.output]
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    dynamic = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    static = [node for node in graph.node if node.op_type == "QuantizeLinear"]
    # The floats, scale, integers and zero point of each rounding.
    roundings = [(n.input[0], n.output[1], n.output[0], n.output[2]) for n in dynamic]
    roundings += [(n.input[0], n.input[1], n.output[0], n.input[2]) for n in static]
    sensitive = [node for node in graph.node if node.op_type in sensitive_ops]
    stages = [node.output[0] for node in sensitive]
    known = stored | inputs

    def show(names: Iterable[str], runtime: Callable[[Path], Session], given: Inputs) -> Inputs:
        """The values of these names, which become the model's outputs."""
        wanted = [name for name in dict.fromkeys(names) if name not in known]
        del graph.output[:]
        graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, wanted))
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, changed := Path(folder, "model.onnx"))
            return dict(zip(wanted, runtime(changed).run(inputs | given), strict=True))

    chosen = show(stages + [name for names in roundings for name in names[2:]], load, {})
    for name, value in chosen.items():
        dtype = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, None))
    for node in dynamic + static + sensitive:
        node.output[:] = [name + " own" * (name in chosen) for name in node.output]
    _dequantize_lstms(graph, stored)
    # Optimised, ONNX Runtime's integer sums saturate on processors without VNNI.
    oracle = functools.partial(OnnxRuntime, settings=Settings(threads=1, optimize=not static))
    own = [f"{name} own" for name in stages]
    exact = show(
        results + own + [name for names in roundings for name in names[:2]], oracle, chosen
    )

    values = known | chosen | exact
    tensors = [[values[name] for name in names] for names in roundings]
    errors = [_excess(integers, x / scale + zero) for x, scale, integers, zero in tensors]
    errors += [_excess(zero, -x.min() / scale) for x, scale, _, zero in tensors[: len(dynamic)]]
    for mine, theirs in ((chosen[name], exact[f"{name} own"]) for name in stages):
        errors.append(float(np.abs(mine - theirs).max() / np.abs(theirs).max()))
    return [values[name] for name in results], max(errors)
