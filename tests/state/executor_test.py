"""An executor's state can be read, set, cut and reset, and outlives a run that fails."""

import os
import signal
from pathlib import Path

import numpy as np
import oracle
import pytest
import tiny_decoders
from builder import Builder
from harness import PLUGINS, PROMPT, Chat, assert_close

import tenon

KEY = "past_key_values.0.key"


@pytest.fixture(params=[False, True], ids=["in_process", "isolated"])
def runtime(request):
    return tenon.Runtime(plugin_path=PLUGINS, cache_dir="", isolate=request.param)


@pytest.fixture(params=["genai", "concat", "unknown"])
def chat(request, runtime):
    chat = Chat(request.param, capacity=12, runtime=runtime)
    chat.check(PROMPT)
    return chat


def test_state_is_not_among_the_inputs_and_outputs(chat):
    assert list(chat.program.inputs) == ["input_ids", "attention_mask"]
    assert list(chat.program.outputs) == ["logits"]
    assert next(iter(chat.program.states)) == KEY
    with pytest.raises(tenon.NotFoundError, match="is state"):
        chat.executor.bind_input(KEY, chat.oracle.cache[KEY])
    with pytest.raises(tenon.InvalidError, match=r"tenon\.Executor"):
        chat.program.run([[1]], [[1]])


def test_executors_have_their_own_and_one_can_go_on_from_another(chat):
    other = tenon.Executor(chat.program)
    assert other.state_length == 0
    chat.run([1, 2], executor=other)
    for name in chat.program.states:
        other.set_state(name, chat.executor.state(name))
    expected = chat.check([9])
    np.testing.assert_array_equal(chat.run([9], executor=other), expected)


def test_a_copy_of_the_state_stays_as_it_was(chat):
    copy = chat.executor.state(KEY).numpy()
    expected = chat.oracle.cache[KEY]
    chat.executor.truncate_state(1)
    chat.run([1, 2, 3])
    assert_close(copy, expected)


def test_passing_the_capacity_leaves_the_state_whole(chat):
    with pytest.raises(tenon.InvalidError, match="13 steps, past its capacity of 12"):
        chat.run(list(range(8)))
    chat.check_state()
    chat.decode(7)
    with pytest.raises(tenon.InvalidError, match="past its capacity"):
        chat.run([1])
    chat.check_state()


def test_a_reset_allows_another_batch_size(chat):
    with pytest.raises(tenon.InvalidError):
        chat.run([[1], [2]])
    chat.executor.reset_state()
    chat.oracle = tiny_decoders.Oracle(chat.model)
    chat.check([PROMPT, PROMPT[::-1]])
    chat.check([[1], [2]])


def test_trim_keeps_the_state(chat):
    chat.executor.trim()
    chat.decode(2)


@pytest.mark.parametrize("covered", [1, 6])
@pytest.mark.parametrize("form", ["genai", "pytorch"])
def test_a_mask_of_the_wrong_length_is_an_error_that_names_it(form, covered):
    chat = Chat(form)
    chat.check(PROMPT)
    given = tiny_decoders.inputs(chat.names, [1, 2], 5) | {"attention_mask": [[1] * covered]}
    with pytest.raises(tenon.InvalidError, match=f'5 steps.*"attention_mask" for {covered}'):
        chat.executor.run(given)
    chat.decode(1)


def test_wrong_calls_are_refused(chat):
    keys = chat.oracle.cache[KEY]
    with pytest.raises(tenon.InvalidError, match="has 5 steps, and cannot be cut back to 6"):
        chat.executor.truncate_state(6)
    with pytest.raises(tenon.NotFoundError, match='no state "logits"'):
        chat.executor.set_state("logits", keys)
    with pytest.raises(tenon.InvalidError, match="must be f32"):
        chat.executor.set_state(KEY, keys[0])
    with pytest.raises(tenon.InvalidError, match="past its capacity"):
        chat.executor.set_state(KEY, np.tile(keys, (1, 1, 3, 1)))
    chat.executor.set_state(KEY, keys[:, :, :2])
    with pytest.raises(tenon.InvalidError, match="equally long"):
        chat.run([1])


def test_a_run_whose_result_cannot_be_delivered_is_taken_back(chat):
    chat.executor.bind_output("logits", np.zeros((1, 2, tiny_decoders.VOCABULARY), np.float32))
    with pytest.raises(tenon.InvalidError, match="is bound to"):
        chat.run([1])
    chat.executor.bind_output("logits", None)
    assert chat.executor.state_length == 5
    chat.decode(2)
    chat.check_state()


# The index is checked after the cache has been written.
APPEND = """(f32[1,1,t,2] x, i64[1] index, f32[1,1,p,2] past) => (y, present) {
    present = Concat<axis = 2>(past, x)
    y = Gather(Attention(x, present, present), index) }"""
APPEND_OPTIONS = {"state": {"past": "present"}, "state_axis": {"past": 2}, "state_capacity": 8}


@pytest.mark.parametrize("device", ["cpu", "primitives"])
@pytest.mark.parametrize("undo", ["failure", "truncate", "reset"])
def test_steps_that_were_taken_back_leave_no_nan_behind(device, undo, runtime):
    program = tenon.Graph.parse(APPEND, runtime=runtime).compile(device, **APPEND_OPTIONS)
    assert program.report()["state_not_fixed"] is None
    executor = tenon.Executor(program)
    step = np.float32([[[[3, 4]]]])
    executor.run(step, [0])
    nans = np.full((1, 1, 4, 2), np.nan, np.float32)
    if undo == "failure":
        with pytest.raises(tenon.InvalidError):
            executor.run(nans, [5])
    else:
        executor.run(nans, [0])
        executor.truncate_state(1) if undo == "truncate" else executor.reset_state()
    assert executor.state_length == (0 if undo == "reset" else 1)
    assert_close(executor.run(step, [0])[0].numpy(), step)


def test_a_run_that_times_out_leaves_the_earlier_length(runtime):
    text = """(f32[1,1,t,2] x, i64[] turns, f32[1,1,p,2] past) => (y, present) {
        present = Concat<axis = 2>(past, x)
        y = Loop(turns, _, Attention(x, present, present)) (i, on, a) => (on, b) { b = -a } }"""
    executor = tenon.Executor(tenon.Graph.parse(text, runtime=runtime).compile(**APPEND_OPTIONS))
    step = np.float32([[[[3, 4]]]])
    executor.run(step, 2)
    executor.set_timeout(50)
    with pytest.raises(tenon.CancelledError):
        executor.run(step * 2, 1 << 60)
    executor.set_timeout(0)
    np.testing.assert_array_equal(executor.state("past").numpy(), step)
    assert_close(executor.run(step, 2)[0].numpy(), step)


def test_state_counts_against_the_budget():
    graph = tenon.Graph.parse(APPEND)
    options = APPEND_OPTIONS | {"state_capacity": 1 << 20, "memory_budget": 4 << 20}
    with pytest.raises(tenon.OutOfMemoryError, match="8388608 more bytes"):
        tenon.Executor(graph.compile(**options)).run(np.ones((1, 1, 1, 2), np.float32), [0])


def test_state_that_died_with_a_worker_is_never_taken_for_empty():
    def children():
        lists = Path("/proc/self/task").glob("*/children")
        return {int(word) for each in lists for word in each.read_text().split()}

    others = children()
    chat = Chat("concat", runtime=tenon.Runtime(isolate=True))
    chat.check(PROMPT)
    (worker,) = children() - others
    os.kill(worker, signal.SIGKILL)
    with pytest.raises(tenon.DeviceLostError):
        chat.run([1])
    with pytest.raises(tenon.DeviceLostError, match="state was lost"):
        chat.run([1])
    chat.executor.reset_state()
    chat.oracle.truncate(0)
    chat.check(PROMPT)


@pytest.mark.parametrize("device", ["cpu", "primitives"])
def test_a_recurrent_model_streams(device, runtime):
    b = Builder()
    x, h, c = b.input("f32", 4, 2, 3), b.input("f32", 1, 2, 5), b.input("f32", 1, 2, 5)
    weights = [np.float32(b.rng.normal(size=(1, 20, size))) for size in (3, 5)]
    y, last_h, last_c = b.LSTM(x, *weights, None, None, h, c, hidden_size=5, outputs=3)
    model = b.model(y, last_h, last_c)
    for port in model.graph.input[1:]:
        port.type.tensor_type.shape.dim[1].dim_param = "rows"
    program = tenon.load(model, runtime=runtime).compile(device, state={h: last_h, c: last_c})
    executor = tenon.Executor(program)
    zeros = dict.fromkeys((h, c), np.zeros((1, 2, 5), np.float32))
    for _ in range(2):
        state = zeros
        for chunk in np.float32(b.rng.normal(size=(4, 4, 2, 3))):
            expected, *following = oracle.run(model, {x: chunk, **state})
            state = dict(zip((h, c), following, strict=True))
            assert_close(executor.run(chunk)[0].numpy(), expected)
        assert_close(executor.state(c).numpy(), state[c])
        executor.reset_state()


def test_state_that_is_an_input_does_not_change_with_the_callers_array(runtime):
    text = "(f32[2] x, f32[2] before) => (y, now) { y = x - before  now = Identity(x) }"
    executor = tenon.Executor(
        tenon.Graph.parse(text, runtime=runtime).compile(state={"before": "now"})
    )
    frame = np.float32([1, 2])
    executor.bind_input("x", frame)
    assert executor.run()[0].tolist() == [1, 2]
    frame += 10
    assert executor.run()[0].tolist() == [10, 10]


def test_state_with_no_steps_cannot_be_cut_back():
    text = """(f32[1,t] x, f32[1,p] past, f32[] n) => (all, m) {
        all = Concat<axis = 1>(past, x)  m = n + 1 }"""
    options = {"state": {"past": "all", "n": "m"}, "state_axis": {"past": 1}, "state_capacity": 4}
    executor = tenon.Executor(tenon.Graph.parse(text).compile(**options))
    assert executor.run([[1.0, 2.0]]) == []
    with pytest.raises(tenon.InvalidError, match='"n" keeps no steps'):
        executor.truncate_state(1)
    assert executor.state("past").tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": {"pest": "present"}}, "state:pest names no input"),
        ({"state": {"past": "future"}}, 'there is no output "future"'),
        ({"state": {"index": "present"}, "state_axis": None}, 'and output "present" is'),
        ({"state": {"past": "present", "x": "present"}}, "feeds two states"),
        ({"state_axis": {"past": 3}}, "cannot grow along axis 3"),
        ({"state_axis": {"past": 4}}, "axis 4"),
        ({"state_axis": {"x": 2}}, "state_axis:x names no state"),
        ({"state_capacity": None}, "state_capacity must say"),
        ({"state_axis": None}, "no state grows"),
        ({"last_step": {"z": 1}}, "last_step:z names no output"),
        ({"last_step": {"y": 4}}, "has no axis 4"),
    ],
)
def test_wrong_options_are_refused(change, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.Graph.parse(APPEND).compile(**APPEND_OPTIONS | change)


def test_a_program_without_state_says_so():
    with pytest.raises(tenon.InvalidError, match="has no state"):
        tenon.Executor(tenon.Graph.parse(APPEND).compile()).reset_state()
