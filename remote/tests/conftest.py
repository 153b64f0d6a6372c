import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
sys.path += [str(Path(__file__).parent), str(ROOT / "cli/tests"), str(ROOT / "tests")]
sys.path += [str(ROOT / "tests/quantized"), str(ROOT / "tests/vendor")]
pytest.register_assert_rewrite("boards", "harness")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Every process that a test starts inherits the mark, by which strays are found."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TENON_TEST_MARK", str(tmp_path))
