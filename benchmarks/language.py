#!/usr/bin/env python3
"""Measures SmolLM2-135M on Tenon, llama.cpp and ONNX Runtime, and checks Tenon's logits.

It needs the packages of requirements-language.txt. Exits with 1 if the logits are wrong. A missed
goal is shown, but is no failure.
"""

from __future__ import annotations

import argparse
import concurrent.futures
import contextlib
import dataclasses
import multiprocessing
import statistics
import sys
import time
from pathlib import Path

import decoders
import numpy as np
from generators import GENAI, GENERATORS, LLAMA_CPP, Generator, Logits
from measures import peak_megabytes
from model_set import DECODERS
from runtimes import ONNX_RUNTIME, RELEASE_BUILD, TENON, Settings

# Every runtime is fed these, so that a near tie in the logits cannot send them different ways.
TOKENS = np.random.default_rng(0).integers(3, decoders.VOCABULARY, 2048).tolist()
PROMPT, SHORT, LONG, STEPS = 512, 16, 1024, 32
CACHE_BYTES_PER_TOKEN = 2 * decoders.LAYERS * decoders.HEADS * decoders.HEAD_SIZE * 4


@dataclasses.dataclass(frozen=True)
class Contest:
    """One form of the model."""

    name: str
    models: dict[str, str]  # By runtime, Tenon first.
    prefill_goal: float
    decode_goals: dict[int, float]  # By the cache's length.


CONTESTS = (
    Contest(
        "4-bit",
        {TENON: "smollm2_int4", GENAI: "smollm2_int4", LLAMA_CPP: "smollm2_gguf"},
        0.9,
        {SHORT: 0.8, LONG: 0.8},
    ),
    Contest("f32", {TENON: "smollm2", ONNX_RUNTIME: "smollm2"}, 0.9, {LONG: 0.9}),
)


class Contender:
    """One runtime. Each lives in a process of its own, where these are called."""

    generator: Generator

    @classmethod
    def load(cls, runtime: str, model: str, settings: Settings) -> None:
        """Loads the model."""
        cls.generator = GENERATORS[runtime](DECODERS[model].path, settings)

    @classmethod
    def logits(cls) -> Logits:
        """After each prompt, and after each of the tokens that follow it."""
        rows = []
        for begin, end in ((0, SHORT), (SHORT + STEPS, PROMPT), (PROMPT + STEPS, LONG)):
            rows.append(cls.generator.feed(TOKENS[begin:end]).copy())
            rows += [cls.generator.feed([token]).copy() for token in TOKENS[end : end + STEPS]]
        return np.stack(rows)

    @classmethod
    def decode_ms(cls, length: int) -> float:
        """The median for a token. The cache must hold at least `length`."""
        cls.generator.rewind(length)
        times = []
        for token in TOKENS[length : length + STEPS]:
            start = time.perf_counter()
            cls.generator.feed([token])
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times)

    @classmethod
    def prefill_ms(cls, _: int) -> float:
        """From an empty cache."""
        cls.generator.rewind(0)
        start = time.perf_counter()
        cls.generator.feed(TOKENS[:PROMPT])
        return 1e3 * (time.perf_counter() - start)


def bytes_per_ms(threads: int) -> float:
    """The best speed at which NumPy reads memory that no cache holds."""
    parts = np.ones((threads, (1 << 27) // threads), np.int32)
    times = []
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        for _ in range(10):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            times.append(time.perf_counter() - start)
    return parts.nbytes / (1e3 * min(times))


def check_logits(contest: Contest, logits: dict[str, Logits], exact: Logits) -> bool:
    """Prints how far each runtime is from ONNX Runtime in f32, and tells if Tenon is too far."""
    if GENAI not in logits:
        error = float(np.abs(logits[TENON] - exact).max() / np.abs(exact).max())
        print(f"{contest.name} logits: within {error:.0e} of ONNX Runtime's; at most 2e-04")
        return error <= 2e-4
    # Both round their activations to bytes, and one that rounds the other way moves all after it.
    mine, theirs = (
        np.linalg.norm(logits[name] - exact) / np.linalg.norm(exact) for name in (TENON, GENAI)
    )
    print(
        f"{contest.name} logits: {mine:.2%} from ONNX Runtime's with f32 activations, and"
        f" {GENAI}'s {theirs:.2%}; at most 1.25 times that"
    )
    return bool(mine <= 1.25 * theirs)


def row(name: str, threads: int, figures: dict[str, float], goal: float, share: str = "") -> str:
    """One line of the table."""
    ratio = figures[TENON] / min(value for key, value in figures.items() if key != TENON)
    cells = (f"{figures[each]:.4g}" if each in figures else "" for each in GENERATORS)
    verdict = f"{goal:.2f}" + ("" if ratio <= goal else " missed")
    return f"| {name} | {threads} | {' | '.join(cells)} | {ratio:.2f} | {verdict} | {share} |"


def hold(contest: Contest, settings: Settings, rounds: int) -> tuple[list[str], bool]:
    """The contest's rows, and whether the logits were right."""
    with contextlib.ExitStack() as stack:

        def start(runtime: str, model: str) -> concurrent.futures.Executor:
            process = concurrent.futures.ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn")
            )
            stack.enter_context(process).submit(Contender.load, runtime, model, settings).result()
            return process

        processes = {runtime: start(runtime, model) for runtime, model in contest.models.items()}
        logits = {name: each.submit(Contender.logits).result() for name, each in processes.items()}
        exact = logits.get(ONNX_RUNTIME)
        if exact is None:
            with start(ONNX_RUNTIME, contest.models[TENON]) as judge:
                exact = judge.submit(Contender.logits).result()
        right = check_logits(contest, logits, exact)

        def take(measure: str, length: int = 0) -> dict[str, float]:
            samples: dict[str, list[float]] = {name: [] for name in processes}
            for _ in range(rounds):
                for name, process in processes.items():
                    time.sleep(0.05)  # Lets the threads of the one before stop spinning.
                    samples[name].append(
                        process.submit(getattr(Contender, measure), length).result()
                    )
            return {name: statistics.median(figures) for name, figures in samples.items()}

        rows = []
        weights = (DECODERS[contest.models[TENON]].path / "model.onnx.data").stat().st_size
        for length, goal in sorted(contest.decode_goals.items(), reverse=True):
            figures = take("decode_ms", length)
            least = (weights + length * CACHE_BYTES_PER_TOKEN) / bytes_per_ms(settings.threads)
            name = f"{contest.name} decode at {length}, ms"
            rows.append(row(name, settings.threads, figures, goal, f"{least / figures[TENON]:.0%}"))
        name = f"{contest.name} prefill of {PROMPT}, ms"
        rows.append(row(name, settings.threads, take("prefill_ms"), contest.prefill_goal))
        if GENAI in processes:
            peaks = {
                name: processes[name].submit(peak_megabytes).result() for name in (TENON, GENAI)
            }
            rows.append(row(f"{contest.name} peak memory, MB", settings.threads, peaks, 1))
    return rows, right


def main() -> int:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", choices=[contest.name for contest in CONTESTS], help="default: both")
    add("--threads", type=int, action="append", help="may be repeated; default: 1 and 2")
    add("--rounds", type=int, default=5, help="default: %(default)s")
    add("--build", type=Path, default=RELEASE_BUILD, help="default: build/release")
    add("--option", action="append", default=[], help="a compile option, like cpu.isa=avx2")
    arguments = parser.parse_args()
    contests = [contest for contest in CONTESTS if arguments.only in (None, contest.name)]
    for model in (model for contest in contests for model in contest.models.values()):
        if not DECODERS[model].path.exists():
            parser.error(f"there is no {DECODERS[model].path}; run model_set.py {model}")
    options = dict(option.partition("=")[::2] for option in arguments.option)
    headings = ("Measure", "Threads", *GENERATORS, "Ratio", "Goal", "Of the bandwidth limit")
    table = ["| " + " | ".join(headings) + " |", "| --- |" + " ---: |" * (len(headings) - 1)]
    all_right = True
    for threads in arguments.threads or (1, 2):
        settings = Settings(threads, build=str(arguments.build.resolve()), options=options)
        for contest in contests:
            rows, right = hold(contest, settings, arguments.rounds)
            table += rows
            all_right &= right
    print("\n" + "\n".join(table) + ("" if all_right else "\n\nTenon's logits are WRONG."))
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
