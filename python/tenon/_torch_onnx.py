"""From PyTorch's ExportedProgram to a Graph, through PyTorch's own ONNX exporter."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import onnx_ir
import torch
from torch.export.graph_signature import OutputKind

from tenon._errors import UnsupportedError
from tenon._torch_ops import TRANSLATIONS, refuse_what_is_exported_wrongly

# The first in which attention and RMS normalisation stay whole.
OPSET = 23
SMALLEST_EXTERNAL = 1024

_exporting = threading.RLock()


@dataclasses.dataclass
class Exported:
    """An ONNX model without its weights, which are external data."""

    model: bytes
    weights: dict[str, Any]  # The contents of each location, but for those of frozen inputs.
    program: torch.export.ExportedProgram  # As the exporter decomposed it.


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """The exporter talks of its own workings, on which a user of Tenon cannot act."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnx_ir", "onnxscript")]
    with _exporting, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        levels = [logger.level for logger in loggers]
        try:
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def root_cause(error: BaseException) -> str:
    """The exporter wraps it in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    return (str(error).strip() or type(error).__name__).splitlines()[0][:400]


def refuse_mutation(program: torch.export.ExportedProgram) -> None:
    """The exporter would drop the change."""
    for spec in program.graph_signature.output_specs:
        if spec.kind not in (OutputKind.USER_OUTPUT, OutputKind.TOKEN):
            raise UnsupportedError(
                f"it changes {spec.target} in place, and Tenon does not write to inputs, "
                "parameters or buffers. Call model.eval(), and pass a clone of what may change"
            )


def _make_external(value: onnx_ir.Value, location: str) -> None:
    assert value.dtype is not None and value.shape is not None and value.name is not None
    value.const_value = onnx_ir.ExternalTensor(
        location, None, None, value.dtype, shape=value.shape, name=value.name
    )


def to_onnx(program: torch.export.ExportedProgram, frozen: Mapping[int, str] = {}) -> Exported:
    """The inputs at the places in `frozen` become weights, at the locations that it gives."""
    try:
        with quietly():
            # Tenon's own optimiser is many times faster.
            made = torch.onnx.export(
                program,
                custom_translation_table=TRANSLATIONS,
                opset_version=OPSET,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UnsupportedError(f"PyTorch cannot export it to ONNX: {root_cause(error)}") from error
    refuse_mutation(made.exported_program)
    refuse_what_is_exported_wrongly(made.exported_program)
    graph = made.model.graph
    weights: dict[str, Any] = {}
    for value in graph.initializers.values():
        if value.const_value.nbytes >= SMALLEST_EXTERNAL:
            weights[location := f"own{len(weights)}"] = value.const_value.tobytes()
            _make_external(value, location)
    inputs = list(graph.inputs)
    for place, location in frozen.items():
        graph.inputs.remove(inputs[place])
        _make_external(inputs[place], location)
        graph.register_initializer(inputs[place])
    return Exported(made.model_proto.SerializeToString(), weights, made.exported_program)
