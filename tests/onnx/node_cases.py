"""ONNX's node cases, for tests that do more with them than run them."""

import os
from pathlib import Path

import onnx
from onnx import numpy_helper

FOLDER = Path(os.environ["TENON_BUILD_DIR"]) / "onnx-cases/node"
_LISTED = {
    line.partition(":")[0]
    for line in Path(__file__).with_name("expected_failures.txt").read_text().splitlines()
}
NAMES = sorted(path.name for path in FOLDER.iterdir() if path.name not in _LISTED)


def model(name):
    return onnx.load(FOLDER / name / "model.onnx")


def arrays(name, stem, ports):
    """The case's inputs or outputs, or None unless all are tensors."""
    if not all(port.type.HasField("tensor_type") for port in ports):
        return None
    paths = (FOLDER / name / "test_data_set_0" / f"{stem}_{i}.pb" for i in range(len(ports)))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]
