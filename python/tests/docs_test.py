"""Runs the manual's examples of the package. A comment after `print(...)` is what it must print."""

import re

import pytest
from harness import ROOT

BLOCK = re.compile(r"^```python\n(.*?)^```$", re.M | re.S)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "import tenon\n" in page.read_text()
    and page.name != "pytorch.md"  # See torch_compile_test.py.
]


def test_the_examples_are_found():
    assert {"README.md", "python.md"} <= {page.name for page in PAGES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "builtins"}
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, page.name, "exec"), names)
        promised = re.findall(r"^ *print\(.*\)  # (.*)$", block, re.M)
        assert capsys.readouterr().out.splitlines() == promised
    for name, function in names.items():
        if name.startswith("test_"):
            function(names["tenon"].devices("cpu")[0])
