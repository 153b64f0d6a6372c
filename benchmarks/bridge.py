#!/usr/bin/env python3
"""Measures what ONNX Runtime and the bridge add to Tenon's own time on `cpu`.

Both run in one process and take turns, run by run, so that a busy machine slows them alike. Exits
with 1 if their outputs differ. A missed goal is shown, but is no failure.
"""

from __future__ import annotations

import argparse
import importlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from model_set import MODELS
from run import relative_error
from runtimes import Settings, Tenon

GOAL = 1.05
TOLERANCE = 2e-4
CASES = (("resnet50", (1,)), ("minilm", (1, 16)), ("minilm", (1, 128)))


def paired_times(
    first: Callable[[], object], second: Callable[[], object], pairs: int
) -> list[tuple[float, float]]:
    """The milliseconds of each, in pairs whose order alternates."""
    times = []
    for index in range(pairs):
        pair = {}
        for action in (first, second) if index % 2 else (second, first):
            # Untimed, since the other's threads are still spinning and its weights fill the caches.
            action()
            start = time.perf_counter()
            action()
            pair[action] = 1e3 * (time.perf_counter() - start)
        times.append((pair[first], pair[second]))
    return times


def measure(name: str, shape: tuple[int, ...], settings: Settings, pairs: int) -> bool:
    """Prints one row, and says whether the outputs agree."""
    ort = importlib.import_module("onnxruntime")
    options = ort.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    devices = [device for device in ort.get_ep_devices() if "Tenon" in device.ep_name]
    options.add_provider_for_devices(devices, {"device": "cpu", "threads": str(settings.threads)})
    path, inputs = MODELS[name].ensure(), MODELS[name].inputs(shape)
    bridged = ort.InferenceSession(path, options, enable_fallback=False)
    direct = Tenon(path, settings)

    error = relative_error(bridged.run(None, inputs), direct.run(inputs))
    times = paired_times(lambda: direct.run(inputs), lambda: bridged.run(None, inputs), pairs)
    low, ratio, high = statistics.quantiles((through / own for own, through in times), n=4)
    own, through = (statistics.median(column) for column in zip(*times, strict=True))
    print(
        f"| {name} {'x'.join(map(str, shape))} | {settings.threads} | {own:.2f} ms "
        f"| {through:.2f} ms | {ratio:.3f}{' missed' if ratio > GOAL else ''} "
        f"| {low:.2f} to {high:.2f} | {error:.0e}{' WRONG' if error > TOLERANCE else ''} |",
        flush=True,
    )
    return error <= TOLERANCE


def main() -> int:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--threads", type=int, action="append", help="may be repeated; default: 1 and 2")
    add("--pairs", type=int, default=40, help="at least 2; default: %(default)s")
    lib = Path(__file__).resolve().parents[1] / "build/release/lib"
    add("--lib", type=Path, default=lib, help="the libraries' folder; default: the release build's")
    arguments = parser.parse_args()
    bridge = arguments.lib.resolve() / "libtenon_onnxruntime.so"
    if not bridge.is_file():
        parser.error(f"{bridge} is missing; docs/onnxruntime.md says how to build it")
    if arguments.pairs < 2:
        parser.error("--pairs must be at least 2")
    importlib.import_module("onnxruntime").register_execution_provider_library("tenon", str(bridge))

    print("| Model | Threads | Tenon | Through ONNX Runtime | Ratio | Middle half | Difference |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    build = str(bridge.parents[1])
    right = [
        measure(name, shape, Settings(threads, build=build), arguments.pairs)
        for threads in arguments.threads or (1, 2)
        for name, shape in CASES
    ]
    return 0 if all(right) else 1


if __name__ == "__main__":
    sys.exit(main())
