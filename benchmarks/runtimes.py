"""Tenon and its peers behind one interface, so that one piece of code measures them all."""

from __future__ import annotations

import dataclasses
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy.typing as npt
from model_set import Inputs

Outputs = list[npt.NDArray[Any]]
RELEASE_BUILD = Path(__file__).resolve().parents[1] / "build" / "release"


@dataclasses.dataclass(frozen=True)
class Settings:
    """What every runtime is asked for."""

    threads: int
    fast: bool = False
    optimize: bool = True
    # These concern Tenon alone.
    isolate: bool = False
    build: str = str(RELEASE_BUILD)
    options: dict[str, str] = dataclasses.field(default_factory=dict)


class Session(Protocol):
    """A model that is ready to run."""

    def run(self, inputs: Inputs) -> Outputs:
        """The outputs, which the next run may overwrite unless they are among its inputs."""


class Tenon:
    """Tenon's Python package. Like the peers' wheels, it copies neither inputs nor outputs."""

    def __init__(self, path: Path, settings: Settings) -> None:
        """Loads and compiles the model."""
        if (package := str(Path(settings.build, "python"))) not in sys.path:
            sys.path.insert(0, package)
        tenon = importlib.import_module("tenon")
        options = {
            "threads": settings.threads,
            "precision": "fast" if settings.fast else "exact",
            **({} if settings.optimize else {"fuse": False, "optimize": False}),
            **settings.options,
        }
        graph = tenon.load(path, runtime=tenon.Runtime(isolate=settings.isolate))
        self._program = graph.compile(options.pop("devices", "cpu"), **options)

    def run(self, inputs: Inputs) -> Outputs:
        """See Session."""
        return [output.numpy() for output in self._program.run(inputs)]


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


TENON, ONNX_RUNTIME, OPENVINO = "Tenon", "ONNX Runtime", "OpenVINO"
RUNTIMES: dict[str, Callable[[Path, Settings], Session]] = {
    TENON: Tenon,
    ONNX_RUNTIME: OnnxRuntime,
    OPENVINO: OpenVino,
}
