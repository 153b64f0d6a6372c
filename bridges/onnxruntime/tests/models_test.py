"""ResNet-50 and MiniLM in stock ONNX Runtime, through the bridge."""

import json

import model_set
import oracle
import pytest
from projects import BUILD, build, run
from sessions import assert_right, left, parts, session

TOLERANCE = 2e-4
SHAPES = {"resnet50": [(1,)], "minilm": [(1, 16), (3, 7)]}
FRESH_OPS = {"resnet50": {"Relu", "Add", "Gemm"}, "minilm": {"MatMul", "Add", "Mul", "Transpose"}}


def check(name, **options):
    model = model_set.MODELS[name]
    try:
        path = model.ensure()
    except ImportError as error:
        oracle.missing(f"{error.name}, of benchmarks/requirements-export.txt")
    opened = session(path, optimize=True, **options)
    for shape in SHAPES[name]:
        assert_right(opened, path, model.inputs(shape), TOLERANCE)
    return opened


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_bundled_device_takes_the_whole_model(device, name):
    plugins = json.loads(run(BUILD / "bin/tenon", "devices", "--json"))["plugins"]
    if not any(plugin["name"] == device and plugin["devices"] for plugin in plugins):
        oracle.missing(device)
    opened = check(name, device=device)
    assert (len(parts(opened)), left(opened)) == (1, set())


@pytest.mark.parametrize("kind", ["host", "device", "compiler"])
def test_a_fresh_plugin_takes_the_ops_that_it_has(kind, tmp_path):
    project = tmp_path / "acme"
    flags = ["--language", "c", "--kind", kind, "--dir", project]
    run(BUILD / "bin/tenon", "new-plugin", "acme", *flags)
    build(project, f"-DCMAKE_PREFIX_PATH={BUILD}")
    for name, ops in FRESH_OPS.items():
        opened = check(name, device="acme", plugin=project / "build/plugins")
        assert ops <= {op for part in parts(opened) for op in part}
        assert left(opened) & {"Conv", "Softmax"}
        assert not left(opened) & {"Relu", "MatMul", "Gemm"}
