"""Runs the `tenon` command as a user would."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import onnx
import onnx.parser

BUILD = Path(os.environ["TENON_BUILD_DIR"])
TENON = BUILD / "bin/tenon"
TEST_PLUGINS = BUILD / "test-plugins/cli"
RELU_ONLY = ("--plugin", TEST_PLUGINS / "relu_only.json")
DIGITS = Path(os.environ["TENON_SOURCE_DIR"]) / "samples/digits/digits.onnx"
IMAGES = DIGITS.with_name("images.npy")


def tenon(*arguments: object, status: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300, **options}
    result = subprocess.run([TENON, *map(str, arguments)], text=True, **options)
    assert result.returncode == status, result.stderr
    # A sanitizer's exit status is 1 as well.
    assert "Sanitizer" not in result.stderr
    assert "runtime error" not in result.stderr
    return result


def report(*arguments: object, **options: Any) -> Any:
    return json.loads(tenon(*arguments, "--json", **options).stdout)


def error(*arguments: object, status: int = 2, **options: Any) -> str:
    """The message of a call that must fail and print no result."""
    result = tenon(*arguments, status=status, **options)
    assert not result.stdout
    assert "error: " in result.stderr
    return result.stderr


def parse(graph: str) -> onnx.ModelProto:
    """A model from a graph in ONNX's text syntax."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> main {graph}')


def save(model: onnx.ModelProto | str) -> str:
    onnx.save(parse(model) if isinstance(model, str) else model, "model.onnx")
    return "model.onnx"
