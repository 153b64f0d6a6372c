"""The files that `tenon run` reads and writes, against NumPy and onnx."""

import io
import os
import random
import resource
import subprocess
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import DIGITS, IMAGES, TENON, error, save, tenon
from onnx import helper, numpy_helper

SUBTRACT = "(float[n] a, float[n] b) => (float[n] y) { y = Sub(a, b) }"
A, B = np.float32([5, 7]), np.float32([1, 2])
DTYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "c8", "c16"]


def identity(arrays):
    """A model that gives back x0, x1, ..., which have the types of the arrays."""

    def values(prefix):
        for i, array in enumerate(arrays):
            dtype = object if array.dtype.kind in "US" else array.dtype.newbyteorder("=")
            code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            yield helper.make_tensor_value_info(f"{prefix}{i}", code, array.shape)

    nodes = [helper.make_node("Identity", [f"x{i}"], [f"y{i}"]) for i in range(len(arrays))]
    graph = helper.make_graph(nodes, "identity", list(values("x")), list(values("y")))
    return save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]))


WITH_DEFAULT = "(float[n] b, float[n] a) => (float[n] y) <float[1] b = {3}> { y = Sub(a, b) }"


def test_an_input_with_a_default_is_replaced_only_by_name():
    model = save(WITH_DEFAULT)
    np.save("a.npy", A)
    np.save("b.npy", B)
    np.savez("both.npz", a=A, b=B)
    np.savez("only.npz", b=B)
    np.savez("misspelt.npz", a=A, B=B)
    assert "[2, 4]" in tenon("run", model, "--input", "a.npy").stdout
    for inputs in (["both.npz"], ["b=b.npy", "a.npy"], ["only.npz", "a.npy"]):
        flags = [f"--input={each}" for each in inputs]
        assert "[4, 5]" in tenon("run", model, *flags).stdout
    assert "agree" in tenon("compare", model, "--input", "both.npz").stdout
    assert '"b"' in tenon("bench", model, "--input", "both.npz", "--runs", 1, "--json").stdout
    assert "B.npy" in tenon("run", model, "--input", "misspelt.npz").stderr
    assert "too many" in error("run", model, "--input", "a.npy", "--input", "b.npy")
    assert "--input b=FILE" in error("run", model, "--input", "a.npy", "--shape", "b=2")


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def npz(write=np.savez, **arrays):
    stream = io.BytesIO()
    write(stream, **arrays)
    return stream.getvalue()


def npy_with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def subtract(*files):
    flags = [f"--input={file}" for file in files]
    tenon("run", save(SUBTRACT), *flags, "--output-dir", "out")
    return np.load("out/output_0.npy").tolist()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("memory_order", "CF")
def test_npy_of_every_dtype_and_shape_comes_back_the_same(version, byte_order, memory_order):
    generator = np.random.default_rng(0)
    arrays = []
    for dtype in map(np.dtype, DTYPES):
        for shape in [(), (5,), (2, 0, 3), (2, 3, 1, 4)]:
            values = generator.uniform(0, 100, shape) * generator.integers(0, 2, shape)
            values = values + 1j * generator.uniform(0, 9, shape) if dtype.kind == "c" else values
            arrays.append(np.array(values).astype(dtype.newbyteorder(byte_order), memory_order))
    for i, array in enumerate(arrays):
        Path(f"{i}.npy").write_bytes(npy(array, version))
    flags = [f"--input=x{i}={i}.npy" for i in range(len(arrays))]
    tenon("run", identity(arrays), *flags, "--output-dir", "a/b")
    assert len(os.listdir("a/b")) == len(arrays)
    for i, array in enumerate(arrays):
        expected = array.astype(array.dtype.newbyteorder("="))
        np.testing.assert_array_equal(np.load(f"a/b/output_{i}.npy"), expected, strict=True)


@pytest.mark.parametrize("dtype", ["<U4", ">U4", "S9"])
def test_text_becomes_strings_and_is_written_as_pb(dtype):
    words = [["", "ab"], ["é€", "\U0001f600z"]]
    array = np.char.encode(words, "utf-8") if dtype == "S9" else np.array(words, dtype)
    np.save("x.npy", np.asfortranarray(array))
    result = tenon("run", identity([array]), "--input", "x.npy", "--output-dir", ".")
    assert '"", "ab", "é€"' in result.stdout
    assert numpy_helper.to_array(onnx.load_tensor("output_0.pb")).tolist() == words


def test_a_type_that_numpy_lacks_goes_in_and_out_as_pb():
    array = np.array([1.5, -2], ml_dtypes.bfloat16)
    model = save("(bfloat16[2] x) => (bfloat16[2] y) { y = Neg(x) }")
    onnx.save_tensor(numpy_helper.from_array(array), "x.pb")
    assert "[-1.5, 2]" in tenon("run", model, "--input", "x=x.pb", "--output-dir", ".").stdout
    assert numpy_helper.to_array(onnx.load_tensor("output_0.pb")).tolist() == [-1.5, 2]
    np.save("x.npy", array)
    assert ".pb" in error("run", model, "--input", "x.npy")


def test_a_sequence_goes_in_and_out_as_pb():
    model = save(
        "(seq(float[2]) s, float[2] x) => (seq(float[2]) y) { y = SequenceInsert(s, x) }",
    )
    Path("s.pb").write_bytes(numpy_helper.from_list([A]).SerializeToString())
    np.save("x.npy", B)
    result = tenon("run", model, "--input", "s.pb", "--input", "x.npy", "--output-dir", ".")
    assert "sequence of 2 f32 tensors" in result.stdout
    sequence = onnx.SequenceProto.FromString(Path("output_0.pb").read_bytes())
    np.testing.assert_array_equal(numpy_helper.to_list(sequence), [A, B])


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64", [False, True])
def test_npz_gives_inputs_by_name_or_position(write, zip64, monkeypatch):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    write("named.npz", b=B, labels=np.arange(3), a=A)
    write("ordered.npz", A, B)
    write("single.npz", other=A)
    assert subtract("named.npz") == subtract("ordered.npz") == [4, 5]
    assert subtract("named.npz", "b=single.npz") == [0, 0]
    assert subtract("a=named.npz", "b=named.npz") == [4, 5]


def test_files_with_no_name_take_the_inputs_that_are_left():
    np.save("lr=0.1.npy", A)
    np.save("b.npy", B)
    assert subtract("lr=0.1.npy", "b.npy") == [4, 5]
    assert subtract("lr=0.1.npy", "a=b.npy") == [-4, -5]


def test_an_input_can_come_through_a_pipe():
    command = [TENON, "run", DIGITS, "--input", "/dev/stdin"]
    result = subprocess.run(command, input=IMAGES.read_bytes(), capture_output=True, check=True)
    assert b"f32[360,10]" in result.stdout


def test_a_header_in_another_writers_style_is_read():
    header = '{"shape":(2L,),"fortran_order":False,"descr":"=f4"}'
    Path("a.npy").write_bytes(npy_with_header(header, A.tobytes()))
    np.save("b.npy", B)
    assert subtract("a.npy", "b.npy") == [4, 5]


def zip_of(*arrays, method=zipfile.ZIP_STORED, **claims):
    """An archive with each array as a.npy. `claims` change what its directory says of the last."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for array in arrays:
            archive.writestr("a.npy", npy(array))
        for name, value in claims.items():
            setattr(archive.filelist[-1], name, value)
    return file.getvalue()


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_the_later_of_two_arrays_with_one_name_is_read_as_in_numpy():
    Path("a.npz").write_bytes(zip_of(B, A))
    np.save("b.npy", B)
    assert subtract("a=a.npz", "b.npy") == (np.load("a.npz")["a"] - B).tolist() == [4, 5]


BAD_FILES = {
    "empty": b"",
    "a PNG image": b"\x89PNG\r\n\x1a\n",
    "not a .npy, .npz or .pb file": b"1,2\n",
    "truncated within": npy(A)[:20],
    "needs 8 bytes, and there are 7": npy(A)[:-1],
    "data past its array": npy(A) * 2,
    "version 9": b"\x93NUMPY\x09" + npy(A)[7:],
    "malformed": npy_with_header("{'descr': '<f4', 'shape': (-1,)}"),
    "needs 4398046511104 bytes": npy_with_header(f"{{'descr': '<f4', 'shape': ({2**40},)}}"),
    "impossibly large": npy_with_header(f"{{'descr': '<f4', 'shape': ({2**62}, 4)}}"),
    "32": npy(np.zeros([1] * 33, np.float32)),
    "pickled": npy(np.array([{}])),
    "structured": npy(np.zeros(2, "f4,f4")),
    "M8[s]": npy(np.zeros(2, "datetime64[s]")),
    "truncated or damaged": npz(a=A)[:-30],
    "damaged": npz(a=A).replace(A.tobytes(), B.tobytes()),
    "is truncated or": zip_of(A, method=zipfile.ZIP_DEFLATED, file_size=2**40),
    '"a.npy" is encrypted': zip_of(A, flag_bits=1),
    "a method other than deflate": zip_of(A, method=zipfile.ZIP_BZIP2),
    'no array named "a"; it holds p.npy, q.npy': npz(p=A, q=B),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_input_file_is_explained(cause):
    Path("bad.npy").write_bytes(BAD_FILES[cause])
    message = error("run", save(SUBTRACT), "--input", "a=bad.npy")
    assert message.startswith("error: bad.npy: ")
    assert cause in message


@pytest.mark.parametrize("good", [npy(A), npz(x=A), npz(np.savez_compressed, x=A)], ids=len)
def test_no_damage_to_a_file_crashes_the_reader(good):
    model = save("(float[n] x) => (float[n] y) { y = Neg(x) }")
    generator = random.Random(0)
    statuses = set()
    for _ in range(40):
        damaged = bytearray(good)
        damaged[generator.randrange(len(good))] = generator.choice([0, 1, 0x39, 0x7F, 0xFF])
        Path("x").write_bytes(damaged)
        result = subprocess.run([TENON, "run", model, "--input", "x"], capture_output=True)
        statuses.add(result.returncode)
    assert statuses - {0} == {2}


def test_a_failed_write_leaves_the_old_output_and_nothing_else():
    os.mkdir("out")
    Path("out/output_0.npy").write_text("old")
    message = error(
        *("run", DIGITS, "--input", IMAGES, "--output-dir", "out"),
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert "cannot write out/output_0.npy: File too large" in message
    assert os.listdir("out") == ["output_0.npy"]
    assert Path("out/output_0.npy").read_text() == "old"


def test_an_output_is_written_through_a_symbolic_link():
    Path("target").write_text("old")
    os.symlink("target", "output_0.npy")
    tenon("run", DIGITS, "--input", IMAGES, "--output-dir", ".")
    assert np.load("target").shape == (360, 10)
