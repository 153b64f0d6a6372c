"""Boards for the tests: this machine's `tenon serve`, behind a pipe."""

import os
import shlex
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from harness import TENON, parse

SERVE = f"{shlex.quote(str(TENON))} serve"
REMOTE = ("--remote", SERVE)
# It leaves what each end sent in a file.
TAPPED = f"tee sent | {SERVE} | tee received"


def save_product(path, rows, seed=0):
    """y = Relu(x @ w), where w has `rows` KiB. Gives w."""
    weight = np.random.default_rng(seed).standard_normal((rows, 256), np.float32)
    model = parse(f"(float[n,{rows}] x) => (y) {{ p = MatMul(x, w)  y = Relu(p) }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    onnx.save(model, path)
    return weight


def processes():
    """The command line of each live process that this test started, by its id."""
    mark = f"TENON_TEST_MARK={os.environ['TENON_TEST_MARK']}\0".encode()
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark in (folder / "environ").read_bytes() and int(folder.name) != os.getpid():
                found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
    return found


def assert_nothing_is_left():
    deadline = time.monotonic() + 30
    while left := processes():
        assert time.monotonic() < deadline, left
        time.sleep(0.02)
