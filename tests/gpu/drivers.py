"""Runs a model in a process of its own, since drivers read their environment only once."""

import dataclasses
import os
import pickle
import subprocess
import sys
from pathlib import Path

from small_models import run_program

import tenon

RUNS = 3  # The host records the second run, and replays it in the third.


@dataclasses.dataclass
class Outcome:
    printed: str = ""
    plugins: list | None = None
    report: dict | None = None
    statistics: dict | None = None
    trace: list | None = None
    # Each run's outputs, or the code and message of its error.
    runs: list = dataclasses.field(default_factory=list)

    def compiled(self):
        return [event["name"] for event in self.trace if event.get("cat") == "compile"]


def run(folder, model, inputs, options, environment=None, runs=RUNS):
    """`model` is a ModelProto or a path. The compile cache is `folder`/cache."""
    job = folder / "job.pickle"
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    job.write_bytes(pickle.dumps((source, inputs, options, runs)))
    variables = {
        **os.environ,
        "PYTHONPATH": f"{Path(__file__).parents[1]}:{Path(tenon.__file__).parents[1]}",
        "TENON_CACHE_DIR": str(folder / "cache"),
        **{name: str(value) for name, value in (environment or {}).items()},
    }
    process = subprocess.run(
        [sys.executable, __file__, job],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1000,
    )
    assert process.returncode == 0, process.stdout
    return Outcome(process.stdout, **pickle.loads(job.read_bytes()))


def _work(job):
    source, inputs, options, runs = pickle.loads(job.read_bytes())
    result = {"runs": [], "plugins": tenon.plugins(options["devices"].split(",")[0])}
    try:
        program = tenon.load(source).compile(**options)
        executor = tenon.Executor(program)
    except tenon.Error as error:
        return {**result, "runs": [(error.code, str(error))]}
    for _ in range(runs):
        try:
            result["runs"].append(run_program(executor, inputs))
        except tenon.Error as error:
            result["runs"].append((error.code, str(error)))
    if options.get("trace"):
        result["trace"] = program.take_trace()["traceEvents"]
    return {**result, "report": program.report(), "statistics": program.statistics()}


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps(_work(Path(sys.argv[1]))))
