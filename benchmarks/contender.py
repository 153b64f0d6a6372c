"""One runtime in a process of its own, which takes a sample whenever it is asked to."""

from __future__ import annotations

import dataclasses
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from measures import MEASURES
from runtimes import RUNTIMES, Outputs, Session, Settings


class Contender:
    """The parent's end of the process."""

    def __init__(self, runtime: str, measure: str, settings: Settings, folder: Path) -> None:
        """Returns once the process has its first result."""
        self._runtime = runtime
        self._outputs = folder / f"{runtime} {measure.replace('/', 'over')}.npz"
        encoded = json.dumps(dataclasses.asdict(settings))
        start = time.perf_counter()
        self._process = subprocess.Popen(
            [sys.executable, __file__, runtime, measure, encoded, self._outputs],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._reply()
        self.start_ms = 1e3 * (time.perf_counter() - start)
        self._reply()

    def _reply(self) -> bytes:
        line: bytes = self._process.stdout.readline() if self._process.stdout else b""
        if not line:
            message = f"{self._runtime} ended with status {self._process.wait()}"
            raise ChildProcessError(message)
        return line

    def outputs(self) -> Outputs:
        """What the workload computed."""
        with np.load(self._outputs) as arrays:
            return list(arrays.values())

    def sample(self) -> float:
        """The figure of one round."""
        # Lets the threads of the contender that ran last stop spinning.
        time.sleep(0.05)
        if self._process.stdin:
            self._process.stdin.write(b"\n")
        return float(self._reply())

    def close(self) -> None:
        """Ends the process, unless it has ended."""
        if self._process.returncode is None:
            self._process.communicate()


def _serve(runtime: str, measure: str, encoded: str, outputs: str) -> None:
    settings = Settings(**json.loads(encoded))

    def load(path: Path, *, isolate: bool = False) -> Session:
        return RUNTIMES[runtime](path, dataclasses.replace(settings, isolate=isolate))

    work = MEASURES[measure].start(load)
    print("ready", flush=True)
    np.savez(outputs, *work.outputs)
    print("saved", flush=True)
    for _ in sys.stdin:
        print(work.sample(), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
