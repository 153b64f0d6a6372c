"""Runs tensor graphs on any device that has a plugin.

    program = tenon.load("model.onnx").compile("vulkan,cpu")
    (logits,) = program.run(images)

This is a thin layer over the C++ API, whose names it keeps.
"""

from tenon import _core, _tensor, ops, random, testing
from tenon._arrays import asarray, from_dlpack, from_onnx, optional, sequence
from tenon._control_flow import cond, while_loop
from tenon._core import Tensor, is_tracing
from tenon._definitions import get_op
from tenon._dtypes import DType
from tenon._errors import (
    CancelledError,
    DeviceLostError,
    DLPackError,
    Error,
    InternalError,
    InvalidError,
    NotFoundError,
    OutOfMemoryError,
    TracedValueError,
    UnsupportedError,
)
from tenon._function import Function, function
from tenon._indexed_slices import IndexedSlices
from tenon._program import Executor, Graph, Program, load
from tenon._results import Results
from tenon._runtime import Device, DeviceInfo, Runtime, devices, load_plugin, plugins
from tenon._structures import extension_type, type_of
from tenon._type_spec import TypeSpec

__version__: str = _core.version
abi_version: tuple[int, int] = divmod(_core.abi_version, 1 << 16)

__all__ = [
    "CancelledError",
    "DLPackError",
    "DType",
    "Device",
    "DeviceInfo",
    "DeviceLostError",
    "Error",
    "Executor",
    "Function",
    "Graph",
    "IndexedSlices",
    "InternalError",
    "InvalidError",
    "NotFoundError",
    "OutOfMemoryError",
    "Program",
    "Results",
    "Runtime",
    "Tensor",
    "TracedValueError",
    "TypeSpec",
    "UnsupportedError",
    "abi_version",
    "asarray",
    "cond",
    "devices",
    "extension_type",
    "from_dlpack",
    "from_onnx",
    "function",
    "get_op",
    "is_tracing",
    "load",
    "load_plugin",
    "ops",
    "optional",
    "plugins",
    "random",
    "sequence",
    "testing",
    "type_of",
    "while_loop",
]

_tensor.add_members()
Device("cpu", runtime=Runtime()).set_default()

# Pickles and tracebacks then name these by where they will stay.
Program._restore.__module__ = __name__
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
