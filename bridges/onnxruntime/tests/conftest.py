"""Lets these tests import the oracle, the model set, ONNX's cases and the vendor's helpers."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
sys.path[:0] = [
    str(ROOT / folder) for folder in ("tests", "tests/onnx", "tests/vendor", "benchmarks")
]
pytest.register_assert_rewrite("sessions")
