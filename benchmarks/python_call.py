#!/usr/bin/env python3
"""Times a run of tiny models from Python, NumPy arrays in and out, beside ONNX Runtime.

Usage: PYTHONPATH=build/release/python python3 benchmarks/python_call.py

Exits with 1 if an output is wrong. A missed goal is shown, but is no failure.
"""

from __future__ import annotations

import argparse
import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import tenon

GOAL = 0.5
TOLERANCE = 2e-4
DIGITS = Path(__file__).resolve().parents[1] / "samples" / "digits" / "digits.onnx"
# Runs take turns among this many arrays, so that no runtime gains by seeing one address.
ARRAYS = 8


def models() -> Iterator[tuple[str, bytes, tuple[int, ...]]]:
    """Each model's name, its file, and the shape of its one input."""
    rng = np.random.default_rng(0)
    w1, b1, w2, b2 = (rng.standard_normal(s, np.float32) for s in ((16, 32), 32, (32, 4), 4))
    bodies: dict[str, Callable[[tenon.Tensor], tenon.Tensor]] = {
        "one Relu": tenon.ops.Relu,
        "perceptron 16-32-4": lambda x: tenon.ops.Softmax(tenon.ops.Relu(x @ w1 + b1) @ w2 + b2),
    }
    for name, body in bodies.items():
        yield name, tenon.function(body, signature=["f32[1,16]"]).trace().to_onnx(), (1, 16)
    yield "digits, one image", DIGITS.read_bytes(), (1, 1, 8, 8)


def microseconds(run: Callable[[Any], Any], arrays: list[Any]) -> float:
    """The mean time of a run, over so few that other work on the machine seldom cuts in."""
    repeated = arrays * 2
    start = time.perf_counter()
    for array in repeated:
        run(array)
    return (time.perf_counter() - start) / len(repeated) * 1e6


def measure(model: bytes, shape: tuple[int, ...], rounds: int) -> tuple[float, float, float]:
    """Tenon's median, ONNX Runtime's, and the largest difference over the largest output."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    ort = importlib.import_module("onnxruntime")
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    name, outputs = session.get_inputs()[0].name, [session.get_outputs()[0].name]
    program = tenon.load(model).compile("cpu", threads=1)
    runs: list[Callable[[Any], Any]] = [
        lambda x: program.run({name: x})[0].numpy(),
        lambda x: session.run(outputs, {name: x})[0],
    ]
    rng = np.random.default_rng(1)
    arrays = [rng.standard_normal(shape, np.float32) for _ in range(ARRAYS)]
    mine, theirs = (np.array([run(array) for array in arrays]) for run in runs)
    samples = [[microseconds(run, arrays) for run in runs] for _ in range(rounds)]
    medians = [statistics.median(column) for column in zip(*samples, strict=True)]
    return medians[0], medians[1], float(np.abs(mine - theirs).max() / np.abs(theirs).max())


def main() -> int:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2000, help="default: %(default)s")
    rounds = max(parser.parse_args().rounds, 1)
    print("| Model | Tenon | ONNX Runtime | Ratio | Goal | Error |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    right = True
    for name, model, shape in models():
        mine, theirs, error = measure(model, shape, rounds)
        right = right and error <= TOLERANCE
        goal = f"{GOAL:.2f}" + " missed" * (mine / theirs > GOAL)
        times = f"{mine:.2f} µs | {theirs:.2f} µs | {mine / theirs:.2f}"
        print(f"| {name} | {times} | {goal} | {error:.0e}{' WRONG' * (not error <= TOLERANCE)} |")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
