"""Graphs and programs keep their answers, whatever happens to the files that they came from."""

import contextlib
import os
import resource
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx.helper import make_node
from small_models import make_model, run_program

import tenon

SMALL, LARGE = 16, 1024  # Rows of 4 KiB. The copy of a small file is kept in memory.


def write_model(folder, rows, value, external):
    """`table` is read where it lies, and `w` is packed. All of their elements are `value`."""
    nodes = [make_node("Gather", ["table", "i"], "g"), make_node("MatMul", "gw", "y")]
    weights = {"table": np.full((rows, 1024), value, "f"), "w": np.full((1024, 8), value, "f")}
    model = make_model(nodes, {"i": np.array([0])}, "y", 13, weights)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "m.onnx", save_as_external_data=external, location="m.data")
    return folder / "m.onnx"


def assert_answers(program, value, count=1):
    (y,) = run_program(program, [-np.arange(count)])
    assert_array_equal(y, np.full((count, 8), 1024 * value * value))


def overwrite(path, new):
    """As `cp` does: the file stays the same one."""
    path.write_bytes(new.read_bytes())


CHANGES = {
    "overwritten": overwrite,
    "emptied": lambda path, _: os.truncate(path, 0),
    "removed": lambda path, _: path.unlink(),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("external", [False, True], ids=["inline", "external"])
@pytest.mark.parametrize("rows", [SMALL, LARGE])
def test_old_answers_outlive_the_files(tmp_path, rows, external, change):
    graph = tenon.load(write_model(tmp_path / "old", rows, 1, external))
    program = graph.compile()
    assert_answers(program, 1)
    write_model(tmp_path / "new", rows, 2, external)
    for path in list((tmp_path / "old").iterdir()):
        change(path, tmp_path / "new" / path.name)
    assert_answers(program, 1)
    assert_answers(program, 1, count=7)
    assert_answers(graph.compile("reference"), 1)
    assert_answers(tenon.load(graph.to_onnx()).compile(), 1)


@contextlib.contextmanager
def small_file_limit():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("obstacle", ["no folder", "size limit"])
def test_also_where_no_temporary_file_can_be_written(tmp_path, monkeypatch, obstacle):
    path = write_model(tmp_path, LARGE, 1, external=False)
    if obstacle == "no folder":
        monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with small_file_limit() if obstacle == "size limit" else contextlib.nullcontext():
        graph = tenon.load(path)
    os.truncate(path, 0)
    assert_answers(graph.compile(), 1, count=LARGE)


def mappings_in(folder):
    return [
        line for line in Path("/proc/self/maps").read_text().splitlines() if str(folder) in line
    ]


def test_the_copy_has_no_name_and_goes_with_the_graph(tmp_path, monkeypatch):
    path, temporary = write_model(tmp_path / "model", LARGE, 1, external=False), tmp_path / "tmp"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    graph = tenon.load(path)
    assert len(mappings_in(temporary)) == 1
    assert not mappings_in(path) and not list(temporary.iterdir())
    del graph
    assert not mappings_in(temporary)


def test_the_option_maps_the_files_themselves(tmp_path):
    graph = tenon.load(write_model(tmp_path, LARGE, 1, external=True), map_files=True)
    assert len(mappings_in(tmp_path / "m.data")) == 1
    assert_answers(graph.compile(), 1)


def test_weights_that_are_not_read_take_no_memory(tmp_path):
    path = write_model(tmp_path, 16 * LARGE, 1, external=True)
    code = """import re, sys, numpy, tenon
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
tenon.load(sys.argv[1]).compile().run(numpy.array([0]))
print(peak() - before)"""
    variables = {**os.environ, "PYTHONPATH": str(Path(tenon.__file__).parents[1])}
    grown = int(subprocess.check_output([sys.executable, "-c", code, path], env=variables))
    assert grown * 1024 < (tmp_path / "m.data").stat().st_size / 2


def test_a_file_that_is_rewritten_while_it_loads_gives_one_model_or_an_error(tmp_path):
    models = [write_model(tmp_path / str(v), LARGE, v, external=False) for v in (1, 2)]
    path, done = write_model(tmp_path / "live", LARGE, 1, external=False), threading.Event()

    def rewrite():
        while not done.is_set():
            for model in models:
                overwrite(path, model)
                done.wait(0.02)

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        loaded = 0
        while loaded < 40:
            with contextlib.suppress(tenon.InvalidError):
                (y,) = run_program(tenon.load(path).compile(), [np.arange(LARGE)])
                assert np.unique(y).tolist() in ([1024], [4096])
                loaded += 1
    finally:
        done.set()
        writer.join()
