"""`--isolate` on each command."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import DIGITS, IMAGES, RELU_ONLY, TENON, error, report, tenon

SPLIT = [DIGITS, *RELU_ONLY, "--device", "relu_only,cpu"]
RUN = ["run", *SPLIT, "--input", IMAGES, "--isolate"]


@pytest.mark.parametrize(
    "command",
    [
        ["ops", *RELU_ONLY, "--device", "relu_only", "--json"],
        ["inspect", *SPLIT, "--json"],
        ["compare", *SPLIT],
    ],
    ids=lambda command: command[0],
)
def test_a_command_prints_what_it_does_without(command):
    result = tenon(*command, "--isolate", env=os.environ | {"TENON_LOG": "info"})
    assert "started the worker process" in result.stderr
    assert result.stdout == tenon(*command).stdout


def test_bench_times_and_profiles():
    result = report("bench", *SPLIT, "--isolate", "--runs", 3)
    assert result["peak_bytes"] > 0
    assert {op["device"] for op in result["ops"]} == {"relu_only:0", "cpu:0"}


def test_a_crash_or_a_hang_is_an_error_like_any_other():
    message = error(*RUN, "--option=relu_only.fault=crash", status=1)
    assert "relu_only,cpu: the worker process crashed" in message
    hang = ["--option=relu_only.fault=hang", "--option=isolate_timeout_ms=2000"]
    assert "the worker process hung for 2 seconds during a run" in error(*RUN, *hang, status=1)


def state_of(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def await_state(process, state):
    deadline = time.monotonic() + 60
    while state_of(process) != state:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("number", "stopped"),
    [(signal.SIGTERM, False), (signal.SIGKILL, False), (signal.SIGKILL, True)],
)
def test_a_worker_that_hangs_ends_with_the_command(number, stopped):
    with subprocess.Popen(
        [TENON, *RUN, "--option=relu_only.fault=hang"],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TENON_LOG": "info"},
        start_new_session=True,
    ) as process:
        for line in iter(process.stderr.readline, "hanging\n"):
            assert line
            if "started the worker process" in line:
                worker = int(line.split()[-1])
        if stopped:
            os.kill(worker, signal.SIGSTOP)
            # The kernel hangs up on an orphaned group only if every thread has stopped by then.
            for thread in os.listdir(f"/proc/{worker}/task"):
                await_state(thread, "T")
        process.send_signal(number)
    await_state(worker, "Z")
