"""A bad index, a wrong size and an integer division by zero fail the run, on every device."""

import numpy as np
import pytest
from devices import runtime_with
from small_models import run_program

import tenon

GPUS = ["opencl", "vulkan"]
INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
OUT_OF_RANGE, BY_ZERO = "out of range", "integer division by zero"
LOOKUP = "(i64[2] i) => (y) { y = Gather(f32[3]{1, 2, 3}, i) }"


def compile_for(devices, text, **options):
    graph = tenon.Graph.parse(text, runtime=runtime_with(devices.split(",")[0]))
    return graph.compile(devices, **options)


def numpy_dtype(name):
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def assert_refused(runner, inputs, message):
    with pytest.raises(tenon.InvalidError, match=message):
        run_program(runner, inputs)


@pytest.fixture(params=["reference", "cpu", *GPUS])
def device(request):
    return request.param


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    ("call", "wanted"), [("Div", [3, 2]), ("Mod", [1, 2]), ("Mod<fmod = 1>", [1, 2])]
)
def test_a_zero_divisor_is_refused(device, call, wanted, dtype):
    program = compile_for(device, f"({dtype}[2] a, {dtype}[2] b) => (y) {{ y = {call}(a, b) }}")
    a, sound, zero = np.array([[7, 8], [2, 3], [2, 0]], numpy_dtype(dtype))
    assert_refused(program, [a, zero], BY_ZERO)
    assert run_program(program, [a, sound])[0].tolist() == wanted


def test_a_value_may_be_divided_by_itself(device):
    program = compile_for(device, "(i32[2] a) => (y) { y = Div(a, a) }")
    assert run_program(program, [np.int32([-5, 9])])[0].tolist() == [1, 1]
    assert_refused(program, [np.int32([-5, 0])], BY_ZERO)


@pytest.mark.parametrize("exponent", ["i8", "i32", "i64"])
@pytest.mark.parametrize("base", ["i32", "i64"])
def test_only_zero_has_no_negative_power(device, base, exponent):
    program = compile_for(device, f"({base}[5] a, {exponent}[5] b) => (y) {{ y = Pow(a, b) }}")
    a = np.array([0, 0, 3, -1, 1], numpy_dtype(base))
    sound, negative = np.array([[0, 3, -1, -3, -2], [1, -1, 1, 1, 1]], numpy_dtype(exponent))
    assert run_program(program, [a, sound])[0].tolist() == [1, 0, 0, -1, 1]
    assert_refused(program, [a, negative], BY_ZERO)


def test_a_large_unsigned_exponent_is_not_negative(device):
    program = compile_for(device, "(i32[2] a, u32[1] b) => (y) { y = Pow(a, b) }")
    got = run_program(program, [np.int32([0, 3]), np.uint32([2**31])])[0]
    assert got.tolist() == [0, pow(3, 2**31, 2**32)]


def test_floats_and_empty_means_divide_by_zero_without_an_error(device):
    text = "(f32[2] a, i32[0] none) => (y, mean) { y = Div(a, 0.0) mean = ReduceMean(none) }"
    y, mean = run_program(compile_for(device, text), [np.float32([1, -1]), np.int32([])])
    assert (y.tolist(), mean.tolist()) == ([np.inf, -np.inf], [0])


@pytest.mark.parametrize(
    "statement",
    [
        "y = Div(i64[1]{6}, i64[1]{0})",
        "y = Mod(i64[1]{6}, i64[1]{0})",
        "y = Div(Shape(x), 0)",
        "y = Cast<to = i64>(Less(Mod(Shape(x), 0), 0))",
        "y = Shape(Expand(x, Div(6, Shape(x) - 1)))",
    ],
)
@pytest.mark.parametrize("size", ["1", "n"])
def test_constants_and_shapes_are_refused_only_where_they_are_reached(device, statement, size):
    x = np.float32([5])
    with pytest.raises(tenon.InvalidError, match=BY_ZERO):
        run_program(compile_for(device, f"(f32[{size}] x) => (y) {{ {statement} }}"), [x])
    branches = f"() => (y) {{ {statement} }} () => (other) {{ other = Shape(x) }}"
    program = compile_for(device, f"(f32[{size}] x, bool[] c) => (z) {{ z = If(c) {branches} }}")
    assert run_program(program, [x, np.array(False)])[0].tolist() == [1]
    assert_refused(program, [x, np.array(True)], BY_ZERO)


# A node with `i` among its inputs, the type of `i`, a valid `i`, and some that are not. `x` is a
# matrix of 3 by 2.
INDEXED = [
    ("Gather(x, i)", "i64[2]", [2, -3], [[0, 3], [-4, 0], [0, 2**32], [0, -(2**63)]]),
    ("Gather(x, i)", "i32[2]", [2, -3], [[0, 3], [0, -(2**31)]]),
    ("GatherElements(x, i)", "i64[1,2]", [[2, -3]], [[[0, 3]], [[-4, 0]]]),
    ("GatherND(x, i)", "i64[2]", [2, -2], [[0, 2], [3, 0], [1, -3]]),
    ("ScatterElements(x, i, x[:1])", "i64[1,2]", [[2, -3]], [[[0, 3]], [[-4, 0]]]),
    ('ScatterElements<reduction = "add">(x, i, x[:1])', "i64[1,2]", [[2, -3]], [[[0, 3]]]),
    ("ScatterND(x, i, x[:1])", "i64[1,1]", [[-3]], [[[3]], [[-4]]]),
    (
        "TensorScatter(Unsqueeze(x, [0]), Unsqueeze(x[:2], [0]), i)",
        "i64[1]",
        [1],
        [[2], [-1], [-3]],
    ),
    ("ReverseSequence(x, i)", "i64[2]", [3, 0], [[4, 0], [0, -1]]),
    ("NegativeLogLikelihoodLoss(x, i)", "i64[3]", [0, 1, 1], [[0, 2, 1], [0, -1, 1]]),
    (
        "SoftmaxCrossEntropyLoss<ignore_index = -100>(x, i, x[0])",
        "i64[3]",
        [0, -100, 1],
        [[0, 2, 1], [0, -1, 1]],
    ),
    (
        "MaxUnpool<kernel_shape = [2]>(Reshape(x[0], [1, 1, 2]), i)",
        "i64[1,1,2]",
        [[[0, 2]]],
        [[[[0, 3]]], [[[0, -1]]]],
    ),
    (
        "RotaryEmbedding(Reshape(x[:2], [1, 1, 1, 4]), x, x, i)",
        "i64[1,1]",
        [[2]],
        [[[3]], [[-4]]],
    ),
    (
        "RNN<hidden_size = 1>(Reshape(x, [3, 2, 1]), f32[1,1,1]{0.5}, f32[1,1,1]{0.25}, _, i)",
        "i32[2]",
        [3, 0],
        [[4, 0], [3, -1]],
    ),
]


@pytest.mark.parametrize(
    ("call", "type_of_i", "sound", "wrong"),
    [pytest.param(*row, id=row[0].split("(")[0].split("<")[0]) for row in INDEXED],
)
def test_an_index_out_of_range_is_refused(device, call, type_of_i, sound, wrong):
    text = f"(f32[3,2] x, {type_of_i} i) => (y) {{ y = {call} }}"
    x, dtype = np.arange(1, 7, dtype="f4").reshape(3, 2), numpy_dtype(type_of_i[:3])
    executor = tenon.Executor(compile_for(device, text))
    for indices in wrong:
        assert_refused(executor, [x, np.array(indices, dtype)], OUT_OF_RANGE)
    inputs = [x, np.array(sound, dtype)]
    (wanted,) = run_program(compile_for("reference", text), inputs)
    np.testing.assert_allclose(run_program(executor, inputs)[0], wanted, rtol=1e-5)


# A node whose parts would not object to a wrong `i`, then a valid `i` and wrong ones, and words
# from the error. `x` is f32[2,6,1].
SIZED = [
    ("y = DFT(x, i)", 4, [0], "length is 0"),
    ("y = DFT(x, _, i)", 1, [2, -1, 4], "axis"),
    ("y = DFT(Slice(x, [0], [i], [1]))", 4, [0], "too short to transform"),
    ("y = STFT(x, 1, _, i)", 4, [0, 7], "frame"),
    ("y = HannWindow(i)", 4, [-1], "size is -1"),
    ("y = OneHot(x, i, [0.0, 1.0])", 4, [0, -1], "must be positive"),
    ("y, z = TopK<axis = 1>(x, [i])", 4, [7, -1], "k is"),
    ("y, z = Split<axis = 1>(x, [i, 2])", 4, [3, 5], "add up to"),
    ("y = CenterCropPad(x, [2, i, 1])", 4, [-1], "negative size|remove more"),
    ("y = AffineGrid(Reshape(x, [2, 2, 3]), [i, 1, 2, 2])", 2, [1, 3], "must have the shape"),
    ("y = Resize(x, _, _, [2, i, 1])", 4, [-1], "negative size"),
    ("y = LayerNormalization(x, Expand(1.0, [i]))", 1, [2], "does not broadcast"),
    ("y = InstanceNormalization(x, Expand(1.0, [i]), Expand(1.0, [i]))", 6, [1], "must have"),
]


@pytest.mark.parametrize("source", ["given", "computed"])
@pytest.mark.parametrize(
    ("statement", "sound", "wrong", "words"), [pytest.param(*row, id=row[0]) for row in SIZED]
)
def test_a_wrong_size_is_refused_by_a_decomposed_node(
    device, statement, sound, wrong, words, source
):
    """The host reads a small input when it plans, but a device must reduce a large one first."""
    count = 1 if source == "given" else 100
    text = (
        f"(f32[2,6,1] x, i64[{count}] n) => (y) {{ i = ReduceMax<keepdims = 0>(n)  {statement} }}"
    )
    x = np.arange(1, 13, dtype="f4").reshape(2, 6, 1)
    executor = tenon.Executor(compile_for(device, text))
    inputs = [x, np.full(count, sound)]
    (wanted,) = run_program(compile_for("reference", text), inputs)
    for size in wrong:
        np.testing.assert_allclose(run_program(executor, inputs)[0], wanted, atol=1e-4)
        assert_refused(executor, [x, np.full(count, size)], words)


def test_no_index_fits_an_empty_axis(device):
    program = compile_for(device, "(f32[0] x, i64[1] i) => (y) { y = Gather(x, i) }")
    assert_refused(program, [np.float32([]), np.int64([0])], OUT_OF_RANGE)


@pytest.mark.parametrize("size", ["0", "n"])
def test_what_reads_nothing_of_an_empty_axis_is_not_refused(device, size):
    loss = 'NegativeLogLikelihoodLoss<ignore_index = 7, reduction = "sum">(x, i, w)'
    text = f"(f32[2,{size}] x, i64[2] i, f32[{size}] w) => (y) {{ y = {loss} }}"
    program, x, w = compile_for(device, text), np.ones((2, 0), "f4"), np.float32([])
    assert run_program(program, [x, np.int64([7, 7]), w])[0] == 0
    assert_refused(program, [x, np.int64([7, 0]), w], OUT_OF_RANGE)

    conv = "DeformConv<pads = [1, 0, 1, 0]>(x, f32[1,1,1,1]{2}, offset, f32[1]{5})"
    text = f"(f32[1,1,{size},1] x, f32[1,2,2,1] offset) => (y) {{ y = {conv} }}"
    inputs = [np.ones((1, 1, 0, 1), "f4"), np.ones((1, 2, 2, 1), "f4")]
    assert run_program(compile_for(device, text), inputs)[0].ravel().tolist() == [5, 5]


def test_the_error_names_the_first_node_that_failed(device):
    text = "(i64[2] x, i64[1] i) => (share) { row = Gather(x, i) share = Div(x, row) }"
    program, x = compile_for(device, text), np.int64([4, 0])
    assert_refused(program, [x, np.int64([2])], f'Gather "row".*{OUT_OF_RANGE}')
    assert_refused(program, [x, np.int64([1])], f'Div "share".*{BY_ZERO}')


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("plugin", GPUS)
def test_a_steady_run_fails_at_its_one_wait(plugin, keep):
    program = compile_for(plugin, LOOKUP)
    executor, neighbour = tenon.Executor(program), tenon.Executor(program)
    executor.keep_on_device(0, keep=keep)
    for _ in range(2):
        for _ in range(3):  # The host records the second run, and replays it in the third.
            before = program.statistics()
            result = executor.run(np.int64([2, 0]))
            assert program.statistics()["waits"] == before["waits"] + 1
            assert result[0].numpy().tolist() == [3, 1]
            del result
        with pytest.raises(tenon.InvalidError, match=OUT_OF_RANGE):
            executor.run(np.int64([2, 3]))
        assert run_program(neighbour, [np.int64([1, 1])])[0].tolist() == [2, 2]


@pytest.mark.parametrize("plugin", GPUS)
def test_the_next_device_never_sees_what_a_failed_node_wrote(plugin):
    text = "(i64[2] x, i64[1] i) => (y) { row = Gather(x, i) y = Div(x, row) }"
    program = compile_for(f"{plugin},reference", text, **{f"{plugin}.wide_types": 0})
    assert len({step["device"] for step in program.report()["steps"]}) == 2
    assert_refused(program, [np.int64([4, 2]), np.int64([2])], OUT_OF_RANGE)
    assert run_program(program, [np.int64([4, 2]), np.int64([1])])[0].tolist() == [2, 1]


@pytest.mark.parametrize("plugin", GPUS)
def test_a_table_that_is_split_over_buffers_is_checked_as_a_whole(plugin):
    table = ", ".join(map(str, range(2500)))
    text = f"(i64[2] i) => (y) {{ y = Gather(f32[2500]{{{table}}}, i) }}"
    program = compile_for(plugin, text, **{f"{plugin}.max_buffer_bytes": 4096})
    assert run_program(program, [np.int64([5, 2499])])[0].tolist() == [5, 2499]
    assert_refused(program, [np.int64([5, 2500])], "a dimension of 2500")
