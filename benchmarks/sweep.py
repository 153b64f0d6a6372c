#!/usr/bin/env python3
"""Times every numeric op on one thread beside ONNX Runtime, and lists the worst first.

Exits with 1 if an output is wrong. A missed goal is shown, but is no failure.
"""

from __future__ import annotations

import argparse
import dataclasses
import functools
import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from op_cases import CASES, Case
from runtimes import RELEASE_BUILD, OnnxRuntime, Outputs, Settings, Tenon

GOAL, MEAN_GOAL = 1.5, 0.8
ROUNDS, ROUND_SECONDS = 5, 0.003


@dataclasses.dataclass(frozen=True)
class Timing:
    """One case, in microseconds. ONNX Runtime has no figure for what it cannot run."""

    name: str
    tenon: float
    peer: float | None
    right: bool

    @property
    def ratio(self) -> float:
        """0 without a peer."""
        return self.tenon / self.peer if self.peer else 0


def agree(actual: Outputs, expected: Outputs) -> bool:
    """Floats within a share of the largest value; bytes, which may be rounded, within a step."""
    for mine, theirs in zip(actual, expected, strict=True):
        if (mine.dtype, mine.shape) != (theirs.dtype, theirs.shape):
            return False
        left, right = mine.astype(np.float64), theirs.astype(np.float64)
        share = {"float32": 2e-4, "float16": 4e-3}.get(mine.dtype.name, 0)
        allowed = share * np.abs(right).max(initial=0) + (mine.dtype.name in ("uint8", "int8"))
        if not (np.abs(left - right) <= allowed).all():
            return False
    return True


def _fastest(run: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e6 * min(times)


def start_peer(path: Path, settings: Settings) -> OnnxRuntime | None:
    """Nothing if ONNX Runtime has no kernel for the node, or lacks its opset."""
    try:
        return OnnxRuntime(path, settings)
    except Exception as error:
        if not re.search("NOT_IMPLEMENTED|ValidateOpsetForDomain", str(error)):
            raise
    return None


def take(case: Case, settings: Settings, path: Path) -> Timing:
    """Alternates the two runtimes, and gives the median of each one's rounds."""
    model, inputs = case.build()
    path.write_bytes(model)
    runs = [functools.partial(Tenon(path, settings).run, inputs)]
    if peer := start_peer(path, settings):
        runs.append(functools.partial(peer.run, inputs))
    results = [run() for run in runs]
    right = len(runs) == 1 or case.is_random or agree(*results)
    rounds = [[_fastest(run) for run in runs] for _ in range(ROUNDS)]
    tenon, *others = map(statistics.median, zip(*rounds, strict=True))
    return Timing(case.name, tenon, others[0] if others else None, right)


def _row(timing: Timing) -> str:
    peer = f"{timing.peer:.0f} us" if timing.peer else ""
    notes = " missed" * (timing.ratio > GOAL) + " WRONG" * (not timing.right)
    ratio = f"{timing.ratio:.2f}{notes}" if timing.peer else ""
    return f"| {timing.name:<36} | {timing.tenon:>7.0f} us | {peer:>12} | {ratio:>5} |"


def main() -> int:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help="take the cases that have one of these in their name")
    add("--build", type=Path, default=RELEASE_BUILD, help="default: build/release")
    add("--option", action="append", default=[], help="a compile option, like cpu.isa=avx2")
    add("--json", type=Path, help="write the results here too")
    arguments = parser.parse_args()
    cases = [c for c in CASES if any(part in c.name for part in arguments.filters or [""])]
    if not cases:
        parser.error("no case matches")
    options = dict(option.partition("=")[::2] for option in arguments.option)
    settings = Settings(1, build=str(arguments.build.resolve()), options=options)
    with tempfile.TemporaryDirectory() as folder:
        timings = [take(case, settings, Path(folder, "node.onnx")) for case in cases]
    timings.sort(key=lambda timing: -timing.ratio)

    print(f"| {'Node':<36} | {'Tenon':>10} | ONNX Runtime | Ratio |\n| --- | ---: | ---: | ---: |")
    print(*map(_row, timings), sep="\n")
    if ratios := [timing.ratio for timing in timings if timing.peer]:
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean of {len(ratios)}: {mean:.2f} (goal {MEAN_GOAL}).", end=" ")
        print(f"Over {GOAL}: {sum(ratio > GOAL for ratio in ratios)}.")
    if arguments.json:
        document = {"version": 1, "results": [dataclasses.asdict(timing) for timing in timings]}
        arguments.json.write_text(json.dumps(document, indent=1) + "\n")
    return 0 if all(timing.right for timing in timings) else 1


if __name__ == "__main__":
    sys.exit(main())
