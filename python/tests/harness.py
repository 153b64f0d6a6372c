"""Where things are, and how to start an interpreter."""

import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_BUILD_DIR") or ROOT / "build/release")
PLUGINS = BUILD / "test-plugins"
DIGITS = ROOT / "samples/digits"
# Keeps out OpenVINO's model converter, which reports each import to its maker.
QUIET_OPENVINO = "import sys; sys.modules['openvino.tools.ovc'] = None\n"


def missing(what):
    """Skips the test for want of `what`, or fails it in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"missing: {what}")
    pytest.skip(f"missing: {what}", allow_module_level=True)


def need(*modules):
    for module in modules:
        if importlib.util.find_spec(module) is None:
            missing(module)


def need_device(plugin):
    import tenon

    if not any(each["name"] == plugin for each in tenon.plugins("")) or not tenon.devices(plugin):
        missing(f"a device of {plugin}")


def output(*command, timeout=900, **settings):
    """What the command prints. It must succeed."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **settings
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def python(code, *arguments, **settings):
    return output(sys.executable, "-c", textwrap.dedent(code), *arguments, **settings)


# How each library is put to work, as an expression that gives [0, 2].
USES = {
    "onnx": "import_module('onnx.reference').ReferenceEvaluator(model).run(None, feed)[0]",
    "onnxruntime": "onnxruntime.InferenceSession(model).run(None, feed)[0]",
    "openvino": "(c := openvino.Core()).compile_model(c.read_model(model), 'CPU')(feed)[0]",
    "torch": "torch.relu(torch.from_dlpack(tenon.asarray(feed['x'])))",
    "tenon": "tenon.load(model).compile('cpu').run(feed)[0]",
}


def import_in_order(*modules):
    """Imports the libraries into a new interpreter, and has each compute, before and after."""
    lines = [QUIET_OPENVINO, *(f"import {name}" for name in (*modules, "numpy"))]
    lines.append("from importlib import import_module")
    lines.append("model = tenon.Graph.parse('(f32[2] x) => (y) { y = Relu(x) }').to_onnx()")
    lines.append("feed = {'x': numpy.array([-1, 2], 'float32')}")
    lines += [f"print({USES[name]}.tolist())" for name in (*modules, "tenon")]
    assert python("\n".join(lines)).splitlines() == ["[0.0, 2.0]"] * (len(modules) + 1)
