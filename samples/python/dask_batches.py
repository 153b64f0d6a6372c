"""Classifies the bundled digits in batches, on the workers of a dask.distributed cluster."""

import argparse
from pathlib import Path
from typing import Any

import distributed
import numpy as np

import tenon

DIGITS = Path(__file__).resolve().parents[1] / "digits"


def classify(program: tenon.Program, images: Any) -> Any:
    """Runs on a worker. Its threads share the program, and each run has an executor to itself."""
    (logits,) = program.run(images)
    return logits.numpy().argmax(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="on each worker; default: %(default)s")
    parser.add_argument("--scheduler", help="its address; default: two workers on this machine")
    arguments = parser.parse_args()

    # Dask supplies the parallelism, so each run keeps to one thread.
    program = tenon.load(DIGITS / "digits.onnx").compile(arguments.device, threads=1)
    images, labels = np.load(DIGITS / "images.npy"), np.load(DIGITS / "labels.npy")

    local = {
        "n_workers": 2,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    connect: Any = distributed.Client
    with connect(arguments.scheduler) if arguments.scheduler else connect(**local) as client:
        # Each worker unpickles the program, and so compiles it, once.
        shared = client.scatter(program, broadcast=True, hash=False)
        futures = [client.submit(classify, shared, batch) for batch in np.array_split(images, 12)]
        digits = np.concatenate(client.gather(futures))
    print(f"{(digits == labels).sum()} of {len(labels)} right, in {len(futures)} batches")


if __name__ == "__main__":
    main()
