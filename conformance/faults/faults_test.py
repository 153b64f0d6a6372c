"""Each faulty plugin is failed for the right reason, and the plugins that they come from pass."""

import json
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["TENON_BUILD_DIR"])
LINES = Path(__file__).with_name("faults.txt").read_text().splitlines()
ROWS = [line.split(maxsplit=3) for line in LINES if line and not line.startswith("#")]
FAULTS = [pytest.param(row[0], row[2], row[3], id=row[0]) for row in ROWS if len(row) == 4]


def conform(name, folder, *flags):
    command = [BUILD / "bin/tenon", "conform", BUILD / f"test-plugins/faults/{name}.so", *flags]
    if name.startswith("hangs"):
        command += ["--timeout", "3"]
    done = subprocess.run(
        [*command, "--json", "report.json"], cwd=folder, capture_output=True, check=False
    )
    assert done.returncode in (0, 1), done.stderr
    report = json.loads((folder / "report.json").read_text())
    return done, [case for case in report["cases"] if case["outcome"] in ("failed", "crashed")]


def check_caught(done, failures, case, message):
    assert done.returncode == 1
    reasons = [
        failure["message"] + "\n" + failure.get("graph", "")
        for failure in failures
        if f"{failure['id']}/".startswith(f"{case}/")
    ]
    assert any(message in reason for reason in reasons), done.stdout.decode(errors="replace")


@pytest.mark.parametrize("name", [row[0] for row in ROWS if len(row) == 2])
def test_correct_plugin_passes(name, tmp_path):
    done, _ = conform(name, tmp_path)
    assert done.returncode == 0, done.stdout.decode()


@pytest.mark.parametrize(("name", "case", "message"), FAULTS)
def test_fault_is_caught(name, case, message, tmp_path):
    """A case is the same with and without a filter, which only saves time."""
    flags = ["--filter", case.replace("coverage/declined", "op")]
    if case == "coverage/any":
        flags = []
    check_caught(*conform(name, tmp_path, *flags), case, message)


@pytest.mark.parametrize(("name", "case", "message"), FAULTS)
def test_fault_is_caught_by_the_whole_tier(name, case, message, tmp_path):
    check_caught(*conform(name, tmp_path), case, message)
