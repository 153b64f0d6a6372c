import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "tests/quantized"))
pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
