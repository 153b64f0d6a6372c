#!/usr/bin/env python3
"""Measures what a compiled file saves on `cpu`, and what `--remote` costs through a local pipe.

Exits with 1 if any result differs from the ONNX file's by a bit. A missed goal is shown, but is no
failure.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from bridge import paired_times
from model_set import MODELS
from runtimes import RELEASE_BUILD

TENON = Path(RELEASE_BUILD, "bin/tenon")
SERVE = f"{shlex.quote(str(TENON))} serve"
CASES = (("resnet50", (1,)), ("mobilenetv2", (1,)), ("minilm", (1, 128)))


def bench(*arguments: object) -> Any:
    """The report of a new process."""
    command = [str(TENON), "bench", *map(str, arguments), "--runs=1", "--no-profile", "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def measure(name: str, shape: tuple[int, ...], threads: int, rounds: int, folder: Path) -> bool:
    """Prints one row, and says whether the results agree."""
    tenon = importlib.import_module("tenon")
    path, inputs = MODELS[name].ensure(), MODELS[name].inputs(shape)
    shapes = {key: value.shape for key, value in inputs.items()}
    compiled = folder / f"{name}.tenon"
    tenon.load(path).save_compiled(compiled, shapes={key: [dims] for key, dims in shapes.items()})

    flags = [f"--shape={key}={'x'.join(map(str, dims))}" for key, dims in shapes.items()]
    flags.append(f"--threads={threads}")
    starts = [[bench(file, *flags) for file in (path, compiled)] for _ in range(rounds)]
    plain, ready = (
        statistics.median(each["load_ms"] + each["first_run_ms"] for each in column)
        for column in zip(*starts, strict=True)
    )
    os.environ["TENON_CACHE_DIR"] = str(folder / f"{name}-{threads}")
    sent = [bench(path, *flags, "--remote", SERVE)["transfer"]["weight_bytes"] for _ in range(2)]

    local, from_file, remote = (
        tenon.load(file, runtime=tenon.Runtime(remote=board)).compile(threads=threads, shape=shapes)
        for file, board in ((path, None), (compiled, None), (path, SERVE))
    )
    times = paired_times(lambda: local.run(inputs), lambda: remote.run(inputs), 6 * rounds)
    ratio = statistics.median(far / near for near, far in times)
    print(
        f"| {name} {'x'.join(map(str, shape))} | {threads} | {plain:.0f} ms | {ready:.0f} ms "
        f"| {ready / plain:.2f} | {ratio:.3f} | {sent[0] / 1e6:.0f} MB, then {sent[1]} |"
    )
    expected = local.run(inputs)[0]
    return all(np.array_equal(each.run(inputs)[0], expected) for each in (from_file, remote))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    sys.path.insert(0, str(Path(RELEASE_BUILD, "python")))
    print(
        "| Model | Threads | First result | From a compiled file | Ratio | Remote run over local "
        "| Weights sent |\n| --- | ---: | ---: | ---: | ---: | ---: | ---: |"
    )
    with tempfile.TemporaryDirectory() as folder:
        agree = [
            measure(name, shape, threads, arguments.rounds, Path(folder))
            for name, shape in CASES
            for threads in arguments.threads
        ]
    print("The goals: a first ratio under 1, and for ResNet-50 a second of at most 1.05.")
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
