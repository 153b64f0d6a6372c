#!/usr/bin/env python3
"""Decodes 4-bit SmolLM2-135M on `vulkan` and `opencl`, beside llama.cpp's Vulkan back end.

For that peer, install llama-cpp-python with CMAKE_ARGS=-DGGML_VULKAN=on. It takes a software driver
only with GGML_VK_VISIBLE_DEVICES=0. Exits with 1 if Tenon's logits are not ONNX Runtime's.
"""

from __future__ import annotations

import argparse
import concurrent.futures
import importlib
import multiprocessing
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from generators import GENERATORS, LLAMA_CPP, Logits
from language import SHORT, TOKENS
from model_set import DECODERS
from runtimes import ONNX_RUNTIME, RELEASE_BUILD, TENON, Settings

STEPS = 12
# A device may round activations to bytes, as the model allows, which moves logits by about 1%.
TOLERANCE = 0.02


def decode(runtime: str, settings: Settings) -> tuple[float, Logits]:
    """The median milliseconds for a token after a short prompt, and each token's logits."""
    is_llama = runtime == LLAMA_CPP
    if is_llama and not importlib.import_module("llama_cpp").llama_supports_gpu_offload():
        sys.exit("error: this llama.cpp has no Vulkan device; see --help")
    model = DECODERS["smollm2_gguf" if is_llama else "smollm2_int4"]
    generator = GENERATORS[runtime](model.path, settings)
    rows, times = [generator.feed(TOKENS[:SHORT]).copy()], []
    for token in TOKENS[SHORT : SHORT + STEPS]:
        start = time.perf_counter()
        rows.append(generator.feed([token]).copy())
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times), np.stack(rows)


def main() -> int:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=RELEASE_BUILD, help="default: build/release")
    build = str(parser.parse_args().build.resolve())

    def in_a_process(runtime: str, **options: str) -> tuple[float, Logits]:
        settings = Settings(2, build=build, options=options)
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as one:
            return one.submit(decode, runtime, settings).result()

    _, exact = in_a_process(ONNX_RUNTIME)
    peer, _ = in_a_process(LLAMA_CPP)
    print("| Runtime | ms for a token | Over llama.cpp | Logits from ONNX Runtime's |")
    print(f"| --- | ---: | ---: | ---: |\n| {LLAMA_CPP} on Vulkan | {peer:.0f} | | |")
    errors = []
    for device in ("vulkan", "opencl"):
        own, logits = in_a_process(TENON, devices=device)
        errors.append(np.linalg.norm(logits - exact) / np.linalg.norm(exact))
        print(f"| `{device}` | {own:.0f} | {own / peer:.2f} | {errors[-1]:.0e} |", flush=True)
    return 0 if max(errors) <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
