"""The type stubs are current, true to the modules, and of use to mypy."""

import re
import subprocess
import sys

import write_op_stubs
from harness import ROOT, output

USER = """
import numpy as np
import tenon
from tenon import ops

@tenon.function(signature=["f32[n,2]"])
def layer(x: tenon.Tensor) -> tenon.Tensor:
    values, _ = ops.TopK(ops.Softmax(2 * x[:, 0] @ np.ones(2), axis=-1), [1])
    return tenon.cond(values > 0, lambda: values, lambda: -values)

program = layer.trace().compile("cpu", threads=1)
y: tenon.Tensor = program.run(np.ones(2))[0] + layer([1.0]) + tenon.random.Generator(0).normal([2])
_, indices = ops.MaxPool(y, kernel_shape=[2], outputs=2)
ops.Softmax(y, axis="last")  # arg-type
ops.Pad(y, [1, 1], mode="mirror")  # arg-type
ops.Softmux(y)  # attr-defined
ops.Cast(y)  # call-arg
wrong: str = layer(y)  # assignment
"""


def test_the_stubs_of_the_ops_are_current():
    assert write_op_stubs.STUBS.read_text() == write_op_stubs.contents()


def test_mypy_accepts_the_stubs_and_finds_a_users_mistakes(tmp_path):
    (tmp_path / "user.py").write_text(USER)
    command = [sys.executable, "-m", "mypy", f"--cache-dir={tmp_path}", tmp_path / "user.py"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    found = re.findall(r"(\w+\.pyi?):(\d+): error: .*\[([\w-]+)\]$", printed, re.M)
    marked = [(n, line.partition("  # ")[2]) for n, line in enumerate(USER.splitlines(), 1)]
    assert found == [("user.py", str(n), code) for n, code in marked if code], printed


def test_the_stub_of_the_extension_names_what_it_has():
    code = """
import ast, pathlib, tenon._core as core
def names(body):
    named = (getattr(item, "target", item) for item in body)
    return {getattr(item, "name", None) or getattr(item, "id", "") for item in named}
def plain(names):
    return {name for name in names if name and not name.startswith("__")}
tree = ast.parse(pathlib.Path(core.__file__).with_name("_core.pyi").read_text())
print(plain(names(tree.body)) ^ plain(vars(core)))
for item in tree.body:
    if isinstance(item, ast.ClassDef):
        stated, real = names(item.body) - {""}, set(vars(getattr(core, item.name)))
        print(stated - real | plain(real) - stated)
"""
    assert set(output(sys.executable, "-c", code).split()) == {"set()"}
