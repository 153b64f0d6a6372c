"""torch.compile(backend="tenon"), against eager PyTorch."""

import copy
import gc
import weakref

import numpy as np
import pytest
from harness import ROOT, need

import tenon

need("torch", "onnxscript")
torch = pytest.importorskip("torch")
import tenon.torch  # noqa: E402

nn = torch.nn
RELU_ONLY = tenon.__path__[0] + "/../../test-plugins/cli/relu_only.json"


@pytest.fixture(autouse=True)
def afresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    tenon.torch.report(clear=True)


def on_tenon(model, **options):
    return torch.compile(model, backend="tenon", fullgraph=True, options=options or None)


def total(field):
    return sum(entry.get(field, 0) for entry in tenon.torch.report())


def check(compiled, model, *inputs):
    with torch.no_grad():
        torch.testing.assert_close(compiled(*inputs), model(*inputs), rtol=1e-4, atol=1e-5)


def small_network():
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 40)).eval()


def test_sizes_that_change_are_exported_twice_in_all_and_packed_once_for_each():
    model = small_network()
    compiled = on_tenon(model, devices="cpu")
    for batch, side in [(2, 8), (3, 9), (7, 12), (2, 8), (4, 30), (5, 5)]:
        check(compiled, model, torch.randn(batch, 3, side, side))
    assert (total("exports"), total("compiles")) == (2, 2)
    assert all(list(entry["kernels"]) == ["cpu:0"] for entry in tenon.torch.report())


def test_attention_and_rms_normalisation_stay_whole():
    def layer(x):
        x = nn.functional.rms_norm(x, x.shape[-1:], torch.ones(8))
        return nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)

    check(on_tenon(layer), layer, torch.randn(2, 3, 5, 8))
    assert sum(tenon.torch.report()[0]["kernels"].values()) == 2


def replace_data(model):
    model[5].weight.data = torch.randn(40, 16)


def swap_rows_through_numpy(model):
    array = model[5].weight.detach().numpy()
    array[[0, 1]] = array[[1, 0]]


CHANGES = {
    "load_state_dict": lambda model: model.load_state_dict(small_network().state_dict()),
    "assign": lambda model: model.load_state_dict(small_network().state_dict(), assign=True),
    "in place": lambda model: nn.init.normal_(model[0].weight),
    "through data": lambda model: model[5].weight.data.mul_(2),
    "new data": replace_data,
    "a buffer": lambda model: model[1].running_mean.add_(0.1),
    "numpy": swap_rows_through_numpy,
}


def test_every_change_of_a_weight_is_noticed_by_every_program():
    model = small_network()
    x = torch.randn(2, 3, 8, 8)
    both = [on_tenon(model), on_tenon(model, threads=1, fuse=False)]
    for name, change in [("nothing", lambda model: None), *CHANGES.items(), *CHANGES.items()]:
        before = total("compiles")
        change(model)
        twin = copy.deepcopy(model)
        for compiled in both * 2:
            check(compiled, twin, x)
        assert total("compiles") == before + 2, name
    assert total("exports") == 2


def test_running_the_model_eagerly_in_between_packs_nothing_again():
    model = small_network()
    compiled = on_tenon(model)
    for _ in range(3):
        check(compiled, model, torch.randn(2, 3, 8, 8))
        model[0].weight.data_ptr()
    assert total("compiles") == 1


def test_two_models_of_one_class_keep_their_own_weights_and_can_be_freed():
    models = [small_network(), small_network()]
    for model in models * 2:
        check(on_tenon(model), model, torch.randn(2, 3, 8, 8))
    assert (total("exports"), total("compiles")) == (1, 2)
    storage = weakref.ref(model[5].weight.untyped_storage())
    del models, model
    gc.collect()
    assert storage() is None


def test_results_are_ordinary_tensors_in_pytorchs_layout():
    def function(x):
        return x.relu(), (x + 1).permute(2, 0, 1), x[1], x.shape[0] * 2

    x = torch.randn(2, 3, 4)
    first = on_tenon(function)(x)
    assert [each.stride() for each in first[:3]] == [each.stride() for each in function(x)[:3]]
    first[0].fill_(7)
    check(on_tenon(function), function, x)
    assert first[0].unique().tolist() == [7]
    first[2].zero_()
    assert not x[1].any(), "a view of an input must stay one"


def test_numbers_that_change_between_calls_are_heeded():
    def function(x, scale, count):
        return x[:count] * scale

    compiled = on_tenon(function)
    for scale, count in [(0.5, 2), (1.5, 3), (2.5, 5), (-0.5, 4), (1.5, 3)]:
        check(compiled, function, torch.randn(6, 2), scale, count)


def test_a_shape_that_the_export_did_not_foresee_is_exported_again():
    def function(x):
        return nn.functional.adaptive_avg_pool1d(x, 4)

    compiled = torch.compile(function, backend="tenon", dynamic=True, options={"fallback": True})
    for length in (8, 12, 10, 4, 7):
        check(compiled, function, torch.randn(2, 3, length))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[: -(-x.shape[0] // 4)] + 1,
        lambda x: x[: int(x.shape[0] * 0.7)] + 1,
        lambda x: nn.functional.interpolate(x[None, None], scale_factor=0.7).sum(),
    ],
    ids=["rounding up", "a fraction", "a scale"],
)
def test_sizes_are_computed_as_python_computes_them(function):
    compiled = on_tenon(function, fallback=True)
    for length in (8, 10, 13, 90):
        check(compiled, function, torch.ones(length))
    assert total("compiles") > 0


def test_a_number_for_f64_tensors_keeps_its_digits():
    x = torch.ones(2, dtype=torch.float64)
    assert on_tenon(lambda x: x * 0.5)(x).tolist() == [0.5, 0.5]
    assert on_tenon(lambda x: x * 0.1, fallback=True)(x).tolist() == [0.1, 0.1]


def test_results_that_share_memory_still_do():
    def function(x):
        y = x + 1
        return y, y[1:, :2], y[0].expand(3, -1)

    compiled = on_tenon(function)
    for rows in (3, 4, 6):
        x = torch.randn(rows, rows + 1)
        actual, expected = compiled(x), function(x)
        for results in (actual, expected):
            results[1].zero_()
            results[0][0] += 1
        torch.testing.assert_close(actual, expected, check_stride=True)


def test_a_view_from_an_offset_is_right_or_refused():
    def function(x):
        return x.as_strided((2,), (1,), 0) + 1

    check(on_tenon(function, fallback=True), function, torch.arange(6.0)[2:])


def test_weights_in_shared_memory_and_weights_of_two_models():
    models = [small_network(), small_network()]
    models[1][0].weight = models[0][0].weight
    models[1].share_memory()
    for model in models * 3:
        check(on_tenon(model), model, torch.randn(2, 3, 8, 8))
    assert total("compiles") == 2
    models[1][5].weight.data.mul_(2)
    check(on_tenon(models[1]), models[1], torch.randn(2, 3, 8, 8))


def test_assertions_detaching_and_the_gradient_mode_are_kept():
    def function(x):
        torch._assert_async((x > 0).all(), "it is negative")  # What Dynamo makes of `assert`.
        results = x * 2, x.detach() * 3
        torch.set_grad_enabled(False)
        return results

    compiled = on_tenon(function)
    with torch.enable_grad():
        results = compiled(torch.ones(2, requires_grad=True))
        assert [each.requires_grad for each in results] == [True, False]
        assert not torch.is_grad_enabled()
    with torch.enable_grad(), pytest.raises(RuntimeError, match="it is negative"):
        compiled(-torch.ones(2, requires_grad=True))


def with_a_stranger(x, w):
    y = torch.relu(x @ w)
    z = torch.special.bessel_j0(y)  # The line to name.
    return torch.relu(z) * 2


def test_an_op_with_no_onnx_form_is_an_error_that_names_its_line():
    with pytest.raises(
        tenon.UnsupportedError, match=r"(?s)bessel_j0.*_test.py:\d+: z = torch.*fallb"
    ):
        on_tenon(with_a_stranger)(torch.randn(3, 4), torch.randn(4, 5))


def test_an_op_that_the_device_lacks_is_named_too():
    runtime = tenon.Runtime()
    runtime.load_plugin(RELU_ONLY)
    with pytest.raises(tenon.UnsupportedError, match=r"(?s)aten.matmul.*y = torch.relu") as caught:
        on_tenon(with_a_stranger, devices="relu_only", runtime=runtime)(*torch.randn(2, 3, 3))
    assert "aten.relu" not in str(caught.value)


def test_with_fallback_pytorch_runs_those_and_the_report_says_so():
    compiled = on_tenon(with_a_stranger, fallback=True)
    w = nn.Parameter(torch.randn(4, 5))
    for rows in (3, 6, 9):
        check(compiled, with_a_stranger, torch.randn(rows, 4), w)
    first, middle, last = tenon.torch.report()[:3]
    assert [entry["runs_on"] for entry in (first, middle, last)] == ["tenon", "pytorch", "tenon"]
    assert [op["op"] for op in middle["ops"]] == ["aten.special_bessel_j0.default"]
    assert "The line to name" in middle["ops"][0]["source"]


def test_gradients_are_refused_when_they_are_asked_for():
    model = small_network()
    y = on_tenon(model)(x := torch.randn(2, 3, 8, 8))
    torch.testing.assert_close(y, model(x), rtol=1e-4, atol=1e-5)
    y.mul_(2)
    with pytest.raises(tenon.UnsupportedError, match="inference only"):
        y.sum().backward()


def test_a_change_to_an_input_or_buffer_is_refused_or_left_to_pytorch():
    def function(x):
        return x.add_(1) * 2

    x = torch.zeros(3)
    with pytest.raises(tenon.UnsupportedError, match="in place"):
        on_tenon(function)(x)
    with pytest.raises(tenon.UnsupportedError, match="in place"), torch.no_grad():
        on_tenon(small_network().train())(torch.randn(2, 3, 8, 8))
    assert on_tenon(function, fallback=True)(x).tolist() == [2, 2, 2]
    assert x.tolist() == [1, 1, 1]


def test_autocast_is_followed_or_refused():
    model, x = nn.Linear(8, 8), torch.randn(2, 8)
    with torch.no_grad(), torch.autocast("cpu"):
        actual = on_tenon(model, fallback=True)(x)
        torch.testing.assert_close(actual, model(x), rtol=2e-2, atol=2e-2)


def test_an_exported_program_loads_as_a_graph(tmp_path):
    model = small_network()
    shapes = ({0: torch.export.Dim("batch")},)
    graph = tenon.load(
        torch.export.export(model, (torch.randn(2, 3, 8, 8),), dynamic_shapes=shapes)
    )
    graph.save(tmp_path / "model.onnx")
    x = torch.randn(5, 3, 8, 8)
    for each in (graph, tenon.load(tmp_path / "model.onnx")):
        np.testing.assert_allclose(each.compile().run(x)[0], model(x).detach(), atol=1e-5)


def test_the_examples_of_the_manual_run(capsys):
    from docs_test import BLOCK

    names = {}
    for block in BLOCK.findall((ROOT / "docs/pytorch.md").read_text()):
        exec(block, names)
    assert "cpu:0" in capsys.readouterr().out
