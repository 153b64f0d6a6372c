"""Whole models through torch.compile, against eager PyTorch."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, need, need_device, output

import tenon

need("torch", "onnxscript", "timm", "torchvision", "transformers")
torch = pytest.importorskip("torch")
sys.path.insert(0, str(ROOT / "benchmarks"))
from torch_models import MODELS, error_of  # noqa: E402

import tenon.torch  # noqa: E402

BUILD = Path(os.environ["TENON_BUILD_DIR"])


def check(name, tolerance=2e-4, **options):
    """Gives how many kernels each device ran."""
    torch.compiler.reset()
    tenon.torch.report(clear=True)
    model = MODELS[name].make().eval()
    compiled = torch.compile(model, backend="tenon", fullgraph=True, options=options)
    torch.manual_seed(0)
    for size in MODELS[name].sizes:
        inputs = MODELS[name].inputs(*size)
        with torch.no_grad():
            error = error_of(compiled(**inputs), model(**inputs))
        print(name, size, f"{error:.0e}")
        assert error < tolerance
    entries = tenon.torch.report()
    assert sum(entry["exports"] for entry in entries) == 2, "one of fixed shapes, and one of any"
    print(entries)
    return entries[-1]["kernels"]


@pytest.mark.parametrize("name", MODELS)
def test_on_cpu(name):
    assert list(check(name, devices="cpu")) == ["cpu:0"]


def test_on_vulkan():
    need_device("vulkan")
    assert list(check("resnet50", devices="vulkan")) == ["vulkan:0"]


def test_on_the_npu():
    if "TENON_NPU_SIMULATOR_LOG" in os.environ:
        # The NPU computes in half precision, so 2e-4 is out of reach: see docs/npu.md.
        assert check("resnet50", 2e-2, devices="level_zero,cpu")["level_zero:0"] > 0
        return
    again = [sys.executable, "-m", "pytest", "-qs", "-p", "no:cacheprovider", __file__, "-k", "npu"]
    variables = os.environ | {"TENON_NPU_SIMULATOR_LOG": os.devnull}
    subprocess.run([ROOT / "scripts/with-npu-simulator.sh", *again], env=variables, check=True)


def test_on_a_new_plugin(tmp_path):
    output(BUILD / "bin/tenon", "new-plugin", "acme", "--language=c", "--dir", tmp_path)
    output("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={BUILD}")
    output("cmake", "--build", tmp_path / "build")
    runtime = tenon.Runtime(plugin_path=[tmp_path / "build/plugins"])
    assert check("resnet50", devices="acme,cpu", runtime=runtime)["acme:0"] > 50
