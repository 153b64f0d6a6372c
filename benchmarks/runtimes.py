"""Tenon and its peers behind one interface, so that one piece of code measures them all."""

from __future__ import annotations

import copy
import ctypes
import dataclasses
import importlib
import math
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import numpy.typing as npt
from model_set import Inputs

Outputs = list[npt.NDArray[Any]]


@dataclasses.dataclass(frozen=True)
class Settings:
    """What every runtime is asked for."""

    threads: int
    fast: bool = False
    optimize: bool = True
    # These concern Tenon alone.
    isolate: bool = False
    library: str = ""
    options: dict[str, str] = dataclasses.field(default_factory=dict)


class Session(Protocol):
    """A model that is ready to run."""

    def run(self, inputs: Inputs) -> Outputs:
        """The outputs, which the next run may overwrite unless they are among its inputs."""

    def twin(self) -> Self:
        """A session that shares the weights, and may run at the same time as this one."""


class _TensorInfo(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("kind", ctypes.c_int32),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("dims", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
        ("bytes", ctypes.c_uint64),
        ("count", ctypes.c_uint64),
        ("device", ctypes.c_char_p),
    )


class Tenon:
    """Tenon, through its C API. Like the peers' wheels, it copies neither inputs nor outputs."""

    _DTYPES: ClassVar[dict[str, int]] = {"float32": 1, "int64": 7}

    def __init__(self, path: Path, settings: Settings) -> None:
        """Loads and compiles the model."""
        self._library = ctypes.CDLL(settings.library)
        self._library.tn_status_message.restype = ctypes.c_char_p
        self._library.tn_program_input_name.restype = ctypes.c_char_p
        options = self._make("tn_options_create")
        values = {
            "threads": str(settings.threads),
            "precision": "fast" if settings.fast else "exact",
            **({} if settings.optimize else {"fuse": "false", "optimize": "false"}),
            "isolate": "true" if settings.isolate else "false",
            **settings.options,
        }
        for key, value in values.items():
            self._call("tn_options_set", options, key.encode(), value.encode())
        runtime = self._make("tn_runtime_create", options)
        graph = self._make("tn_graph_load", runtime, bytes(path), None)
        self._program = self._make("tn_program_compile", graph, options)
        self._library.tn_graph_release(graph)
        self._names = [
            self._library.tn_program_input_name(self._program, index).decode()
            for index in range(self._library.tn_program_input_count(self._program))
        ]
        self._start_executor()

    def _start_executor(self) -> None:
        self._executor = self._make("tn_executor_create", self._program)
        self._bound: Inputs = {}

    def _call(self, name: str, *arguments: object) -> None:
        function = getattr(self._library, name)
        function.restype = ctypes.c_void_p
        if status := function(*arguments):
            raise RuntimeError(self._library.tn_status_message(ctypes.c_void_p(status)).decode())

    def _make(self, name: str, *arguments: object) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self._call(name, *arguments, ctypes.byref(handle))
        return handle

    def _bind(self, index: int, array: npt.NDArray[Any]) -> None:
        dims = (ctypes.c_int64 * array.ndim)(*array.shape)
        data = ctypes.c_void_p(array.ctypes.data)
        dtype = self._DTYPES[array.dtype.type.__name__]
        tensor = self._make("tn_tensor_wrap", dtype, array.ndim, dims, data, None, None)
        self._call("tn_executor_bind_input", self._executor, index, tensor)
        self._library.tn_tensor_release(tensor)

    def _output(self, index: int) -> npt.NDArray[np.float32]:
        tensor = self._make("tn_executor_output", self._executor, index)
        info = _TensorInfo(size=ctypes.sizeof(_TensorInfo))
        self._call("tn_tensor_describe", tensor, ctypes.byref(info))
        shape = info.dims[: info.rank]
        # Arrays of ctypes make a new type for each length, so all get the same, endless one.
        memory: Any = (ctypes.c_byte * (sys.maxsize >> 8)).from_address(info.data)
        weakref.finalize(memory, self._library.tn_tensor_release, tensor)
        return np.frombuffer(memory, np.float32, math.prod(shape)).reshape(shape)

    def run(self, inputs: Inputs) -> Outputs:
        """See Session."""
        for index, name in enumerate(self._names):
            if self._bound.get(name) is not inputs[name]:
                self._bind(index, inputs[name])
                self._bound[name] = inputs[name]
        self._call("tn_executor_run", self._executor)
        count = self._library.tn_program_output_count(self._program)
        return [self._output(index) for index in range(count)]

    def twin(self) -> Self:
        """See Session."""
        twin = copy.copy(self)
        Tenon._start_executor(twin)
        return twin


class OnnxRuntime:
    """ONNX Runtime's CPU provider."""

    def __init__(self, path: Path, settings: Settings) -> None:
        """Loads and optimises the model."""
        ort = importlib.import_module("onnxruntime")
        options = ort.SessionOptions()
        options.intra_op_num_threads = settings.threads
        options.log_severity_level = 3
        if not settings.optimize:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])

    def run(self, inputs: Inputs) -> Outputs:
        """See Session."""
        return list(self._session.run(None, inputs))

    def twin(self) -> Self:
        """See Session."""
        return self


class OpenVino:
    """OpenVINO's CPU device."""

    def __init__(self, path: Path, settings: Settings) -> None:
        """Loads and compiles the model."""
        # Keeps out the model converter, which reports each import to its maker.
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        configuration = {
            "INFERENCE_NUM_THREADS": settings.threads,
            "INFERENCE_PRECISION_HINT": "bf16" if settings.fast else "f32",
            "PERFORMANCE_HINT": "LATENCY",
        }
        core = importlib.import_module("openvino").Core()
        self._model = core.compile_model(str(path), "CPU", configuration)
        # Two requests take turns, so that one's outputs can be the other's inputs with no copy.
        self._requests = [self._model.create_infer_request() for _ in range(2)]
        self._turn = 0

    def run(self, inputs: Inputs) -> Outputs:
        """See Session."""
        self._turn = 1 - self._turn
        request = self._requests[self._turn]
        return list(request.infer(inputs, share_inputs=True, share_outputs=True).values())

    def twin(self) -> Self:
        """See Session."""
        twin = copy.copy(self)
        vars(twin)["_requests"] = [self._model.create_infer_request() for _ in range(2)]
        return twin


TENON, ONNX_RUNTIME, OPENVINO = "Tenon", "ONNX Runtime", "OpenVINO"
RUNTIMES: dict[str, Callable[[Path, Settings], Session]] = {
    TENON: Tenon,
    ONNX_RUNTIME: OnnxRuntime,
    OPENVINO: OpenVino,
}
