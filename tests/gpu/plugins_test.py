"""The opencl and vulkan plugins, against ONNX Runtime and under their drivers' checking tools."""

import functools
import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import drivers
import graphs
import numpy as np
import onnx
import oracle
import pytest
import tiny_decoders
from devices import runtime_with
from small_models import make_model, run_program

import tenon

PLUGINS = ["opencl", "vulkan"]
SMALL_LIMITS = {"max_group_size": 4, "max_local_bytes": 1024, "max_buffer_bytes": 16384}
VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    "VK_LOADER_DEBUG": "layer",
}


def settings(plugin, **options):
    runtime_with(plugin)
    return {"devices": plugin, **{f"{plugin}.{key}": value for key, value in options.items()}}


def run_right(folder, graph, options, environment=None, runs=drivers.RUNS):
    model, inputs, expected = graph()
    outcome = drivers.run(folder, model, inputs, {**options, "trace": True}, environment, runs)
    for outputs in outcome.runs:
        assert isinstance(outputs, list), outputs
        graphs.assert_right(outputs, expected)
    assert outcome.report["fallbacks"] == []
    return outcome


def modules_of(outcomes):
    return {name.removeprefix("compile ") for each in outcomes for name in each.compiled()}


def faulty(plugin, fault=""):
    loader = Path(os.environ["TENON_BUILD_DIR"]) / "test-plugins" / f"libfaulty_{plugin}.so"
    return {f"TENON_{plugin.upper()}_LOADER": loader, "TENON_TEST_FAULT": fault}


def oclgrind(folder, build_options=""):
    command = shutil.which("oclgrind") or oracle.missing("oclgrind")
    icd = next(Path(command).parents[1].glob("lib*/**/liboclgrind-rt-icd.so"))
    return {
        "OCL_ICD_VENDORS": icd,
        "OCLGRIND_DATA_RACES": 1,
        "OCLGRIND_UNIFORM_WRITES": 1,
        "OCLGRIND_CHECK_API": 1,
        "OCLGRIND_LOG": folder / "oclgrind.log",
        # Oclgrind 21.10 lacks or misreads some of the instructions that LLVM's optimiser makes.
        "OCLGRIND_BUILD_OPTIONS": f"-cl-opt-disable {build_options}",
    }


def complaints(outcome):
    """What the validation layer said. It is an error for it not to have been there."""
    if not re.search(r"Insert instance layer .?VK_LAYER_KHRONOS_validation", outcome.printed):
        oracle.missing("the Vulkan validation layer")
    return re.findall(r"Validation (?:Error|Warning|Performance Warning).*", outcome.printed)


def run_checked(folder, plugin, graph, **options):
    """Under Oclgrind or the validation layer, which must have nothing to say."""
    if plugin == "opencl":
        outcome = run_right(folder, graph, settings(plugin, **options), oclgrind(folder), runs=1)
        assert "Oclgrind" in outcome.plugins[0]["devices"][0]["name"]
        assert (folder / "oclgrind.log").read_text() == ""
    else:
        outcome = run_right(folder, graph, settings(plugin, **options), VALIDATION)
        assert complaints(outcome) == []
    return outcome


@pytest.mark.parametrize("plugin", PLUGINS)
def test_every_shader_is_right_and_clean(tmp_path, plugin):
    outcomes = [
        run_checked(tmp_path, plugin, graphs.general),
        run_checked(tmp_path, plugin, graphs.products, products="tiled", tile="32x32"),
        run_checked(tmp_path, plugin, graphs.products, products="direct"),
        run_checked(tmp_path, plugin, graphs.products, products="vector", max_group_size=16),
        run_checked(tmp_path, plugin, graphs.decoder),
        run_checked(tmp_path, plugin, graphs.quantized),
        run_checked(tmp_path, plugin, graphs.recurrent),
    ]
    assert modules_of(outcomes) == graphs.MODULES


@pytest.mark.parametrize("graph", [graphs.decoder, graphs.quantized, graphs.recurrent])
@pytest.mark.parametrize("plugin", PLUGINS)
def test_language_and_recurrent_layers_as_a_gpu_would_share_them(tmp_path, plugin, graph):
    run_checked(tmp_path, plugin, graph, tune_for="gpu", max_group_size=16, max_buffer_bytes=16384)


@pytest.mark.parametrize("products", ["plain", "direct"])
@pytest.mark.parametrize("plugin", PLUGINS)
def test_silu_and_gelu_end_a_product(tmp_path, plugin, products):
    steps = run_checked(tmp_path, plugin, graphs.endings, products=products).report["steps"]
    assert [step["op"] for step in steps if step["kind"] == "kernel"] == [f"{plugin}.Product"] * 3


def test_vulkan_runs_without_its_optional_features(tmp_path):
    for graph in (graphs.general, graphs.decoder):
        run_checked(tmp_path, "vulkan", graph, features="none")


@pytest.mark.parametrize(
    ("plugin", "options"),
    [("opencl", {}), ("vulkan", {"features": "none"}), ("vulkan", {"features": "all"})],
)
def test_f16_is_widened_and_rounded_exactly(plugin, options):
    halves = np.arange(2**16, dtype="u2").view("f2")
    finite = np.sort(halves[np.isfinite(halves)]).astype("f4")
    ties = (finite[1:] + finite[:-1]) / 2
    singles = np.concatenate(
        [ties, np.nextafter(ties, 0), np.float32([65519, 65520, -1e9, np.nan])]
    )
    text = "(f16[n] a, f32[m] b) => (x, y) { x = Cast<to = f32>(a)  y = Cast<to = f16>(b) }"
    program = tenon.Graph.parse(text, runtime=runtime_with(plugin)).compile(
        **settings(plugin, **options)
    )
    wide, narrow = run_program(program, [halves, singles])
    np.testing.assert_array_equal(wide, halves.astype("f4"))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(narrow, singles.astype("f2"))


def current_lavapipe():
    script = Path(__file__).parents[2] / "scripts/install-current-vulkan.sh"
    prefix = Path(subprocess.check_output([script, "--where"], text=True).strip())
    driver = next(prefix.glob("share/vulkan/icd.d/lvp*"), None)
    return {"VK_ICD_FILENAMES": driver or oracle.missing("a current lavapipe")}


@pytest.mark.parametrize(
    "graph", [graphs.general, graphs.decoder, graphs.quantized, graphs.recurrent]
)
def test_vulkan_on_a_current_lavapipe(tmp_path, graph):
    options = settings("vulkan", features="all", tune_for="gpu", max_group_size=16)
    run_right(tmp_path, graph, options, current_lavapipe(), runs=1)


@pytest.mark.parametrize(
    ("dtype", "precision", "shader"),
    [("f2", "exact", "matrices"), ("f4", "fast", "matrices"), ("f4", "exact", "tiled")],
)
def test_vulkan_multiplies_halves_as_cooperative_matrices(tmp_path, dtype, precision, shader):
    def graph():
        # Small whole numbers, whose products every order and precision gets exactly.
        def whole(*shape):
            return b.given(b.rng.integers(-3, 4, shape).astype(dtype))

        b = graphs.Builder()
        b.MatMul(whole(2, 70, 36), whole(2, 36, 68))
        b.Gemm(whole(19, 65), whole(9, 19), whole(9), transA=1, transB=1)
        b.Conv(whole(1, 3, 9, 9), whole(40, 3, 3, 3), pads=[1] * 4)
        return b.finish()

    options = {**settings("vulkan", products="tiled"), "precision": precision}
    outcome = run_right(tmp_path, graph, options, current_lavapipe(), runs=1)
    assert modules_of([outcome]) == {f"product_{shader}.f32"}


def test_a_leak_in_the_vulkan_driver_is_traced_to_it():
    command = [Path(os.environ["TENON_BUILD_DIR"]) / "bin/tenon", "conform", "--device", "vulkan"]
    command += ["--filter", "contract/leaks/open"]

    def printed(**more):
        variables = os.environ | current_lavapipe() | more
        return subprocess.run(command, env=variables, capture_output=True, text=True).stdout

    assert "rerun with LD_PRELOAD=libc_malloc_debug.so.0" in printed()
    traced = printed(LD_PRELOAD="libc_malloc_debug.so.0")
    assert re.search(r"bytes of it point into \S*libLLVM", traced)
    assert "libtenon_vulkan" not in traced


def test_vulkan_rounds_activations_only_where_it_may(tmp_path):
    options = settings("vulkan", features="all", tune_for="gpu")
    assert "product_round.f32" not in modules_of([run_right(tmp_path, graphs.quantized, options)])
    model, inputs, expected = graphs.quantized()
    options |= {"precision": "fast", "trace": True}
    outcome = drivers.run(tmp_path, model, inputs, options, VALIDATION, runs=1)
    assert complaints(outcome) == []
    assert {"product_round.f32", "product_integer_cells.f32"} <= modules_of([outcome])
    for got, want in zip(outcome.runs[0], expected.values(), strict=True):
        assert 1e-4 < np.linalg.norm(got - want) / np.linalg.norm(want) < 2e-2


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_long_run_is_cut_into_submissions(tmp_path, plugin):
    def graph():
        b = graphs.Builder()
        b.Neg(b.Transpose(b.x(300, 200)))
        return b.finish()

    def run(**options):
        model, inputs, expected = graph()
        outcome = drivers.run(tmp_path, model, inputs, settings(plugin, **options), faulty(plugin))
        for outputs in outcome.runs:
            graphs.assert_right(outputs, expected)
        return outcome.printed.count("<submit>"), outcome.statistics["waits"]

    (whole, waits), (cut, waits_when_cut) = run(), run(max_submission_work=100_000)
    assert whole <= 2 * drivers.RUNS
    assert cut >= 8 * drivers.RUNS
    assert waits_when_cut == waits


@pytest.mark.parametrize("form", ["genai", "pytorch", "concat"])
@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_decoder_runs_alone_and_waits_once_for_a_token(plugin, form):
    model = tiny_decoders.model(form)
    graph = tenon.load(model, runtime=runtime_with(plugin))
    program = graph.compile(plugin, **tiny_decoders.options(32))
    executor, expected = tenon.Executor(program), tiny_decoders.Oracle(model)
    counters = []
    for tokens in ([5, 80, 17], *([token] for token in range(12))):
        (logits,) = executor.run(
            tiny_decoders.inputs(program.inputs, tokens, executor.state_length)
        )
        want = expected.feed(tokens)
        np.testing.assert_allclose(logits.numpy(), want, atol=1e-4 * np.abs(want).max())
        counters.append(program.statistics())
    assert counters[-1]["waits"] - counters[-7]["waits"] == 6
    assert counters[-1]["prepares"] == counters[1]["prepares"]


@pytest.mark.parametrize("tile", graphs.TILES)
@pytest.mark.parametrize("plugin", PLUGINS)
def test_each_tile_is_right_and_clean(tmp_path, plugin, tile):
    graph = functools.partial(graphs.one_product, *map(int, tile.split("x")))
    run_checked(tmp_path, plugin, graph, products="tiled", tile=tile)


@pytest.mark.parametrize("plugin", PLUGINS)
def test_long_lines_as_a_gpu_would_share_them(tmp_path, plugin):
    run_checked(tmp_path, plugin, graphs.long_lines, tune_for="gpu", max_group_size=8)


@pytest.mark.parametrize("products", ["tiled", "direct"])
@pytest.mark.parametrize("plugin", PLUGINS)
def test_small_limits_split_weights_arenas_and_grids(tmp_path, plugin, products):
    more = {"staging": 1, "max_groups": 7} if plugin == "vulkan" else {}
    outcome = run_checked(
        tmp_path, plugin, graphs.large_weights, products=products, **SMALL_LIMITS, **more
    )
    (memory,) = (each for each in outcome.report["memory"] if each["device"].startswith(plugin))
    assert memory["run_bytes"] > 2 * SMALL_LIMITS["max_buffer_bytes"]


def test_opencl_products_on_the_real_compiler(tmp_path):
    run_right(tmp_path, graphs.products, settings("opencl", products="direct"))


def test_opencl_tiles_on_the_real_compiler(tmp_path):
    graph = functools.partial(graphs.one_product, 8, 64)
    run_right(tmp_path, graph, settings("opencl", products="tiled", tile="8x64"))


def test_opencl_shaders_with_their_modes_compiled_in(tmp_path):
    run_checked(tmp_path, "opencl", graphs.long_lines, specialize="always", max_group_size=8)


def test_oclgrind_finds_a_race_planted_in_opencl(tmp_path):
    model, inputs, _ = graphs.dependent_steps()
    environment = oclgrind(tmp_path, "-Dbarrier=mem_fence")
    drivers.run(tmp_path, model, inputs, settings("opencl", tune_for="gpu"), environment, runs=1)
    assert "data race" in (tmp_path / "oclgrind.log").read_text()


def test_vulkan_validation_finds_a_planted_hazard(tmp_path):
    model, inputs, _ = graphs.dependent_steps()
    environment = {**VALIDATION, **faulty("vulkan", "no_barriers")}
    outcome = drivers.run(tmp_path, model, inputs, settings("vulkan"), environment, runs=1)
    assert any("SYNC-HAZARD" in line for line in complaints(outcome))


@pytest.mark.parametrize(
    ("graph", "barriers"), [(graphs.dependent_steps, 2), (graphs.independent_steps, 0)]
)
def test_vulkan_records_once_with_only_the_barriers_needed(tmp_path, graph, barriers):
    model, inputs, expected = graph()
    outcome = drivers.run(tmp_path, model, inputs, settings("vulkan"), faulty("vulkan"), runs=6)
    graphs.assert_right(outcome.runs[-1], expected)
    assert outcome.statistics["recordings"] == 1
    assert outcome.statistics["waits"] <= 6
    commands = "".join(kind[0] for kind in re.findall(r"<(barrier|dispatch)", outcome.printed))
    assert commands.count("d") == 2 * 3  # The first run, and the recording.
    assert re.search("db*db*d(?=b*$)", commands)[0].count("b") == barriers


def test_vulkan_keeps_grids_within_the_limit(tmp_path):
    options = settings("vulkan", max_groups=3, max_group_size=8)
    outcome = run_right(tmp_path, graphs.dependent_steps, options, faulty("vulkan"))
    assert max(map(int, re.findall(r"<dispatch (\d+)>", outcome.printed))) == 3


def test_vulkan_stages_copies_larger_than_its_staging_memory(tmp_path):
    def graph():
        b = graphs.Builder()
        b.Neg(b.x(4_500_001))
        return b.finish()

    run_checked(tmp_path, "vulkan", graph, staging=1)


@pytest.mark.parametrize("plugin", PLUGINS)
def test_bad_data_reaches_no_memory_and_raises_the_flag_without_a_race(tmp_path, plugin):
    b = graphs.Builder()
    table = b.given(np.array([1, 2, 3], "f4"))
    indices = b.given([1, 3, -4, 2**32 + 1, -(2**63), 2**31 - 1] * 4)
    names = [
        b.Gather(table, indices),
        b.ScatterElements(table, indices, b.fixed([7] * 24, "f4")),
        b.Div(indices, b.given([0])),
    ]
    model = make_model(b.nodes, b.inputs, names, constants=b.constants)
    environment = oclgrind(tmp_path) if plugin == "opencl" else VALIDATION
    options = settings(plugin, max_group_size=4)
    outcome = drivers.run(tmp_path, model, b.inputs, options, environment)
    assert [code for code, _ in outcome.runs] == [tenon.InvalidError.code] * drivers.RUNS
    if plugin == "opencl":
        assert (tmp_path / "oclgrind.log").read_text() == ""
    else:
        assert complaints(outcome) == []


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("no_memory", tenon.OutOfMemoryError.code),
        ("no_memory_once", tenon.OutOfMemoryError.code),
        ("lost", tenon.DeviceLostError.code),
        ("lost_in_a_wait", tenon.DeviceLostError.code),
    ],
)
@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_drivers_error_becomes_a_status(tmp_path, plugin, fault, code):
    model, inputs, expected = graphs.independent_steps()
    outcome = drivers.run(tmp_path, model, inputs, settings(plugin), faulty(plugin, fault))
    assert outcome.runs[0][0] == code
    assert f"{plugin}:0" in outcome.runs[0][1]
    if fault == "no_memory_once":
        graphs.assert_right(outcome.runs[-1], expected)


@pytest.mark.parametrize(
    ("plugin", "fault"),
    [
        ("opencl", "small_groups"),
        ("opencl", "more_local_memory"),
        ("opencl", "no_deprecated_query"),
        ("vulkan", "list_grows"),
        ("vulkan", "small_heap"),
        ("vulkan", "full_heap"),
        ("vulkan", "special_type"),
        ("vulkan", "failed_waits"),
    ],
)
def test_a_driver_may_use_the_freedom_that_it_has(tmp_path, plugin, fault):
    def graph():
        b = graphs.Builder()
        b.Softmax(b.MatMul(b.x(64, 128), b.w(128, 64)))
        return b.finish()

    run_right(tmp_path, graph, settings(plugin, tune_for="gpu"), faulty(plugin, fault))


def test_vulkan_keeps_to_the_number_of_allocations(tmp_path):
    def graph():
        b = graphs.Builder()
        for _ in range(24):
            b.MatMul(b.x(1, 256), b.w(256, 256))
        return b.finish()

    run_right(tmp_path, graph, settings("vulkan"), faulty("vulkan", "few_allocations"), runs=1)


@pytest.mark.parametrize(
    ("plugin", "fault", "reason"),
    [
        ("opencl", "embedded", "no 64-bit integers"),
        ("opencl", "no_nan", "lack infinity and NaN"),
        ("vulkan", "no_nan", "may lose infinity and NaN"),
    ],
)
def test_a_device_that_lacks_too_much_is_passed_over(tmp_path, plugin, fault, reason):
    model, inputs, _ = graphs.independent_steps()
    outcome = drivers.run(tmp_path, model, inputs, settings(plugin), faulty(plugin, fault))
    assert reason in outcome.plugins[0]["reason"]


def test_vulkan_declines_f64_that_may_lose_infinity_and_nan(tmp_path):
    b = graphs.Builder()
    b.Neg(b.x(3, dtype=graphs.F64))
    model, inputs, _ = b.finish()
    environment = faulty("vulkan", "no_nan_in_f64")
    code, message = drivers.run(tmp_path, model, inputs, settings("vulkan"), environment).runs[0]
    assert code == tenon.UnsupportedError.code
    assert "no f64" in message


def test_opencl_times_never_run_backwards(tmp_path):
    environment = faulty("opencl", "unordered_times")
    trace = run_right(tmp_path, graphs.independent_steps, settings("opencl"), environment).trace
    assert min(event["dur"] for event in trace if event.get("cat") == "node") >= 0


@pytest.mark.parametrize("plugin", PLUGINS)
def test_quotients_are_right_where_the_drivers_are_loose(tmp_path, plugin):
    rng = np.random.default_rng(7)
    whole = np.arange(1, 2001)
    edges = np.array([0, -0.0, np.inf, -np.inf, np.nan, 2.0**127, 1e30]).repeat(7).reshape(7, 7)
    x = np.concatenate([whole * 41, rng.standard_normal(2000), edges.ravel()]).astype("f4")
    y = np.concatenate([whole, rng.standard_normal(2000), edges.T.ravel()]).astype("f4")
    inputs = {"x": x, "y": y}
    model = make_model([onnx.helper.make_node("Div", ["x", "y"], ["z"])], inputs, ["z"])
    environment = faulty(plugin, "loose_division")
    ((got,),) = drivers.run(tmp_path, model, inputs, settings(plugin), environment, runs=1).runs
    with np.errstate(all="ignore"):
        want = x / y
    np.testing.assert_array_equal(got[:4000], want[:4000])
    np.testing.assert_allclose(got, want, rtol=3 * np.finfo("f4").eps)


@pytest.mark.parametrize("plugin", PLUGINS)
def test_roots_are_right_where_the_drivers_are_loose(tmp_path, plugin):
    spread = 10 ** np.random.default_rng(7).uniform(-27, 38, 2000)
    x = np.concatenate([np.arange(2000) ** 2, spread, [-0.0, -1, np.inf, np.nan]]).astype("f4")
    model = make_model([onnx.helper.make_node("Sqrt", ["x"], ["y"])], {"x": x}, ["y"])
    environment = faulty(plugin, "loose_division")
    ((got,),) = drivers.run(tmp_path, model, {"x": x}, settings(plugin), environment, runs=1).runs
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(got, np.sqrt(x))


def test_vulkan_has_all_of_f64s_digits_where_the_driver_divides_like_f32(tmp_path):
    b = graphs.Builder()
    x, y = 10 ** b.rng.uniform(-150, 150, (2, 2000))
    x[:4], y[:4] = [1e-305, 1e308, 0, np.inf], [3e-306, -3e307, 0, 2]
    small = b.rng.uniform(0.1, 3, (4, 50))
    centered = small - small.mean(1, keepdims=True)
    with np.errstate(invalid="ignore"):
        exact = {b.Div(b.given(x), b.given(y)): x / y, b.Sqrt(b.given(x)): np.sqrt(x)}
    s = b.given(small)
    near = {
        b.Exp(s): np.exp(small),
        b.Log(s): np.log(small),
        b.Sin(s): np.sin(small),
        b.Tanh(s): np.tanh(small),
        b.Erf(s): np.vectorize(math.erf)(small),
        b.Sigmoid(s): 1 / (1 + np.exp(-small)),
        b.Pow(s, np.float64(-3)): small**-3,
        b.Softmax(s): np.exp(small) / np.exp(small).sum(1, keepdims=True),
        b.ReduceMean(s, [1]): small.mean(1, keepdims=True),
        b.AveragePool(b.given(small[None]), kernel_shape=[50]): small.mean(1)[None, :, None],
        b.LayerNormalization(s, np.ones(50), epsilon=0.0): centered / small.std(1, keepdims=True),
    }
    model = make_model(b.nodes, b.inputs, [*exact, *near], constants=b.constants)
    environment = faulty("vulkan", "loose_division")
    (outputs,) = drivers.run(tmp_path, model, b.inputs, settings("vulkan"), environment, 1).runs
    for got, (name, want) in zip(outputs, {**exact, **near}.items(), strict=True):
        tolerance = 0 if name in exact else 1e-14
        np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=name)


@pytest.mark.parametrize("plugin", PLUGINS)
def test_log_softmax_keeps_the_digits_of_a_near_certain_class(plugin):
    x = np.full((4, 64), -40, "f4")
    x[0, 9], x[1, 63], x[2, :2], x[3, 5:] = 0, -20, 3, -np.inf
    graph = tenon.Graph.parse(
        "(f32[4,64] x) => (y) { y = LogSoftmax(x) }", runtime=runtime_with(plugin)
    )
    (got,) = run_program(graph.compile(**settings(plugin, tune_for="gpu")), [x])
    shifted = x.astype("f8") - x.max(1, keepdims=True)
    others = np.exp(np.sort(shifted)[:, :-1]).sum(1, keepdims=True)
    np.testing.assert_allclose(got, shifted - np.log1p(others), rtol=1e-5)


def test_vulkan_asks_the_driver_to_preserve_nan_and_infinity(tmp_path):
    outcome = run_right(tmp_path, graphs.dependent_steps, settings("vulkan"), faulty("vulkan"))
    assert outcome.printed.count("<preserves 32>") == len(outcome.compiled()) > 0


@pytest.mark.parametrize(("kept", "compiles"), [(2, [1, 1, 1, 0]), (1, [1, 1, 1, 1])])
@pytest.mark.parametrize("plugin", PLUGINS)
def test_only_so_many_pipelines_outlive_their_plans(plugin, kept, compiles):
    def run(op):
        text = f"(f32[2] x) => (y) {{ y = {op}(x) }}"
        program = tenon.Graph.parse(text, runtime=runtime_with(plugin)).compile(**options)
        run_program(program, [np.ones(2, "f4")])
        events = program.take_trace()["traceEvents"]
        return program, sum(event.get("cat") == "compile" for event in events)

    more = {"specialize": "always"} if plugin == "opencl" else {}
    options = {**settings(plugin, max_idle_pipelines=kept, **more), "trace": True}
    held, _ = run("Sign")  # It keeps the device open, and its pipeline.
    assert [run(op)[1] for op in ("Neg", "Abs", "Relu", "Neg")] == compiles
    assert run("Sign")[1] == 0
    np.testing.assert_array_equal(run_program(held, [np.array([-3, 3], "f4")])[0], [-1, 1])


@pytest.mark.parametrize(
    ("plugin", "variable", "reason"),
    [
        ("opencl", "TENON_OPENCL_LOADER", "install the OpenCL ICD loader"),
        ("opencl", "OCL_ICD_VENDORS", "no OpenCL driver"),
        ("vulkan", "TENON_VULKAN_LOADER", "install the Vulkan loader"),
        ("vulkan", "VK_ICD_FILENAMES", "no Vulkan driver"),
    ],
)
def test_what_is_missing_is_named(tmp_path, plugin, variable, reason):
    model, inputs, _ = graphs.independent_steps()
    outcome = drivers.run(tmp_path, model, inputs, settings(plugin), {variable: tmp_path / "none"})
    (listed,) = outcome.plugins
    assert listed["devices"] == []
    assert reason in listed["reason"]
    assert reason in outcome.runs[0][1]


@pytest.mark.parametrize(
    ("graph", "options", "reason"),
    [
        ("(f64[3] x) => (y) { y = Neg(x) }", {"wide_types": 0}, "no f64"),
        ("(i64[3] x) => (y) { y = Add(x, x) }", {"wide_types": 0}, "no i64"),
        ("(f32[2000] x) => (y) { y = Exp(x) }", {"max_buffer_bytes": 4096}, "4096"),
        ("(f32[3] x) => (y) { y = Exp(x) }", {"tile": "3x3"}, "not one of auto, 128x128"),
        ("(f32[3] x) => (y) { y = Exp(x) }", {"max_group_size": "0"}, "at least 1"),
    ],
)
@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_refusal_has_its_reason(plugin, graph, options, reason):
    with pytest.raises(tenon.Error, match=reason):
        tenon.Graph.parse(graph, runtime=runtime_with(plugin)).compile(
            **settings(plugin, **options)
        )


def test_one_graph_across_opencl_vulkan_and_cpu(tmp_path):
    def graph():
        b = graphs.Builder()
        rows = b.Softmax(b.x(4, 9))
        wide = b.Softmax(b.Cast(rows, to=onnx.TensorProto.DOUBLE))
        found = b.NonZero(b.Greater(wide, np.float64(1 / 9)))
        b.Mul(found, found)
        b.Softmax(b.Cast(wide, to=onnx.TensorProto.FLOAT))
        return b.finish()

    options = {
        **settings("vulkan"),
        **settings("opencl", wide_types=0),
        "devices": "opencl,vulkan,cpu",
    }
    steps = run_right(tmp_path, graph, options).report["steps"]
    assert {step["device"] for step in steps} == {"opencl:0", "vulkan:0", "cpu:0"}


@pytest.mark.parametrize("plugin", PLUGINS)
def test_timestamps_follow_the_work(tmp_path, plugin):
    def graph():
        b = graphs.Builder()
        b.Softmax(b.x(2, 2))
        b.Neg(b.x(2))
        b.Tanh(b.x(1_000_000))
        return b.finish()

    events = [
        event
        for event in run_right(tmp_path, graph, settings(plugin)).trace
        if event.get("cat") == "node"
    ]
    assert sorted(event["args"]["op"] for event in events) == sorted(
        ["Softmax", "Neg", "Tanh"] * drivers.RUNS
    )
    assert all(event["dur"] > 0 for event in events if event["args"]["op"] == "Tanh")


def cache_files(folder):
    return [
        path for path in (folder / "cache").rglob("*") if path.is_file() and path.stat().st_size
    ]


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_second_process_compiles_nothing(tmp_path, plugin):
    run = functools.partial(
        run_right, tmp_path, graphs.dependent_steps, settings(plugin), faulty(plugin)
    )
    first, second = run(), run()
    assert first.compiled() and ("<source>" in first.printed) == (plugin == "opencl")
    assert second.compiled() == [] and "<source>" not in second.printed
    assert second.statistics["cache_misses"] == 0
    assert second.statistics["cache_hits"] == first.statistics["cache_misses"]


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_broken_cache_only_costs_a_compile(tmp_path, plugin):
    run = functools.partial(run_right, tmp_path, graphs.independent_steps, settings(plugin), runs=1)
    assert run().compiled()
    for spoil in (
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data[: len(data) // 2],
    ):
        for path in cache_files(tmp_path):
            path.write_bytes(spoil(path.read_bytes()))
        assert run().compiled()
    assert not run().compiled()
    # Root may write anywhere, except under a file and in /proc.
    (tmp_path / "file").touch()
    assert run({"TENON_CACHE_DIR": tmp_path / "file" / "cache"}).compiled()
    assert run({"TENON_CACHE_DIR": "/proc/self/tenon"}).compiled()


def test_opencl_compiles_again_when_the_driver_refuses_its_binary(tmp_path):
    run = functools.partial(
        run_right, tmp_path, graphs.independent_steps, settings("opencl"), runs=1
    )
    run()
    assert run(faulty("opencl", "no_binaries")).compiled()


@pytest.mark.parametrize("plugin", PLUGINS)
def test_other_weights_under_the_same_name(tmp_path, plugin):
    x, path = np.ones((2, 8), "f4"), tmp_path / "model.onnx"
    for weight in (1, 3):
        nodes = [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])]
        constants = {"w": np.full((8, 64), weight, "f4")}
        onnx.save(make_model(nodes, {"x": x}, ["y"], constants=constants), path)
        outcome = drivers.run(tmp_path, path, {"x": x}, settings(plugin), runs=1)
        np.testing.assert_array_equal(outcome.runs[0][0], x @ constants["w"])
    assert outcome.statistics["cache_hits"] > 0


def test_vulkan_remainders_by_a_subnormal_number():
    x, y = np.array([1, 1e300, 3e-308]), np.array([7, 12345, 9]) * 5e-324
    text = "(f64[3] x, f64[3] y) => (z, zero) { z = Mod<fmod = 1>(x, y) zero = Equal(y, Neg(y)) }"
    graph = tenon.Graph.parse(text, runtime=runtime_with("vulkan"))
    got, flushed = run_program(graph.compile("vulkan"), [x, y])
    np.testing.assert_array_equal(got, np.where(flushed, np.nan, np.fmod(x, y)))


def test_vulkan_functions_over_their_whole_range():
    """They are the plugin's own, since GLSL promises little of its built-in ones."""
    rng = np.random.default_rng(3)
    for dtype, name, exponent in ((np.float32, "f32", 37), (np.float64, "f64", 300)):
        wide = 10 ** rng.uniform(-exponent, exponent, 3000) * rng.choice([-1, 1], 3000)
        edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, np.pi, np.pi / 2, 88.7]
        x = np.concatenate([wide, rng.uniform(-8, 8, 3000), edges]).astype(dtype)
        y = rng.permutation(x)
        functions = {
            "Abs(x)": np.abs,
            "Floor(x)": np.floor,
            "Ceil(x)": np.ceil,
            "Round(x)": np.rint,
            "Sqrt(x)": np.sqrt,
            "Exp(x)": np.exp,
            "Log(x)": np.log,
            "Sin(x)": np.sin,
            "Cos(x)": np.cos,
            "Tanh(x)": np.tanh,
            "Erf(x)": np.vectorize(math.erf),
            "Pow(x, y)": lambda x, y=y: np.power(x, y),
            "Mod<fmod = 1>(x, y)": lambda x, y=y: np.fmod(x, y),
        }
        for call, function in functions.items():
            graph = tenon.Graph.parse(
                f"({name}[n] x, {name}[n] y) => (z) {{ z = {call} }}",
                runtime=runtime_with("vulkan"),
            )
            (got,) = run_program(graph.compile("vulkan"), [x, y])
            with np.errstate(all="ignore"):
                want = function(x.astype(np.float64)).astype(dtype)
            # The error of a power grows with the exponent of its result.
            ulps = 8 * exponent if call.startswith("Pow") else 8
            about = np.finfo(dtype)
            np.testing.assert_allclose(
                got, want, ulps * about.eps, about.tiny, err_msg=f"{name} {call}"
            )
