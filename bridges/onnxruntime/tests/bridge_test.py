"""The bridge in stock ONNX Runtime, against ONNX Runtime's own kernels."""

import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import oracle
import pytest
from projects import DIGITS, IMAGES, SOURCE, code_blocks, install, run
from sessions import BUILD, LIBRARY, NAME, assert_right, left, parse, parts, session

# It takes Relu, unless the rows are narrow.
RELU_ONLY = {"device": "relu_only", "plugin": BUILD / "test-plugins/cli/relu_only.json"}
# It has its own memory and queues, the primitive ops, and no f64.
OPAQUE = {"device": "opaque", "plugin": BUILD / "test-plugins/opaque.json"}
# It has a kernel of its own for Neg, and borrowed ones for Relu of f32 and i16.
BORROWER = {"device": "borrower", "plugin": BUILD / "test-plugins/cli/borrower.json"}
AROUND_RELU = "(float[6] x) => (float[6] y) { a = Neg(x)  b = Relu(a)  y = Neg(b) }"


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


@pytest.mark.parametrize(
    "options",
    [{}, {"device": "reference"}, OPAQUE, OPAQUE | {"isolate": "true"}],
    ids=["default", "reference", "own memory", "isolated"],
)
def test_the_bundled_model_is_one_part_and_runs_any_batch(options):
    opened = session(DIGITS, optimize=True, **options)
    assert opened.get_providers()[0] == NAME
    assert (len(parts(opened)), left(opened)) == (1, set())
    for batch in (360, 1, 7, 1):
        assert_right(opened, DIGITS, {"images": np.load(IMAGES)[:batch]})
    assert opened.run(None, {"images": noise(0, 1, 8, 8)})[0].shape == (0, 10)


def test_what_the_devices_decline_is_left_to_onnx_runtime_with_the_reason(capfd):
    opened = session(DIGITS, log_level=1, **RELU_ONLY)
    assert parts(opened) == [["Relu"]]
    assert left(opened) == {"Conv", "Relu", "MaxPool", "Flatten", "Gemm"}
    assert_right(opened, DIGITS, {"images": np.load(IMAGES)})
    log = capfd.readouterr().err
    assert re.search(r'Relu "relu2" to ONNX Runtime: relu_only:0: rows of 4 are <too narrow>', log)


def test_a_device_that_takes_nothing_is_warned_of(capfd):
    model = parse("(float[2] x) => (float[2] y) { y = Exp(x) }")
    assert parts(session(model, log_level=2, **RELU_ONLY)) == []
    assert "Tenon takes 0 of 1 nodes for relu_only" in capfd.readouterr().err


def test_an_op_that_the_importer_rewrites_is_left_whole():
    # The importer makes several nodes of each of these old ops.
    model = parse(
        """(float[2, 3, 8] x) => (float[2, 3, 16] y) {
            a = Relu(x)  b = Softmax<axis = 1>(a)  c = Upsample<scales = [1.0, 1.0, 2.0]>(b)
            y = Relu(c) }""",
        '"" : 7',
    )
    opened = session(model, **RELU_ONLY)
    assert parts(opened) == [["Relu"], ["Relu"]]
    assert_right(opened, model, {"x": noise(2, 3, 8)})


@pytest.mark.parametrize("isolate", ["false", "true"])
def test_a_node_with_a_borrowed_kernel_is_left_to_onnx_runtime(capfd, isolate):
    opened = session(parse(AROUND_RELU), log_level=1, isolate=isolate, **BORROWER)
    assert (parts(opened), left(opened)) == ([["Neg"], ["Neg"]], {"Relu"})
    assert_right(opened, parse(AROUND_RELU), {"x": noise(6)})
    assert "borrower:0 has only a borrowed kernel for it" in capfd.readouterr().err


@pytest.mark.parametrize(
    "asked", [{"keep_borrowed": "true"}, {"config": {"session.disable_cpu_ep_fallback": "1"}}]
)
def test_a_session_may_ask_to_keep_borrowed_kernels(asked):
    assert parts(session(parse(AROUND_RELU), **BORROWER, **asked)) == [["Neg", "Neg", "Relu"]]


def test_a_borrowed_kernel_is_used_where_onnx_runtime_has_none(capfd):
    model = parse("(int16[3] x) => (int16[3] y) { y = Relu(x) }")
    with pytest.raises(Exception, match=r"NOT_IMPLEMENTED|Type Error"):
        oracle.session(model)
    opened = session(model, **BORROWER)
    assert parts(opened) == [["Relu"]]
    assert opened.run(None, {"x": np.int16([-2, 0, 5])})[0].tolist() == [0, 0, 5]
    assert capfd.readouterr().err == ""


def test_a_list_of_devices_shares_one_part():
    opened = session(DIGITS, **RELU_ONLY | {"device": "relu_only,cpu"})
    assert (len(parts(opened)), left(opened)) == (1, set())
    assert_right(opened, DIGITS, {"images": np.load(IMAGES)})


def test_an_op_that_tenon_lacks_splits_the_graph_without_a_cycle():
    model = parse(
        """(float[n, 4] x) => (float[n, 4] y, float[n, 4] a) {
            a = Exp(x)  b = com.microsoft.SampleOp(a)  y = Add(a, b) }""",
        '"" : 21, "com.microsoft" : 1',
    )
    opened = session(model)
    assert (parts(opened), left(opened)) == ([["Add"], ["Exp"]], {"SampleOp"})
    assert_right(opened, model, {"x": noise(3, 4)})


@pytest.mark.parametrize("seed", range(20))
def test_any_mix_of_nodes_is_shared_out_rightly(seed):
    rng = random.Random(seed)
    values, lines = ["x", "w"], []
    for index in range(14):
        op, arity = rng.choice([("Relu", 1), ("Relu", 1), ("Neg", 1), ("Sub", 2)])
        lines.append(f"v{index} = {op}({', '.join(rng.choices(values[-5:], k=arity))})")
        values.append(f"v{index}")
    results = [v for v in values[2:] if rng.random() < 0.2 or " ".join(lines).count(v) == 1]
    model = parse(
        f"(float[8] x) => ({', '.join(f'float[8] {name}' for name in results)})"
        f"<float[8] w = {{1, -2, 3, -4, 5, -6, 7, -8}}> {{ {'  '.join(lines)} }}"
    )
    opened = session(model, **RELU_ONLY)
    assert parts(opened)
    assert_right(opened, model, {"x": noise(8)}, tolerance=0)


def test_arithmetic_on_shapes_needs_no_kernel_and_splits_nothing():
    model = parse("""(float[n, 2, 8] x) => (float[?, 8] y)
        <int64[1] zero = {0}, int64[1] two = {2}, int64[1] eight = {8}> {
            a = Relu(x)  dims = Shape(a)  n = Gather(dims, zero)  rows = Mul(n, two)
            shape = Concat<axis = 0>(rows, eight)  b = Reshape(a, shape)  y = Relu(b) }""")
    opened = session(model, **RELU_ONLY)
    assert (len(parts(opened)), left(opened)) == (1, set())
    assert_right(opened, model, {"x": noise(3, 2, 8)})


def test_a_weight_is_dequantised_in_the_part_that_reads_it():
    model = parse("""(double[2] x) => (float[2] y) <int8[2] q = {3, -4}, float scale = {0.5}> {
        w = DequantizeLinear(q, scale)
        a = Cast<to = 1>(x)  b = Exp(a)  c = Cast<to = 11>(b)  d = Cast<to = 1>(c)
        y = Mul(d, w) }""")
    opened = session(model, **OPAQUE)
    assert any({"DequantizeLinear", "Mul"} <= set(part) for part in parts(opened))
    assert len(parts(opened)) == 2
    assert_right(opened, model, {"x": noise(2, dtype=np.float64)})


@pytest.mark.parametrize("optimize", [False, True])
def test_a_quantised_group_stays_whole_beside_a_node_that_is_left(optimize):
    # The Add's first operand is ready before the random number, and its second only after.
    model = parse("""(float[6] x) => (uint8[6] y) <float step = {0.05}, uint8 zero = {128}> {
        q = QuantizeLinear(x, step, zero)  skip = DequantizeLinear(q, step, zero)
        e = Sin(x)  r = RandomUniformLike<low = 1.0, high = 1.0>(e)
        p = QuantizeLinear(r, step, zero)  b = DequantizeLinear(p, step, zero)
        sum = Add(skip, b)  y = QuantizeLinear(sum, step, zero) }""")
    opened = session(model, optimize=optimize, device="reference")
    (with_add,) = (part for part in parts(opened) if "Add" in part)
    assert with_add == ["Add", *["DequantizeLinear"] * 2, *["QuantizeLinear"] * 2]
    assert_right(opened, model, {"x": noise(6)})


def test_attributes_of_every_kind_and_an_old_opset_arrive():
    model = parse(
        """(float[3, 1, 2] x, int64[2] shape) => (float[?, ?, ?, ?] y, float[?, ?] z)
            <float[1, 2, 2] w = {0.1, -0.2, 0.3, 0.4}> {
            p = Pad<pads = [1, 0, 0, 0, 0, 0], mode = "edge">(x)
            s = Softmax(p)  l = LeakyRelu<alpha = 0.3>(s)
            y = RNN<hidden_size = 2, activations = ["LeakyRelu"], activation_alpha = [0.2]>(l, w, w)
            z = ConstantOfShape<value = float[1] {2.5}>(shape) }""",
        '"" : 10',
    )
    opened = session(model, keep_borrowed="true")
    assert left(opened) == set()
    assert_right(opened, model, {"x": noise(3, 1, 2), "shape": np.int64([2, 3])})


def test_shapes_may_depend_on_data_and_tensors_may_be_empty_or_scalars():
    model = parse("""(float[n] x, float limit) => (int64[1, ?] at, float[?] all)
        <float[0] none = {}> {
        big = Greater(x, limit)  at = NonZero(big)  all = Concat<axis = 0>(none, x) }""")
    opened = session(model, keep_borrowed="true")
    assert left(opened) == set()
    for length, limit in ((9, 0), (9, 99), (0, 0), (9, -99)):
        assert_right(opened, model, {"x": noise(length), "limit": np.array(limit, np.float32)})


def test_an_initializer_that_is_an_input_too_can_be_overridden():
    model = parse("(float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> {y = Add(x, w)}")
    opened = session(model)
    assert parts(opened) == [["Add"]]
    assert opened.run(None, {"x": np.float32([5, 5])})[0].tolist() == [6, 7]
    assert opened.run(None, {"x": np.float32([5, 5]), "w": np.float32([0, 1])})[0].tolist() == [
        5,
        6,
    ]


# Four values for each dtype that can be cast to and from FLOAT, which the test passes anyway.
SIGNED, UNSIGNED, POWERS = [-2, -1, 0, 1], [0, 1, 2, 3], [0.5, 1, 2, 4]
VALUES = {
    **dict.fromkeys(["INT2", "INT4", "INT8", "INT16", "INT32", "INT64"], SIGNED),
    **dict.fromkeys(["UINT2", "UINT4"], UNSIGNED),
    **dict.fromkeys(["UINT8", "UINT16", "UINT32", "UINT64"], UNSIGNED),
    **dict.fromkeys(["DOUBLE", "FLOAT16", "BFLOAT16", "FLOAT4E2M1"], POWERS),
    **dict.fromkeys(["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"], POWERS),
    "FLOAT8E8M0": POWERS,
    "BOOL": [0, 1, 1, 0],
}


@pytest.mark.parametrize("name", VALUES)
def test_every_dtype_crosses_as_a_weight_an_input_and_an_output(name):
    dtype, values = getattr(onnx.TensorProto, name), VALUES[name]
    # The branch is a part of its own, so `narrow` leaves Tenon and comes back.
    model = parse(
        f"""(float[4] x, bool c) => (float[4] weight, float[4] back) {{
            weight = Cast<to = 1>(w)  narrow = Cast<to = {dtype}>(x)
            back = If<then_branch = t () => (float[4] r) {{ r = Cast<to = 1>(narrow) }},
                      else_branch = f () => (float[4] r) {{ r = Neg(x) }}>(c) }}""",
        '"" : 25',
    )
    array = np.array(values).astype(onnx.helper.tensor_dtype_to_np_dtype(dtype))
    model.graph.initializer.append(onnx.numpy_helper.from_array(array, "w"))
    opened = session(model, keep_borrowed="true")
    assert left(opened) == {"If"}
    results = opened.run(None, {"x": np.float32(values), "c": np.array(True)})
    assert [result.tolist() for result in results] == [values, values]


def test_a_bool_that_is_neither_0_nor_1_is_true():
    opened = session(parse("(bool[3] x) => (float[3] y) { y = Cast<to = 1>(x) }"))
    assert opened.run(None, {"x": np.uint8([0, 2, 255]).view(bool)})[0].tolist() == [0, 1, 1]


def test_weights_may_lie_in_another_file(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(onnx.load(DIGITS), path, save_as_external_data=True, size_threshold=0)
    opened = session(path)
    assert left(opened) == set()
    assert_right(opened, DIGITS, {"images": np.load(IMAGES)})


def test_onnx_runtime_keeps_control_flow_and_tenon_gets_the_bodies():
    model = parse("""(bool c, int64 n, float[4] x) => (float[4] y, float[4] z) {
        e = Exp(x)
        y = If<then_branch = t () => (float[4] r) <float k = {2}> { r = Mul(e, k) },
               else_branch = f () => (float[4] r) <float k = {3}> { r = Mul(e, k) }>(c)
        z = Loop<body = b (int64 i, bool go, float[4] s) => (bool on, float[4] next) {
            on = Identity(go)  next = Add(s, y) }>(n, "", x) }""")
    opened = session(model)
    assert {"If", "Loop"} <= left(opened)
    assert {"Exp", "Mul", "Add"} <= {op for part in parts(opened) for op in part}
    for condition in (True, False):
        assert_right(opened, model, {"c": np.array(condition), "n": np.array(3), "x": noise(4)})


def test_strings_sequences_and_random_numbers_stay_with_onnx_runtime():
    model = parse("""(float[4] x, string[1] s) => (string[1] t, float[4] y) <int64 zero = {0}> {
        t = StringConcat(s, s)
        list = SequenceConstruct(x)  first = SequenceAt(list, zero)
        r = RandomUniformLike<seed = 7.0>(first)  y = Exp(r) }""")
    opened = session(model)
    assert parts(opened) == [["Exp"]]
    assert_right(opened, model, {"x": noise(4), "s": np.array(["ab"], object)})


def test_threads_run_one_session_at_once():
    opened, images = session(DIGITS), np.load(IMAGES)
    (expected,) = oracle.run(DIGITS, {"images": images})

    def work(batch):
        for _ in range(20):
            (got,) = opened.run(None, {"images": images[batch : 2 * batch]})
            np.testing.assert_allclose(got, expected[batch : 2 * batch], atol=1e-4)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, (40, 90, 130, 180)))


def test_a_failed_run_names_its_node_and_the_session_goes_on():
    model = parse("(float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    model.graph.node[0].name = "look/up"
    opened = session(model)
    with pytest.raises(Exception, match=r'INVALID_ARGUMENT.*Gather "look/up"'):
        opened.run(None, {"x": noise(3), "i": np.int64([3])})
    assert_right(opened, model, {"x": noise(3), "i": np.int64([2])})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "tpu"}, 'unknown device "tpu"'),
        ({"device": "cpu,"}, "not a list of devices"),
        ({"plugin": "absent.so"}, "absent.so"),
        ({"thread": "2"}, '"thread"'),
        ({"precision": "low"}, '"low"'),
        ({"keep_borrowed": "yes"}, "true or false"),
        ({"shape:images": "1x1x8x8"}, "free dimension overrides"),
        (OPAQUE | {"memory_budget": "1"}, "budget"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_option_or_a_failing_device_is_an_error_and_no_fallback(options, cause):
    with pytest.raises(Exception, match=re.escape(cause)):
        session(DIGITS, **options)


def test_the_library_exports_two_functions_and_links_no_onnx_runtime():
    exports = {line.split()[0] for line in run("nm", "-DP", "--defined-only", LIBRARY).splitlines()}
    assert exports == {"CreateEpFactories", "ReleaseEpFactory"}
    assert "libonnxruntime" not in run("readelf", "-d", LIBRARY)


def test_the_manuals_example_runs_from_a_moved_tree_and_the_library_unloads(tmp_path):
    tree = install(tmp_path)
    (example,) = (t for tag, t in code_blocks(SOURCE / "docs/onnxruntime.md") if tag == "python")
    example = example.replace("/usr", str(tree)).replace("vulkan,cpu", "cpu")
    ending = """
assert session.get_providers()[0] == "TenonExecutionProvider"
np.save("logits.npy", logits)
del session, options, devices
ort.unregister_execution_provider_library("tenon")
"""
    run(sys.executable, "-c", example + ending, cwd=tmp_path)
    (expected,) = oracle.run(DIGITS, {"images": np.load(IMAGES)})
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), expected, atol=1e-4)
