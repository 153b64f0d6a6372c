"""Weights in other files, and in the caller's buffers."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto
from onnx.helper import make_node
from small_models import make_model

import tenon

W = np.arange(600, dtype=np.float32)


def model_of(location, count=W.size, **entries):
    model = make_model([make_node("Add", ["x", "w"], ["y"])], {"x": W[:1]}, ["y"])
    tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[count])
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return model


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.SerializeToString())
    return path


@pytest.fixture
def check(run):
    return lambda model, **options: assert_array_equal(run(model, [W[1:2]], **options)[0], W + 1)


def test_as_the_onnx_package_writes_them(check, tmp_path):
    model = make_model([make_node("Add", ["x", "w"], ["y"])], {"x": W[:1]}, ["y"], 13, {"w": W})
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    assert (tmp_path / "m.data").stat().st_size == W.nbytes
    check(tmp_path / "m.onnx")


@pytest.mark.parametrize("offset", [0, 3, (4 << 30) + 4097])
def test_any_offset_in_a_subfolder(check, tmp_path, offset):
    with write(tmp_path / "weights/w..bin", b"").open("r+b") as file:
        file.seek(offset)
        file.write(W.tobytes())
    check(write(tmp_path / "m.onnx", model_of("weights/w..bin", offset=offset, length=W.nbytes)))


def test_length_of_zero_is_one_that_is_not_stated(check, tmp_path):
    write(tmp_path / "w", W.tobytes())
    check(write(tmp_path / "m.onnx", model_of("w", length=0)))


def test_beside_a_model_named_without_a_folder(check, tmp_path, monkeypatch):
    write(tmp_path / "w", W.tobytes())
    write(tmp_path / "m.onnx", model_of("./w"))
    monkeypatch.chdir(tmp_path)
    check(Path("m.onnx"))


def peak_kibibytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def test_five_gibibytes_load_without_being_read(tmp_path):
    with (tmp_path / "w").open("wb") as file:
        file.truncate(5 << 30)
    path = write(tmp_path / "m.onnx", model_of("w", count=5 << 28))
    # The peak starts again from what is in use, so that no earlier one hides this.
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_kibibytes()
    assert tenon.load(path).describe()["outputs"][0]["type"] == f"f32[{5 << 28}]"
    assert peak_kibibytes() - before < 64 << 10


def test_model_in_memory(check, refused, tmp_path):
    write(tmp_path / "w", W.tobytes())
    check(model_of("w"), external_dir=tmp_path)
    check(model_of("w", offset=1), external_data={"w": b"-" + W.tobytes()}, external_dir=tmp_path)
    refused(model_of("w"), "external_dir")
    refused(model_of("w"), "truncated", external_data={"w": W.tobytes()[1:]})


def test_hugging_face_cache(check, tmp_path):
    write(tmp_path / "models--a--b/blobs/1", model_of("model.onnx_data"))
    write(tmp_path / "models--a--b/blobs/2", W.tobytes())
    folder = tmp_path / "models--a--b/snapshots/0123/onnx"
    folder.mkdir(parents=True)
    (folder / "model.onnx").symlink_to("../../../blobs/1")
    (folder / "model.onnx_data").symlink_to("../../../blobs/2")
    check(folder / "model.onnx")
    check(model_of("model.onnx_data"), external_dir=folder)


def test_locations_outside_the_folder_are_refused(refused, tmp_path):
    outside = write(tmp_path / "model-private/w", W.tobytes())
    path = write(tmp_path / "model/m.onnx", b"")
    (tmp_path / "model/file").symlink_to(outside)
    (tmp_path / "model/folder").symlink_to(outside.parent)
    for location, word in [
        (outside, "absolute"),
        ("../model-private/w", "climb"),
        ("folder/../model-private/w", "climb"),
        ("file", "outside"),
        ("folder/w", "outside"),
        ("", "file name"),
        ("m.onnx\0", "file name"),
    ]:
        refused(write(path, model_of(location)), 'initializer "w"', word)


@pytest.mark.parametrize(
    ("entries", "word"),
    [
        ({"offset": 1}, "truncated"),
        ({"offset": 2**63 - 1}, "truncated"),
        ({"offset": -1}, "offset"),
        ({"length": "many"}, "length"),
        ({"length": 4}, "needs 2400 bytes"),
    ],
)
def test_ranges_are_checked(refused, tmp_path, entries, word):
    write(tmp_path / "w", W.tobytes())
    refused(write(tmp_path / "m.onnx", model_of("w", **entries)), word)


def test_missing_file_is_named(refused, tmp_path):
    refused(write(tmp_path / "m.onnx", model_of("gone.bin")), "gone.bin", error=tenon.NotFoundError)
