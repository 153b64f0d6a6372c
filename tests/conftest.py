"""Lets the Python tests in every subfolder import tenon_ctypes, oracle and model_set."""

import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent
sys.path[:0] = [str(TESTS), str(TESTS.parent / "benchmarks")]
