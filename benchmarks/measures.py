"""What is measured: the table of measures, and the work behind each."""

from __future__ import annotations

import concurrent.futures
import dataclasses
import functools
import importlib
import itertools
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
from model_set import MODELS, QDQ_MODELS, Inputs, Model, cache_dir, cache_names
from runtimes import ONNX_RUNTIME, OPENVINO, Outputs, Session

# How long one round repeats a short run, in seconds.
ROUND = 0.15
# After this many, "new lengths" would meet its first ones again.
MOST_ROUNDS = 15


class Load(Protocol):
    """Makes a session of the runtime that is being measured."""

    def __call__(self, path: Path, *, isolate: bool = False) -> Session:
        """With `isolate`, Tenon runs its plugins in a worker process."""


@dataclasses.dataclass(frozen=True)
class Work:
    """A workload that is loaded and warm."""

    outputs: Outputs
    sample: Callable[[], float]


@dataclasses.dataclass(frozen=True)
class Measure:
    """One row of the table."""

    name: str
    start: Callable[[Load], Work]
    # The files that it needs, which are made before anything is timed.
    files: tuple[Callable[[], Path], ...]
    # The most that Tenon's figure should be, over the best of the peers'; with no peers, by itself.
    goal: float
    unit: str = "ms"
    peers: tuple[str, ...] = (ONNX_RUNTIME, OPENVINO)
    fast: bool = False
    optimize: bool = True
    # Of the largest value of each of ONNX Runtime's outputs.
    tolerance: float = 2e-4
    # The model, if it is one that staged.py has to check.
    staged: Model | None = None
    # Another measure, whose figure for Tenon takes the place of the peers'.
    baseline: str | None = None
    # A peer that may be faster than the goal allows, and by what factor.
    allowance: tuple[str, float] | None = None
    in_mean: bool = False
    # Whether each round starts a new process, and whether the figure is how long that took.
    fresh: bool = False
    times_start: bool = False
    single_thread: bool = False


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _median_ms(action: Callable[[], object]) -> float:
    times = [_seconds(action)]
    while sum(times) < ROUND:
        times.append(_seconds(action))
    return 1e3 * statistics.median(times)


def _kept(outputs: Outputs) -> Outputs:
    return [output.copy() for output in outputs]


def _steady(model: str, shape: tuple[int, ...], load: Load) -> Work:
    run = functools.partial(load(MODELS[model].path).run, MODELS[model].inputs(shape))
    run()
    return Work(_kept(run()), lambda: _median_ms(run))


def _decoding(load: Load) -> Work:
    model = MODELS["distilgpt2"]
    session = load(model.path)
    prompt = model.inputs()
    # Fixed tokens keep a near tie in the logits from sending the runtimes down different paths.
    tokens = model.inputs((64, 1), seed=1)["input_ids"]

    def generate() -> Outputs:
        inputs, logits = prompt, []
        for token in tokens:
            outputs = session.run(inputs)
            logits.append(outputs[0][0, -1].copy())
            inputs = {
                "input_ids": token[np.newaxis],
                "attention_mask": np.ones((1, outputs[1].shape[2] + 1), np.int64),
                **dict(zip(cache_names("past"), outputs[1:], strict=True)),
            }
        return logits

    return Work(generate(), lambda: _median_ms(generate))


def _new_lengths(load: Load) -> Work:
    model = MODELS["minilm"]
    session = load(model.path)
    # Each round takes lengths from short to long that no earlier round had.
    spacing = MOST_ROUNDS + 1
    firsts = itertools.cycle(range(8, 8 + spacing))

    def batch() -> list[Inputs]:
        first = next(firsts)
        return [model.inputs((1, length)) for length in range(first, first + 8 * spacing, spacing)]

    def sample() -> float:
        runs = [functools.partial(session.run, inputs) for inputs in batch()]
        return 1e3 * statistics.mean(_seconds(run) for run in runs)

    return Work([session.run(inputs)[0].copy() for inputs in reversed(batch())], sample)


def peak_megabytes() -> float:
    """The most that this process has had resident."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def _first_result(model: str, shape: tuple[int, ...], load: Load) -> Work:
    outputs = load(MODELS[model].path).run(MODELS[model].inputs(shape))
    return Work(_kept(outputs), peak_megabytes)


def _distance(model: str, load: Load) -> Work:
    """The quantised model's distance from the float one, in percent of the logits' magnitude."""
    quantized, floats = (load(MODELS[name].path) for name in (model, QDQ_MODELS[model]))
    inputs = [MODELS[model].inputs(seed=seed) for seed in range(32)]
    actual, exact = (
        np.stack([session.run(each)[0].copy() for each in inputs])
        for session in (quantized, floats)
    )
    percent = float(100 * np.linalg.norm(actual - exact) / np.linalg.norm(exact))
    return Work([actual[0]], lambda: percent)


def _chain_path(nodes: int) -> Path:
    return cache_dir() / f"chain_{nodes}.onnx"


def _write_chain(nodes: int) -> Path:
    """A model of `nodes` element-wise ops on four numbers, each reading the one before."""
    onnx = importlib.import_module("onnx")
    steps = zip(range(nodes), itertools.cycle(("Add", "Relu", "Mul", "Neg")), strict=False)
    chain = [
        onnx.helper.make_node(op, [f"v{i}", *["c"] * (op in ("Add", "Mul"))], [f"v{i + 1}"])
        for i, op in steps
    ]
    ends = [onnx.helper.make_tensor_value_info(f"v{i}", 1, [4]) for i in (0, nodes)]
    constant = onnx.numpy_helper.from_array(np.array([0.2, 0.4, 0.6, 0.8], np.float32), "c")
    graph = onnx.helper.make_graph(chain, "chain", ends[:1], ends[1:], [constant])
    opsets = [onnx.helper.make_opsetid("", 17)]
    cache_dir().mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), _chain_path(nodes))
    return _chain_path(nodes)


def _start_chain(load: Load, nodes: int, *, isolate: bool = False) -> Callable[[], Outputs]:
    inputs: Inputs = {"v0": np.array([1, -2, 3, -4], np.float32)}
    return functools.partial(load(_chain_path(nodes), isolate=isolate).run, inputs)


def _per_node(load: Load) -> Work:
    # The difference leaves out what it costs to call a runtime from Python.
    short, long = _start_chain(load, 4), _start_chain(load, 1004)
    return Work(_kept(long()), lambda: (_median_ms(long) - _median_ms(short)) * 1e6 / 1000)


def _load_growth(load: Load) -> Work:
    def per_node(nodes: int) -> float:
        return _seconds(lambda: _start_chain(load, nodes)()) / nodes

    return Work(_kept(_start_chain(load, 10_000)()), lambda: per_node(100_000) / per_node(10_000))


def _two_executors(load: Load) -> Work:
    model = MODELS["resnet50"]
    # Runs of one program that overlap get an executor each.
    run = functools.partial(load(model.path).run, model.inputs())
    pool = concurrent.futures.ThreadPoolExecutor(2)

    def runs_per_second(deadline: float) -> float:
        times = [_seconds(run)]
        while time.perf_counter() < deadline:
            times.append(_seconds(run))
        return len(times) / sum(times)

    def throughput(executors: int) -> float:
        return sum(pool.map(runs_per_second, [time.perf_counter() + 3 * ROUND] * executors))

    throughput(2)
    return Work(_kept(run()), lambda: 2 * throughput(1) / throughput(2))


def _isolated_over_not(load: Load) -> Work:
    model = MODELS["resnet50"]
    plain, isolated = (
        functools.partial(load(model.path, isolate=isolate).run, model.inputs())
        for isolate in (False, True)
    )

    def sample() -> float:
        # Neighbours in time meet the same load on the machine.
        return statistics.median(_seconds(isolated) / _seconds(plain) for _ in range(9))

    plain()
    return Work(_kept(isolated()), sample)


def _added_by_isolation(load: Load) -> Work:
    plain, isolated = _start_chain(load, 4), _start_chain(load, 4, isolate=True)
    return Work(_kept(isolated()), lambda: 1e3 * (_median_ms(isolated) - _median_ms(plain)))


def _on_model(
    name: str,
    work: Callable[[str, tuple[int, ...], Load], Work],
    model: str,
    shape: tuple[int, ...],
) -> Measure:
    label = f"{model} {'x'.join(map(str, shape))}{name}"
    return Measure(label, functools.partial(work, model, shape), (MODELS[model].ensure,), 1.0)


def _chains(*lengths: int) -> tuple[Callable[[], Path], ...]:
    return tuple(functools.partial(_write_chain, nodes) for nodes in lengths)


_vary = dataclasses.replace


def _qdq_measures(name: str) -> list[Measure]:
    model, source = MODELS[name], QDQ_MODELS[name]
    speed = _vary(_on_model("", _steady, name, (1,)), staged=model)
    memory = _vary(
        _on_model(" memory / f32", _first_result, name, (1,)),
        staged=model,
        fresh=True,
        unit="MB",
    )
    # Without VNNI, OpenVINO lets the sums of full 8-bit weights saturate, which is faster.
    saturates = name.endswith("i8") and "vnni" not in Path("/proc/cpuinfo").read_text()
    return [
        _vary(speed, allowance=(OPENVINO, 1.25) if saturates else None),
        _vary(speed, name=f"{speed.name} time / f32", peers=(), baseline=f"{source} 1"),
        _vary(memory, peers=(), baseline=f"{source} 1 peak memory"),
        _vary(
            speed,
            name=f"{name} from f32",
            start=functools.partial(_distance, name),
            goal=1.02,
            unit="%",
            peers=(ONNX_RUNTIME,),
            single_thread=True,
        ),
    ]


def _beside_onnx_runtime(name: str, tolerance: float = 2e-4) -> Measure:
    model = MODELS[name]
    measure = _on_model("", _steady, name, model.shapes[0])
    staged = model if model.sensitive_ops else None
    return _vary(measure, peers=(ONNX_RUNTIME,), tolerance=tolerance, staged=staged)


_HEADLINE = (("resnet50", (1,)), ("minilm", (1, 128)))
MEAN_GOAL = 0.97
MEASURES = {
    measure.name: measure
    for measure in (
        *(
            _vary(_on_model("", _steady, model, shape), goal=goal, in_mean=True)
            for model, goal in (
                ("resnet50", 0.9),
                ("squeezenet", 1.1),
                ("shufflenet", 1.1),
                ("minilm", 1.1),
                ("vit", 1.1),
            )
            for shape in MODELS[model].shapes
        ),
        Measure("distilgpt2 32+64", _decoding, (MODELS["distilgpt2"].ensure,), 1.1, in_mean=True),
        *(
            _vary(
                _on_model(" fast", _steady, *case),
                goal=1.05,
                peers=(OPENVINO,),
                fast=True,
                tolerance=2e-2,
            )
            for case in _HEADLINE
        ),
        _vary(
            _on_model("", _steady, "minilm_int8", MODELS["minilm_int8"].shapes[0]),
            goal=1.15,
            staged=MODELS["minilm_int8"],
        ),
        *(
            measure
            for source in dict.fromkeys(QDQ_MODELS.values())
            for measure in (
                _vary(_on_model("", _steady, source, (1,)), goal=1.1),
                _vary(
                    _on_model(" peak memory", _first_result, source, (1,)), fresh=True, unit="MB"
                ),
            )
        ),
        *(measure for name in QDQ_MODELS for measure in _qdq_measures(name)),
        # Two steps of the integers that its logits are.
        _beside_onnx_runtime("resnet18_qoperator", 2e-2),
        # A few units in the last place of f16.
        _beside_onnx_runtime("minilm_f16", 4e-3),
        *map(
            _beside_onnx_runtime,
            (
                "minilm_optimized",
                "lstm",
                "unet",
                "unet_bilinear",
                "video",
                "kokoro",
                "kokoro_quantized",
            ),
        ),
        Measure("minilm new lengths", _new_lengths, (MODELS["minilm"].ensure,), 1.0),
        *(
            _vary(_on_model(" first result", _first_result, *case), fresh=True, times_start=True)
            for case in _HEADLINE
        ),
        *(
            _vary(_on_model(" peak memory", _first_result, *case), fresh=True, unit="MB")
            for case in _HEADLINE
        ),
        Measure(
            "cost per node",
            _per_node,
            _chains(4, 1004),
            0.1,
            "ns",
            (ONNX_RUNTIME,),
            optimize=False,
        ),
        Measure(
            "two executors over one",
            _two_executors,
            (MODELS["resnet50"].ensure,),
            2 / 1.9,
            "x",
            (),
            single_thread=True,
        ),
        Measure(
            "isolation, resnet50", _isolated_over_not, (MODELS["resnet50"].ensure,), 1.05, "x", ()
        ),
        Measure("isolation, tiny graph", _added_by_isolation, _chains(4), 100, "us", ()),
        Measure(
            "load per node, 100k over 10k",
            _load_growth,
            _chains(10_000, 100_000),
            1.5,
            "x",
            (),
            single_thread=True,
        ),
    )
}
