"""ONNX's standard backend interface. It needs the `onnx` package.

    outputs = tenon.backend.prepare(model, "CPU").run(inputs)

A device is "CPU", or any list of Tenon's, like "vulkan,cpu". Other keywords are compile options.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from tenon._errors import Error
from tenon._program import Graph, Program
from tenon._runtime import Runtime

__all__ = ["Backend", "BackendRep", "prepare", "run_model", "run_node", "supports_device"]

# ONNX's test runner passes its own settings on to `prepare`.
_NOT_OPTIONS = ("rtol", "atol")


def _owned(value: Any) -> Any:
    """Callers of this interface expect arrays that they may change."""
    if isinstance(value, list):
        return [_owned(item) for item in value]
    return None if value is None else np.array(value)


class BackendRep(base.BackendRep):
    """A compiled model."""

    def __init__(self, program: Program, output_names: Sequence[str]) -> None:
        self._program = program
        self._outputs = base.namedtupledict("Outputs", output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list of inputs, a dict or one array. Outputs can be had by place or by name."""
        if isinstance(inputs, Mapping):
            inputs = dict(inputs)
        results = self._program.run(*(inputs if isinstance(inputs, list | tuple) else [inputs]))
        return self._outputs(*(_owned(result.numpy()) for result in results))


class Backend(base.Backend):
    """The module has its methods as functions too."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Compiles the model."""
        options = {key: value for key, value in kwargs.items() if key not in _NOT_OPTIONS}
        program = Graph.load(model).compile(device.lower(), **options)
        return BackendRep(program, [output.name for output in model.graph.output])

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on arrays, at `opset_version` or else the newest that `onnx` has."""
        names = [name for name in node.input if name]
        given = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        arrays = {name: np.asarray(given[name]) for name in names}
        helper = onnx.helper
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1, "": kwargs.pop("opset_version", onnx.defs.onnx_opset_version())}
        model = helper.make_model(
            helper.make_graph([node], "node", ports, results),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether each device of the list is there."""
        try:
            for name in device.lower().split(","):
                plugin, _, index = name.strip().partition(":")
                found = [info.id for info in Runtime.current().devices(plugin)]
                if f"{plugin}:{index or 0}" not in found:
                    return False
        except Error:
            return False
        return True


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
