#!/usr/bin/env python3
"""Measures Tenon beside ONNX Runtime and OpenVINO, and checks its outputs.

Exits with 1 if an output is wrong or a runtime fails. A missed goal is shown, but is no failure.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import functools
import json
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import report
import staged
from contender import Contender
from measures import MEAN_GOAL, MEASURES, MOST_ROUNDS, Measure
from report import Result
from runtimes import ONNX_RUNTIME, RELEASE_BUILD, TENON, Outputs, Settings, Tenon

BASELINE = "Tenon's baseline"


def relative_error(actual: Outputs, expected: Outputs) -> float:
    """The largest difference in any output over that output's largest value; infinite for NaN."""
    if [output.shape for output in actual] != [output.shape for output in expected]:
        return math.inf
    errors = [
        float(np.abs(mine - theirs).max() / np.abs(theirs).max())
        for mine, theirs in zip(actual, expected, strict=True)
    ]
    return math.inf if any(map(math.isnan, errors)) else max(errors)


def take(measure: Measure, settings: Settings, rounds: int) -> Result:
    """Alternates the contenders, and compares their medians."""
    settings = dataclasses.replace(settings, fast=measure.fast, optimize=measure.optimize)
    rivals = (BASELINE,) if measure.baseline else measure.peers
    samples: dict[str, list[float]] = {runtime: [] for runtime in (TENON, *rivals)}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        running: dict[str, Contender] = {}

        def start(runtime: str) -> Contender:
            if runtime in running:
                running[runtime].close()
            running[runtime] = (
                Contender(TENON, measure.baseline, settings, folder)
                if runtime == BASELINE and measure.baseline
                else Contender(runtime, measure.name, settings, folder)
            )
            stack.callback(running[runtime].close)
            return running[runtime]

        # Rounds that cost little are taken up to three times as often, against noise.
        patience = time.monotonic() + 2 * rounds
        for done in range(min(3 * rounds, max(rounds, MOST_ROUNDS))):
            if done >= rounds and time.monotonic() > patience:
                break
            for runtime, figures in samples.items():
                fresh = measure.fresh or runtime not in running
                contender = start(runtime) if fresh else running[runtime]
                figures.append(contender.start_ms if measure.times_start else contender.sample())
        if model := measure.staged:
            load = functools.partial(Tenon, settings=settings)
            expected, error = staged.follow(model.path, model.inputs(), load, model.sensitive_ops)
        else:
            expected, error = (running.get(ONNX_RUNTIME) or start(ONNX_RUNTIME)).outputs(), 0
        error = max(error, relative_error(running[TENON].outputs(), expected))
    medians = {runtime: statistics.median(figures) for runtime, figures in samples.items()}
    best = min((medians[rival] for rival in rivals), default=1)
    goal = measure.goal
    if measure.allowance:
        allowed, factor = measure.allowance
        goal *= min(medians[peer] * (factor if peer == allowed else 1) for peer in rivals) / best
    ratio, right = medians[TENON] / best, error <= measure.tolerance
    return Result(measure.name, settings.threads, ratio, goal, measure.unit, medians, error, right)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        message = f"{text!r} is not a positive number"
        raise argparse.ArgumentTypeError(message)
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help="take the measures that have one of these in their name")
    add("--list", action="store_true", help="print the measures' names and stop")
    add("--threads", type=_positive, action="append", help="may be repeated; default: 1 and 2")
    add("--rounds", type=_positive, default=5, help="at least; default: %(default)s")
    add("--build", type=Path, default=RELEASE_BUILD, help="default: build/release")
    add("--option", action="append", default=[], help="a compile option, like cpu.isa=avx2")
    add("--json", type=Path, help="write the results here too")
    add("--chart", type=Path, help="write an SVG chart here")
    return parser


def _select(filters: list[str]) -> list[Measure]:
    """A filter that is a whole name takes that measure alone."""
    return [
        measure
        for name, measure in MEASURES.items()
        if not filters
        or any(name == part if part in MEASURES else part in name for part in filters)
    ]


def _take_all(measures: list[Measure], settings: Settings, rounds: int) -> list[Result]:
    results = []
    for measure in measures:
        if settings.threads == 1 or not measure.single_thread:
            results.append(take(measure, settings, rounds))
            print(report.row(results[-1]), flush=True)
    ratios = [result.ratio for result in results if MEASURES[result.name].in_mean]
    if len(ratios) == sum(measure.in_mean for measure in MEASURES.values()):
        mean = statistics.geometric_mean(ratios)
        results.append(Result("f32 models, geometric mean", settings.threads, mean, MEAN_GOAL))
        print(report.row(results[-1]), flush=True)
    return results


def main() -> int:
    """Runs the command."""
    parser = _parser()
    arguments = parser.parse_args()
    measures = _select(arguments.filters)
    if not measures:
        parser.error("no measure matches; --list shows them")
    if arguments.list:
        print("\n".join(measure.name for measure in measures))
        return 0
    if not (arguments.build / "python" / "tenon").is_dir():
        parser.error(f"{arguments.build} has no Python package; build Tenon first")
    options = dict(option.partition("=")[::2] for option in arguments.option)
    try:
        for make in dict.fromkeys(make for measure in measures for make in measure.files):
            make()
    except ModuleNotFoundError as error:
        parser.error(f"{error}; run model_set.py with the packages of requirements-export.txt")

    print(report.heading())
    results = []
    try:
        for threads in arguments.threads or (1, 2):
            settings = Settings(threads, build=str(arguments.build.resolve()), options=options)
            results += _take_all(measures, settings, arguments.rounds)
    except ChildProcessError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    if arguments.json:
        document = {"version": 1, "results": [dataclasses.asdict(result) for result in results]}
        arguments.json.write_text(json.dumps(document, indent=1) + "\n")
    if arguments.chart:
        arguments.chart.write_text(report.chart(results))
    return 0 if all(result.right for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
