#!/usr/bin/env python3
"""Measures the opencl and vulkan plugins beside CLBlast, MNN and ncnn on the same drivers.

Each contender has a process of its own and takes the first device. A peer that is not installed, or
that would not use the driver, is left out with the reason. Exits with 1 if an output is wrong.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import dataclasses
import functools
import importlib
import importlib.util
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from model_set import MODELS, Inputs
from run import relative_error
from runtimes import RELEASE_BUILD, OnnxRuntime, Settings, Tenon

Array = npt.NDArray[np.float32]
# Runs once and waits. What it returns fetches the result, which is not timed for a peer.
Step = Callable[[], Callable[[], Array]]

TOLERANCE = 2e-4
ROUND_SECONDS = 0.1


class UnavailableError(Exception):
    """The contender cannot run here."""


@dataclasses.dataclass(frozen=True)
class Job:
    """A model, its inputs, and for a MatMul its two operands."""

    path: Path
    inputs: Inputs
    operands: tuple[Array, ...] = ()


def _matmul(batch: int, rows: int, depth: int, columns: int, folder: Path) -> Job:
    """With a batch of 0, B is a weight; otherwise it is an input too."""
    onnx = importlib.import_module("onnx")
    rng = np.random.default_rng(0)
    a = rng.standard_normal((max(batch, 1), rows, depth), np.float32)
    b = rng.standard_normal((batch, depth, columns) if batch else (depth, columns), np.float32)
    inputs: Inputs = {"a": a, "b": b} if batch else {"a": a}
    ports = [onnx.helper.make_tensor_value_info(name, 1, x.shape) for name, x in inputs.items()]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["a", "b"], ["y"])],
        "matmul",
        ports,
        [onnx.helper.make_tensor_value_info("y", 1, None)],
        [] if batch else [onnx.numpy_helper.from_array(b, "b")],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets), folder / "m.onnx")
    return Job(folder / "m.onnx", inputs, (a, b))


def _resnet50(folder: Path) -> Job:
    # Converters write their files beside the model.
    path = folder / "resnet50.onnx"
    if not path.exists():
        path.symlink_to(MODELS["resnet50"].ensure())
    return Job(path, MODELS["resnet50"].inputs())


def _tenon(build: str, device: str, job: Job) -> Step:
    session = Tenon(job.path, Settings(1, build=build, options={"devices": device}))
    return lambda: session.run(job.inputs)[0].copy


def _clblast(job: Job) -> Step:
    """Its operands and result stay on the device."""
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    cl, blas = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
    for create in (cl.clCreateContext, cl.clCreateCommandQueue, cl.clCreateBuffer):
        create.restype = pointer
    platform, device = pointer(), pointer()
    cl.clGetPlatformIDs(1, ctypes.byref(platform), None)
    if cl.clGetDeviceIDs(platform, size(0xFFFFFFFF), 1, ctypes.byref(device), None) != 0:
        raise UnavailableError("it finds no OpenCL device")
    context = pointer(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
    queue = pointer(cl.clCreateCommandQueue(context, device, size(0), None))
    a, b = job.operands
    y = np.zeros((*a.shape[:2], b.shape[-1]), np.float32)
    batch = len(a)
    matrices: list[list[Any]] = []
    for array in (a, b, y):
        copy_host_pointer, data = size(32), pointer(array.ctypes.data)
        memory = cl.clCreateBuffer(context, copy_host_pointer, size(array.nbytes), data, None)
        stride = [size(array.size // batch)] if batch > 1 else []
        matrices.append([pointer(memory), size(0), size(array.shape[-1]), *stride])
    row_major, as_is = 101, 111
    sizes = (size(a.shape[1]), size(b.shape[-1]), size(a.shape[2]))
    gemm = functools.partial(
        blas.CLBlastSgemmStridedBatched if batch > 1 else blas.CLBlastSgemm,
        *(row_major, as_is, as_is, *sizes, ctypes.c_float(1), *matrices[0], *matrices[1]),
        *(ctypes.c_float(0), *matrices[2], *([size(batch)] if batch > 1 else [])),
    )

    def fetch() -> Array:
        where = (size(0), size(y.nbytes), pointer(y.ctypes.data))
        cl.clEnqueueReadBuffer(queue, matrices[2][0], 1, *where, 0, None, None)
        return y

    def step() -> Callable[[], Array]:
        if status := gemm(ctypes.byref(queue), None) or cl.clFinish(queue):
            raise UnavailableError(f"it gave status {status}")
        return fetch

    return step


def _mnn(job: Job) -> Step:
    opencl = 3
    mnn = importlib.import_module("MNN")
    converted = str(job.path.with_suffix(".mnn"))
    # The converter itself: the module around it reports each use to its maker.
    importlib.import_module("_tools").mnnconvert(
        ["mnnconvert", "-f", "ONNX", "--modelFile", str(job.path), "--MNNModel", converted]
    )
    net = mnn.Interpreter(converted)
    session = net.createSession({"backend": "OPENCL", "precision": "high"})
    if net.getSessionInfo(session, 2) != opencl:
        raise UnavailableError("its wheel has no OpenCL back end for this driver")
    (image,) = job.inputs.values()
    net.resizeTensor(net.getSessionInput(session), image.shape)
    net.resizeSession(session)
    kind, order = mnn.Halide_Type_Float, mnn.Tensor_DimensionType_Caffe
    source = mnn.Tensor(image.shape, kind, image, order)
    logits = mnn.Tensor((1, 1000), kind, np.zeros((1, 1000), np.float32), order)

    def step() -> Callable[[], Array]:
        net.getSessionInput(session).copyFrom(source)
        net.runSession(session)
        net.getSessionOutput(session).copyToHostTensor(logits)
        return lambda: np.array(logits.getData(), np.float32).reshape(1, -1)

    return step


def _ncnn(job: Job) -> Step:
    ncnn = importlib.import_module("ncnn")
    pnnx = importlib.util.find_spec("pnnx")  # Importing it would need PyTorch.
    if pnnx is None or pnnx.origin is None or ncnn.get_gpu_count() == 0:
        raise UnavailableError("it needs the pnnx package and a Vulkan device")
    (image,) = job.inputs.values()
    shape = ",".join(map(str, image.shape))
    command = [Path(pnnx.origin).with_name("pnnx"), job.path, f"inputshape=[{shape}]", "fp16=0"]
    subprocess.run([str(part) for part in command], check=True, capture_output=True)
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    net.set_vulkan_device(0)
    net.load_param(str(job.path.with_suffix(".ncnn.param")))
    net.load_model(str(job.path.with_suffix(".ncnn.bin")))

    def step() -> Callable[[], Array]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image[0]))
            logits: Array = np.array(extractor.extract("out0")[1]).reshape(1, -1)
        return logits.copy

    return step


@dataclasses.dataclass(frozen=True)
class Measure:
    """One row of the table."""

    name: str
    job: Callable[[Path], Job]
    device: str = "opencl"
    peer: str = "CLBlast"
    start_peer: Callable[[Job], Step] = _clblast


MEASURES = (
    Measure("MatMul 512x512x512", functools.partial(_matmul, 1, 512, 512, 512)),
    *(
        Measure(f"MiniLM {rows}x{k}x{n}", functools.partial(_matmul, 0, rows, k, n))
        for rows in (16, 128, 1024)
        for k, n in ((384, 384), (384, 1536), (1536, 384))
    ),
    Measure("MiniLM 12 of 128x32x128", functools.partial(_matmul, 12, 128, 32, 128)),
    Measure("MiniLM 12 of 128x128x32", functools.partial(_matmul, 12, 128, 128, 32)),
    Measure("ResNet-50 opencl", _resnet50, "opencl", "MNN", _mnn),
    Measure("ResNet-50 vulkan", _resnet50, "vulkan", "ncnn", _ncnn),
)

# In a contender's process: what it is measuring now.
_current: list[Step] = []


def _start(start: Callable[[Job], Step], job: Job) -> Array:
    _current[:] = [start(job)]
    return _current[0]()()


def _sample() -> float:
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        begin = time.perf_counter()
        _current[0]()
        times.append(time.perf_counter() - begin)
    return 1e3 * statistics.median(times)


def _take(
    measure: Measure, job: Job, build: str, pools: dict[str, ProcessPoolExecutor], rounds: int
) -> bool:
    """Prints the row, and says whether the outputs were right."""
    expected = OnnxRuntime(job.path, Settings(1)).run(job.inputs)
    tenon = functools.partial(_tenon, build, measure.device)
    errors = {
        "Tenon": relative_error([pools["Tenon"].submit(_start, tenon, job).result()], expected)
    }
    note = ""
    try:
        output = pools[measure.peer].submit(_start, measure.start_peer, job).result()
        errors[measure.peer] = relative_error([output], expected)
    except (UnavailableError, ImportError, OSError) as error:
        note = f"left out: {error}"
    samples = [[pools[name].submit(_sample).result() for name in errors] for _ in range(rounds)]
    ours, *theirs = np.median(samples, axis=0)
    wrong = [name for name, error in errors.items() if error > TOLERANCE]
    peer = f"{theirs[0]:.4g} | {ours / theirs[0]:.2f}" if theirs else f"{note} |"
    verdict = "".join(f" {name} is WRONG" for name in wrong)
    print(f"| {measure.name} | {ours:.4g} | {measure.peer} | {peer} |{verdict}", flush=True)
    return not wrong


def main() -> int:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="take the rows with one of these in their name")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--build", type=Path, default=RELEASE_BUILD, help="default: build/release")
    arguments = parser.parse_args()
    measures = [m for m in MEASURES if any(part in m.name for part in arguments.filters or [""])]
    if not measures or arguments.rounds < 1 or not arguments.build.is_dir():
        parser.error("it needs a row that matches, at least one round, and a build")

    print("| Measure | Tenon, ms | Peer | Peer, ms | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        spawn = multiprocessing.get_context("spawn")
        names = {"Tenon", *(measure.peer for measure in measures)}
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in names}
        right = [
            _take(measure, measure.job(folder), str(arguments.build), pools, arguments.rounds)
            for measure in measures
        ]
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
