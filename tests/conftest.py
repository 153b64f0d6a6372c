"""Lets the Python tests in every subfolder import tenon, model_set and the modules here.

A build with sanitizers has no Python package, so label tests that use it `unsanitized`.
"""

import os
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("TENON_BUILD_DIR") or TESTS.parent / "build/release")
sys.path[:0] = [str(TESTS), str(TESTS.parent / "benchmarks"), str(BUILD / "python")]
