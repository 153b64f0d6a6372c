"""PyTorch's own f32 samples of its ops (OpInfo), through torch.compile and against eager PyTorch.

An op may be refused, but must never give a wrong value. With `-s`, the last line has the counts.
"""

import collections
import functools
import gc
import warnings

import pytest
from harness import need

import tenon

need("torch", "onnxscript", "expecttest")
torch = pytest.importorskip("torch")
from torch.onnx._internal.exporter._registration import ONNXRegistry  # noqa: E402
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402
from torch.utils import _pytree as pytree  # noqa: E402

import tenon.torch  # noqa: E402

# An export takes about as long for several samples as for one, so they are tried together.
BATCH = 128
SMALLEST_PART = 1 / 8
UNDEFINED = ("empty", "new_empty", "resize")  # The contents of their results are.
COUNTS = collections.Counter()
exporters_registry = functools.cache(ONNXRegistry.from_torchlib)


def name_of(op):
    return f"{op.name}.{op.variant_test_name}" if op.variant_test_name else op.name


def is_random(op):
    return "wrapper_set_seed" in getattr(getattr(op.op, "__code__", None), "co_names", ())


OPS = [
    op
    for op in op_db
    if op.supports_dtype(torch.float32, "cpu")
    and not op.name.startswith(UNDEFINED)
    and not is_random(op)
]


@pytest.fixture(scope="module", autouse=True)
def counts():
    gc.freeze()  # PyTorch collects after each compile, which is slow with all samples loaded.
    yield
    print("\n" + ", ".join(f"{count} {what}" for what, count in sorted(COUNTS.items())))


@pytest.fixture(autouse=True)
def sooner(monkeypatch):
    """Leaves out naming a refused op, which exports it again, and the exporter's start-up."""
    monkeypatch.setattr(ONNXRegistry, "from_torchlib", staticmethod(exporters_registry))

    def refuse(self, program, frozen, error):
        raise tenon.UnsupportedError(str(error))

    monkeypatch.setattr(tenon.torch._Compiled, "_split", refuse)


def samples_of(op):
    torch.manual_seed(0)
    return [(s.input, s.args, s.kwargs) for s in op.sample_inputs("cpu", torch.float32)]


def copy_of(samples):
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), samples)


def run(op, samples):
    """Each sample's result on Tenon. Nothing if that refuses, or Dynamo cannot trace the op."""
    function = op.op

    def apply(samples):
        return [function(first, *rest, **named) for first, rest, named in samples]

    torch.compiler.reset()
    tenon.torch.report(clear=True)
    try:
        results = torch.compile(apply, backend="tenon", fullgraph=True)(copy_of(samples))
    except (tenon.Error, torch._dynamo.exc.TorchDynamoException, torch._dynamo.exc.Unsupported):
        return None
    return results if tenon.torch.report() else None


def run_parts(op, samples, smallest):
    """One sample may have all refused, so they are halved. Gives pairs of sample and result."""
    if (results := run(op, samples)) is not None:
        return list(zip(samples, results, strict=True))
    if len(samples) <= max(smallest, 1):
        return []
    half = len(samples) // 2
    return run_parts(op, samples[:half], smallest) + run_parts(op, samples[half:], smallest)


@pytest.mark.parametrize("op", OPS, ids=name_of)
def test_no_sample_gives_a_wrong_value(op):
    warnings.simplefilter("ignore")
    samples = samples_of(op)
    taken = []
    if 0 < len(samples) <= 16 and (results := run(op, samples)) is not None:
        taken = list(zip(samples, results, strict=True))
    elif len(samples) > 1 and (run(op, [samples[len(samples) // 2]]) or run(op, samples[:1])):
        for start in range(0, len(samples), BATCH):
            batch = samples[start : start + BATCH]
            taken += run_parts(op, batch, SMALLEST_PART * len(batch))
    COUNTS["ops taken" if taken else "ops refused"] += 1
    COUNTS["samples"] += len(taken)
    for sample, actual in taken:
        first, rest, named = copy_of(sample)
        expected = op.op(first, *rest, **named)
        shown = pytree.tree_map_only(torch.Tensor, lambda t: t.shape, (first, rest, named))
        torch.testing.assert_close(
            actual,
            expected,
            rtol=1e-4,
            atol=1e-4,
            equal_nan=True,
            msg=lambda m, s=shown: f"{s}: {m}",
        )
