"""Shell completion, through the script that Bash loads."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import TENON, TEST_PLUGINS, tenon

SCRIPT = Path(os.environ["TENON_SOURCE_DIR"]) / "cli/completions/tenon.bash"

# Bash calls the function with the command, and the piece after the last space, = or colon.
PRESS_TAB = """
source "$0"
compopt() { echo "(files)"; }
COMP_LINE=$2 COMP_POINT=${#2}
_tenon "$1" "${2##*[ =:]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


def complete(typed):
    environment = os.environ | {"TENON_PLUGIN_PATH": str(TEST_PLUGINS)}
    command = ["bash", "-c", PRESS_TAB, SCRIPT, TENON, f"tenon {typed}"]
    return subprocess.check_output(command, text=True, env=environment, timeout=60).split()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("new", ["new-plugin"]),
        ("--v", ["--version"]),
        ("new-plugin acme --k", ["--kind"]),
        ("new-plugin acme --kind ", ["compiler", "device", "host", "int8"]),
        ("new-plugin acme --language=cp", ["cpp"]),
        ("run --device ref", ["reference"]),
        ("run --device cpu,rel", ["cpu,relu_only"]),
        ("run --device=vulkan:1,cp", ["1,cpu"]),
        ("run --device ha", ["hangs"]),  # Opening this plugin would never return.
        ("ops Softm", ["Softmax", "SoftmaxCrossEntropyLoss"]),
        ("run mod", ["(files)"]),
        ("run model.onnx --input images=", ["(files)"]),
        ("run --threads ", []),
        ("frobnicate --", []),
    ],
)
def test_tab_offers_what_fits(typed, offered):
    assert complete(typed) == offered


def test_every_command_and_flag_in_the_help_is_offered():
    commands = re.findall(r"^  ([\w-]+)  ", tenon("--help").stdout, re.MULTILINE)
    assert complete("") == sorted(commands)
    for command in commands:
        flags = re.findall(r"^  (?:-\w,)?(--[\w-]+)", tenon(command, "--help").stdout, re.MULTILINE)
        assert complete(f"{command} --") == sorted(flags)
