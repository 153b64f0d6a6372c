"""Files that are too large, or of another kind, are refused at once and for what they are."""

import io
import os
import resource
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import TENON, error, parse, save
from onnx import TensorProto, helper, numpy_helper

SANITIZED = bool(os.environ.get("TENON_SANITIZE"))
NEGATE = "(float[1,3,4,5] x) => (y) { y = Neg(x) }"


def refused_at_once(*arguments, status=2):
    """The error of a call that has 4 GiB of address space and one second of processor time."""

    def confine():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (1, 1))

    # A sanitizer needs terabytes of address space.
    return error(*arguments, status=status, preexec_fn=None if SANITIZED else confine)


def with_weight(**fields):
    model = parse("() => (y) { y = Neg(w) }")
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, **fields)
    return model.SerializeToString()


def with_sparse_weight(size, index):
    model = parse("() => (y) { y = Neg(w) }")
    parts = [numpy_helper.from_array(a, "w") for a in (np.ones(1, "f"), np.array([index]))]
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [size]))
    return model.SerializeToString()


def from_text(graph):
    return parse(graph).SerializeToString()


def field(number, payload):
    """A length-delimited field, its length padded to five bytes."""
    length = [len(payload) >> 7 * i & 0x7F | (0x80 if i < 4 else 0) for i in range(5)]
    return bytes([number << 3 | 2, *length]) + payload


def nested(fields, depth):
    payload = b""
    for number in fields[::-1] * depth:
        payload = field(number, payload)
    return payload


def doubling_functions(count):
    head = '<domain: "f", opset_import: ["" : 21, "f" : 1]>'
    calls = "".join(
        f"{head} F{i} (a) => (c) {{ b = f.F{i + 1}(a)  c = f.F{i + 1}(b) }}" for i in range(count)
    )
    last = f"{head} F{count} (a) => (b) {{ b = Neg(a) }}"
    return from_text("(float[1] x) => (y) { y = f.F0(x) }" + calls + last)


RANK_33 = ",".join("1" * 33)
PAST_A_LIMIT = {
    "input rank": (lambda: from_text(f"(float[{RANK_33}] x) => (x) {{}}"), "limit of 32"),
    "computed rank": (
        lambda: from_text(f"(float x) => (y) <int64[33] s = {{{RANK_33}}}> {{ y = Expand(x, s) }}"),
        "limit of 32",
    ),
    "nesting": (lambda: field(7, nested([1, 5, 6], 25)), "limit of 24"),
    "deep nesting": (lambda: field(7, nested([1, 5, 6], 3000)), "limit of 24"),
    "nested type": (lambda: field(7, field(11, field(2, nested([4, 1], 5000)))), "limit of 24"),
    "nodes": (lambda: field(7, b"\n\0" * 2_000_001), "limit of 2000000"),
    "functions": (lambda: doubling_functions(21), "limit of 2000000"),
    "elements": (lambda: with_weight(dims=[1 << 32, 1 << 32]), "limit of 2^48"),
    "computed elements": (
        lambda: from_text(
            "(float[4] x) => (y) <int64[1] n = {4611686018427387904}> { y = Tile(x, n) }"
        ),
        "limit of 2^48",
    ),
    "absent bytes": (lambda: with_weight(dims=[1 << 30], raw_data=b"1234"), "the file holds 4"),
    "sparse size": (lambda: with_sparse_weight(1 << 31, 0), "limit of 4 GiB"),
    "sparse index": (lambda: with_sparse_weight(900 << 20, -1), "outside"),
    "cycle": (lambda: from_text("() => (y) { t = Neg(y)  y = Neg(t) }"), "cycle"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_model_past_a_limit(case):
    make, words = PAST_A_LIMIT[case]
    Path("model.onnx").write_bytes(make())
    assert words in refused_at_once("inspect", "model.onnx")


@pytest.mark.parametrize(
    ("size", "flags", "words"),
    [
        (1 << 44, [], "memory budget"),
        (1 << 29, ["--option", "memory_budget=1000000"], "memory budget of 1000000"),
        (1 << 23, ["--option", "memory_budget=1000000"], "memory budget of 1000000"),
    ],
)
def test_a_run_past_the_budget(size, flags, words):
    model = save(f"() => (y) <int64[1] s = {{{size}}}> {{ y = ConstantOfShape(s) }}")
    assert words in refused_at_once("run", model, *flags, status=1)


COMPILE = ["--device", "cpu", "--output", "model.tenon"]
# Nodes whose plans on cpu list each coordinate of an axis.
LISTING = {
    "Pad": "<int64[2] p = {1, 1}> { y = Pad(x, p) }",
    "Tile": "<int64[1] r = {1}> { y = Tile(x, r) }",
    "Resize, nearest": "<float[1] s = {1}> { y = Resize(x, , s) }",
    "Resize, linear": '<float[1] s = {1}> { y = Resize<mode = "linear">(x, , s) }',
}


@pytest.mark.parametrize("case", LISTING)
def test_an_axis_past_the_machines_memory(case):
    model = save(f"(uint8[{1 << 46}] x) => (y) {LISTING[case]}")
    assert "past the machine's memory" in refused_at_once("compile", model, *COMPILE, status=1)


@pytest.mark.parametrize("case", LISTING)
def test_planning_a_long_axis_stops_when_its_time_is_up(case):
    model = save(f"(uint8[{1 << 30}] x) => (y) {LISTING[case]}")
    timeout = ["--option", "compile_timeout_ms=100"]
    assert "its timeout" in refused_at_once("compile", model, *COMPILE, *timeout, status=1)


@pytest.mark.parametrize(
    ("shape", "words"), [((1 << 30,), "truncated"), ((1 << 40, 1 << 40), "impossibly large")]
)
def test_an_array_larger_than_its_file(shape, words):
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    Path("x.npy").write_bytes(header.getvalue())
    assert words in refused_at_once("run", save(NEGATE), "--input", "x.npy")


def checkpoint():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02}.")
    return file.getvalue()


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("Git LFS", LFS_POINTER),
        ("PyTorch", checkpoint()),
        ("TensorFlow", b"\n\x10\n\x01x\x12\x0bPlaceholder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_as_the_model(name, contents):
    Path("file").write_bytes(contents)
    assert name in error("inspect", "file")


def test_a_saved_model_folder():
    Path("export/variables").mkdir(parents=True)
    Path("export/saved_model.pb").touch()
    assert "TensorFlow SavedModel" in error("inspect", "export")


def test_weights_that_git_lfs_never_fetched():
    Path("w.data").write_bytes(LFS_POINTER)
    location = [{"key": "location", "value": "w.data"}]
    for size in (4, 4000):
        model = with_weight(dims=[size], data_location=TensorProto.EXTERNAL, external_data=location)
        Path("model.onnx").write_bytes(model)
        assert "git lfs pull" in error("inspect", "model.onnx")


def test_a_wrong_input_is_named():
    Path("pointer.npy").write_bytes(LFS_POINTER)
    Path("x.pt").write_bytes(checkpoint())
    np.save("double.npy", np.zeros((1, 3, 4, 5)))
    np.save("last.npy", np.zeros((1, 4, 5, 3), "f"))
    names = {
        "pointer.npy": "Git LFS",
        "x.pt": "PyTorch",
        "double.npy": "from float64 to float32",
        "last.npy": "NHWC where NCHW is needed",
    }
    for file, name in names.items():
        assert name in error("run", save(NEGATE), "--input", file)


def test_an_interrupt_while_an_output_is_written_leaves_no_part_of_it():
    size = 1 << 24
    model = save(f"() => (y) <int64[1] s = {{{size}}}> {{ y = ConstantOfShape(s) }}")
    os.mkdir("out")
    with subprocess.Popen(
        [TENON, "run", model, "--output-dir", "out"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not os.listdir("out") and process.poll() is None:
            os.sched_yield()
        process.send_signal(signal.SIGINT)
    assert process.returncode in (0, 1)
    # The interrupt may come too late, and then the file is whole.
    assert [np.load(Path("out", name)).size for name in os.listdir("out")] in ([], [size])
