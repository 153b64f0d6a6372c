"""Lets these tests, and the interpreters that they start, import the build tree's package."""

import os
import sys

from harness import BUILD, ROOT

PACKAGE_PATH = str(BUILD / "python")
sys.path[:0] = [PACKAGE_PATH, str(ROOT / "scripts")]
os.environ["PYTHONPATH"] = ":".join(filter(None, [PACKAGE_PATH, os.environ.get("PYTHONPATH")]))
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
