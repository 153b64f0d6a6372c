"""Writes the test cases of the installed `onnx` package as files, in FOLDER/node and FOLDER/simple.

The package holds its node cases only as code. `onnx_cases` and `tenon conform --onnx-tests` read
the layout that it used to ship: a folder for each case, with `model.onnx`, `test_data_set_N`, and
its tolerance in `data.json`.
"""

import argparse
import json
import shutil
import warnings
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

ENCODERS: dict[str, Any] = {
    "tensor_type": numpy_helper.from_array,
    "sequence_type": numpy_helper.from_list,
    "optional_type": numpy_helper.from_optional,
    "map_type": numpy_helper.from_dict,
}


def encode(value: Any, port: onnx.ValueInfoProto) -> bytes:
    if not isinstance(value, onnx.TensorProto):
        value = ENCODERS[port.type.WhichOneof("value") or "tensor_type"](value, port.name)
    return bytes(value.SerializeToString())


def write_case(case: TestCase, folder: Path) -> None:
    assert case.model is not None and case.data_sets is not None
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    graph = case.model.graph
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        for stem, values, ports in (
            ("input", inputs, graph.input),
            ("output", outputs, graph.output),
        ):
            for i, value in enumerate(values):
                (data_set / f"{stem}_{i}.pb").write_bytes(encode(value, ports[i]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    folder = parser.parse_args().folder
    if taken := [str(folder / name) for name in ("node", "simple") if (folder / name).exists()]:
        parser.error(f"remove {' and '.join(taken)} first")
    # Some cases overflow or divide by zero on purpose.
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    for case in cases:
        write_case(case, folder / "node" / case.name)
    shutil.copytree(Path(onnx.__file__).parent / "backend/test/data/simple", folder / "simple")


if __name__ == "__main__":
    main()
