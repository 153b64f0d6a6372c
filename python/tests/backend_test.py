"""ONNX's own backend tests, through tenon.backend."""

import numpy as np
import onnx.backend.test
import pytest
from harness import ROOT
from onnx import helper

import tenon.backend


class Suite(onnx.backend.test.BackendTest):
    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, *args, **kwargs):
        """Compares a sequence's length and whole items, at ONNX's own tolerance.

        ONNX takes each item for a list of rows, and so raises TypeError for the scalar that it
        expects in test_loop16_seq_none, whatever the backend gives.
        """
        assert len(outputs) == len(ref_outputs)
        for right, output in zip(ref_outputs, outputs, strict=True):
            if isinstance(right, list):
                assert isinstance(output, list)
                cls.assert_similar_outputs(right, output, *args, **kwargs)
            else:
                super().assert_similar_outputs([right], [output], *args, **kwargs)


LISTED = (ROOT / "tests/onnx/expected_failures.txt").read_text().splitlines()
SUITE = Suite(tenon.backend, __name__)
for line in LISTED:
    if not line.startswith("#") and not line.endswith("[passes on cpu]"):
        SUITE.xfail(f"^{line.partition(':')[0]}_cpu$")
for case in onnx.backend.test.loader.load_model_tests(kind="real"):
    if case.url and "://" in case.url:
        SUITE.exclude(f"^{case.name}_")
for name, cases in SUITE.test_cases.items():
    # These would all be skipped, and take as long to collect as the others to run.
    for method in [method for method in vars(cases) if method.endswith("_cuda")]:
        delattr(cases, method)
    globals()[name] = cases
del cases


@pytest.fixture(autouse=True, scope="module")
def scratch_folder(tmp_path_factory):
    """The runner writes the inputs of its large models."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONNX_MODELS", str(tmp_path_factory.mktemp("models")))
        yield


def test_a_node_runs_on_any_device_and_gives_its_outputs_by_name():
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    inputs = [np.array([1, 5], np.float32), np.float32(2)]
    assert tenon.backend.run_node(node, inputs)["y"].tolist() == [1, 2]
    assert tenon.backend.run_node(node, inputs, "reference", opset_version=11)[0].flags.writeable


def test_devices_are_onnxs_cpu_or_tenons():
    supported = ["CPU", "CPU:0", "reference,cpu"]
    assert list(filter(tenon.backend.supports_device, [*supported, "CUDA", "cpu:1"])) == supported
