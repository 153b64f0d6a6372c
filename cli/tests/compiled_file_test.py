"""`tenon compile`, and the other commands on what it writes."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnx
import oracle
import pytest
from google.protobuf import descriptor_pb2, message_factory
from harness import BUILD, DIGITS, IMAGES, error, report, save, tenon

SCHEMA = Path(os.environ["TENON_SOURCE_DIR"]) / "core/compiled_file/compiled_file.proto"
FILE = Path("digits.tenon")
# It keeps its weights in the compile cache, and has the target "loops".
COMPILER = BUILD / "test-plugins/faults/compiler.so"
NO_CACHE = "--option=cache_dir="


def compile_digits(*flags, shapes=("360x1x8x8",)):
    tenon("compile", DIGITS, *(f"--shape={shape}" for shape in shapes), "-o", FILE, *flags)


def logits(model, *flags):
    result = tenon("run", model, "--input", IMAGES, "--output-dir=.", NO_CACHE, *flags)
    return np.load("output_0.npy"), result.stderr


def counters(*flags):
    return report("bench", FILE, "--runs=1", "--no-profile", NO_CACHE, *flags)["statistics"]


@pytest.mark.parametrize("flags", [[], ["--isolate"], ["--threads=3"], ["--option=map_files=true"]])
def test_it_gives_the_models_bits_and_packs_nothing(flags):
    compile_digits()
    actual, warnings = logits(FILE, "--no-compile", *flags)
    assert (actual.tobytes(), warnings) == (logits(DIGITS)[0].tobytes(), "")
    np.testing.assert_allclose(
        actual, oracle.run(DIGITS, {"images": np.load(IMAGES)})[0], atol=1e-4
    )
    assert counters(*flags)["packed_weights"] == 0
    assert report("bench", DIGITS, "--runs=1")["statistics"]["packed_weights"] > 0


def test_each_stated_shape_is_there_and_another_is_compiled_or_refused():
    on = ["--plugin", COMPILER]
    compile_digits(*on, "--device=faulty,cpu", shapes=["1x1x8x8", "4x1x8x8"])
    for shape in ("1x1x8x8", "4x1x8x8"):
        seen = counters(*on, "--no-compile", f"--shape={shape}")
        assert (seen["cache_misses"], seen["cache_hits"] > 0) == (0, True)
    assert logits(FILE, *on)[0].shape == (360, 10)


def test_on_another_device_or_with_other_settings_it_compiles_again_and_says_so():
    compile_digits()
    assert logits(FILE, "--device=reference")[1] == ""
    actual, warnings = logits(FILE, "--precision=fast")
    np.testing.assert_allclose(actual, logits(DIGITS)[0], atol=0.2)
    assert "cpu compiles the model again: it was made with the settings (exact)" in warnings
    refusal = error("run", FILE, "--input", IMAGES, "--precision=fast", "--no-compile")
    assert "forbidden" in refusal
    assert "does not fit" in tenon("inspect", FILE, "--precision=fast").stdout
    assert "does not fit" in error("inspect", FILE, "--precision=fast", "--no-compile")
    assert "It fits this machine" in tenon("inspect", FILE, "--no-compile").stdout


def test_a_copy_of_the_plugin_fits_and_another_build_does_not():
    compile_digits("--plugin", COMPILER, "--device=faulty,cpu", "--target=loops")
    copy = Path(shutil.copy(COMPILER, "copy.so")).resolve()
    held = report("inspect", FILE, "--plugin", copy)["compiled"]
    assert (held["mismatch"], held["parts"][0]["target"]) == (None, "loops")
    assert counters("--plugin", copy, "--no-compile")["cache_misses"] == 0
    copy.write_bytes(copy.read_bytes() + b"rebuilt")
    assert "another build" in report("inspect", FILE, "--plugin", copy)["compiled"]["mismatch"]
    assert "forbidden" in error("bench", FILE, "--plugin", copy, "--no-compile", NO_CACHE)
    assert "no plugin" in report("inspect", FILE)["compiled"]["mismatch"]


def test_a_plugin_built_for_1_0_compiles_nothing_either():
    on = ["--plugin", BUILD / "test-plugins/faults/built_for_first_abi.so"]
    model = onnx.load(save("(float[2,3] x) => (y) { y = MatMul(x, w) }"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(3, dtype="f"), "w"))
    tenon("compile", save(model), *on, "--device=faulty", "-o", FILE)
    assert report("inspect", FILE, *on)["compiled"]["parts"][0]["entries"] == 1
    assert counters(*on, "--no-compile")["packed_weights"] == 0


def test_the_stages_after_a_shape_that_depends_on_data_are_compiled_too():
    model = onnx.load(
        save("(float[3] x) => (y) { n = NonZero(x)  f = Cast<to = 1>(n)  y = MatMul(w, f) }")
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((40, 1), "f"), "w"))
    tenon("compile", save(model), "-o", FILE)
    np.save("x.npy", np.float32([0, 0, 7]))
    tenon("run", FILE, "--input=x.npy", "--output-dir=.")
    assert np.load("output_0.npy").tolist() == [[2]] * 40


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--shape images=1x1x8x8"),
        (["--shape=?x1x8x8"], "free"),
        (["--shape=1x1x8x8", "--shape=1x1x9x30"], "Gemm"),
        (["--shape=1x1x8x8", "--target=loops"], "no target"),
        (["--shape=1x1x8x8", "--plugin", COMPILER, "--device=faulty", "--target=x"], "has loops"),
    ],
)
def test_a_wrong_call_writes_nothing(flags, cause):
    assert cause in error("compile", DIGITS, "-o", FILE, *flags)
    assert not FILE.exists()


def test_it_does_not_replace_the_model():
    shutil.copy(DIGITS, "model.onnx")
    error("compile", "model.onnx", "--shape=1x1x8x8", "-o", "./model.onnx")
    assert Path("model.onnx").read_bytes() == DIGITS.read_bytes()


def test_a_file_that_is_cut_damaged_or_later_is_named_as_that():
    compile_digits()
    whole = FILE.read_bytes()

    def refusal(contents, status=2):
        FILE.write_bytes(contents)
        return error("inspect", FILE, status=status)

    for size in (8, 40, 64, len(whole) // 2, len(whole) - 1):
        assert "truncated" in refusal(whole[:size])
    assert "damaged" in refusal(whole + b"\0" * 64)
    for at in [0, 7, 24, 40, 70, *np.linspace(1000, len(whole) - 1, 12).astype(int)]:
        assert "damaged" in refusal(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    assert "format version 2" in refusal(whole[:8] + b"\2" + whole[9:], status=1)


def test_the_documented_format_leads_to_the_onnx_model():
    compile_digits()
    subprocess.run(["protoc", f"-I{SCHEMA.parent}", "-oschema", SCHEMA], check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString(Path("schema").read_bytes()).file
    whole = FILE.read_bytes()
    magic, version, file_bytes, index_bytes = struct.unpack_from("<8sQQQ", whole)
    assert (magic, version, file_bytes) == (b"\x89TENON\r\n", 1, len(whole))
    index = message_factory.GetMessages(files)["tenon.compiled_file.Index"]()
    index.ParseFromString(whole[64 : 64 + index_bytes])
    index.DiscardUnknownFields()
    assert index.ByteSize() == index_bytes
    assert index.contents.parts[0].origin.plugin == b"cpu"
    end = 64 + index_bytes
    for number, blob in enumerate(index.blobs):
        start = -(-end // 64) * 64
        end = start + blob.bytes
        Path(str(number)).write_bytes(whole[start:end])
    model = onnx.load(str(index.contents.model_blob), format="protobuf")
    inputs = {"images": np.load(IMAGES)}
    assert np.array_equal(oracle.run(save(model), inputs)[0], oracle.run(DIGITS, inputs)[0])
