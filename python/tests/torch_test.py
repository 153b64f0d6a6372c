"""Tenon beside PyTorch."""

import pytest
from harness import import_in_order, need

import tenon

need("torch", "onnx", "onnxruntime", "openvino")
torch = pytest.importorskip("torch")


@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_it_may_be_imported_with_the_other_runtimes(first):
    others = ("onnx", "onnxruntime", "openvino", "torch")
    import_in_order(*(("tenon", *others) if first else (*others, "tenon")))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("float32", "f32"), ("bfloat16", "bf16"), ("bool", "bool"), ("float8_e4m3fn", "f8e4m3fn")],
)
def test_tensors_cross_with_no_copy(theirs, ours):
    source = torch.tensor([[0.0, 1.0], [1.0, 0.0]]).to(getattr(torch, theirs))
    tensor = tenon.from_dlpack(source)
    assert (tensor.type, tensor.tolist()) == (f"{ours}[2,2]", [[0, 1], [1, 0]])
    back = torch.from_dlpack(tensor)
    assert (back.data_ptr(), back.dtype) == (source.data_ptr(), source.dtype)


def test_views_and_parameters_keep_their_values():
    source = torch.arange(6.0).reshape(2, 3)
    complex_numbers = torch.tensor([1 + 2j])
    for view in (source.T, torch.nn.Parameter(source), complex_numbers.conj().imag):
        assert tenon.asarray(view).tolist() == view.tolist()


def test_runs_read_and_write_its_tensors():
    program = tenon.Graph.parse("(f32[2] x) => (y) { y = x * x }").compile()
    x, out = torch.tensor([2.0, 3.0]), torch.zeros(2)
    (y,) = program.run(x)
    assert torch.from_dlpack(y).data_ptr() == y.numpy().ctypes.data
    executor = tenon.Executor(program)
    executor.bind_output("y", out)
    executor.run(x)
    assert out.tolist() == y.tolist() == tenon.function(lambda a: a * a)(x).tolist() == [4, 9]
