#!/usr/bin/env python3
"""Measures torch.compile with Tenon on `cpu`, beside eager PyTorch and Inductor.

It needs the packages of requirements-export.txt. All three take turns in one process. Exits with
1 if an output is wrong. A missed goal is shown, but is no failure.
"""

from __future__ import annotations

import argparse
import importlib
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from runtimes import RELEASE_BUILD
from torch_models import MODELS, error_of

GOAL = 0.8
TOLERANCE = 2e-4


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(name: str, threads: int, rounds: int) -> tuple[float, float]:
    """Prints one row, and gives the ratio and the error."""
    torch.set_num_threads(threads)
    torch.compiler.reset()
    model = MODELS[name].make().eval()
    inputs = MODELS[name].inputs(*MODELS[name].sizes[0])
    forms = [torch.compile(model, backend="tenon"), model, torch.compile(model)]
    actions = [lambda form=form: form(**inputs) for form in forms]
    first = [seconds_of(action) for action in actions]
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, own in zip(actions, times, strict=True):
            # Untimed, since another's threads are still spinning and its weights fill the caches.
            time.sleep(0.05)
            spent = seconds_of(action)
            own += [seconds_of(action) for _ in range(max(1, int(0.1 / spent)))]
    ours, eager, inductor = (1e3 * statistics.median(own) for own in times)
    ratio, error = ours / min(eager, inductor), error_of(actions[0](), actions[1]())
    print(
        f"| {name} | {threads} | {ours:.1f} | {eager:.1f} | {inductor:.1f} | {ratio:.2f} "
        f"| {first[0]:.0f} s | {first[2]:.0f} s | {error:.0e} |",
        flush=True,
    )
    return ratio, error


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    sys.path.insert(0, str(Path(RELEASE_BUILD, "python")))
    importlib.import_module("tenon.torch")
    print(
        "| Model | Threads | Tenon, ms | Eager | Inductor | Ratio | First result | Inductor's "
        "| Error |\n| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |"
    )
    errors = []
    with tempfile.TemporaryDirectory() as empty, torch.no_grad():
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = empty
        for threads in arguments.threads:
            rows = [measure(name, threads, arguments.rounds) for name in arguments.models]
            mean = statistics.geometric_mean(ratio for ratio, _ in rows)
            print(f"| geometric mean (goal {GOAL}) | {threads} | | | | {mean:.2f} | | | |")
            errors += [error for _, error in rows]
    return 0 if all(error <= TOLERANCE for error in errors) else 1


if __name__ == "__main__":
    sys.exit(main())
