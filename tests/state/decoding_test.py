"""Decoders get fixed shapes, mean the same as in ONNX Runtime, and do no work twice."""

import itertools

import numpy as np
import pytest
import tiny_decoders
from devices import runtime_with
from harness import BUILD, PLUGINS, PROMPT, Chat, assert_close
from tiny_decoders import FIXED_FORMS

import tenon

ALL_FORMS = (*FIXED_FORMS, "unknown")


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("form", ALL_FORMS)
def test_a_conversation_matches_the_growing_model(form, device):
    chat = Chat(form, device)
    chat.check(PROMPT)
    chat.decode(4)
    chat.check(PROMPT * 2)
    chat.executor.truncate_state(7)
    chat.oracle.truncate(7)
    chat.decode(25)
    chat.check_state()
    assert (chat.program.report()["state_not_fixed"] is None) == (form in FIXED_FORMS)


def test_the_report_names_the_node_that_keeps_a_cache_growing():
    assert Chat("unknown").program.report()["state_not_fixed"].startswith('Tanh "')


@pytest.mark.parametrize("options", [{"validate": True}, {"optimize": False}, {"fuse": False}])
@pytest.mark.parametrize("form", FIXED_FORMS)
def test_other_options_give_the_same(form, options):
    chat = Chat(form, **options)
    chat.check(PROMPT)
    chat.decode(3)


@pytest.mark.parametrize("form", FIXED_FORMS)
def test_further_tokens_make_no_plan_allocate_nothing_and_copy_nothing(form):
    chat = Chat(form, capacity=256)
    chat.check(PROMPT)
    chat.decode(1)
    before = chat.counters()
    chat.decode(200)
    assert chat.counters() == before | {"runs": before["runs"] + 200}
    # A second buffer for each state would mean that the kernel copies it.
    chat.executor.trim()
    before = chat.program.statistics()["memory"][0]["bytes"]
    chat.decode(3)
    buffers = sum(cache.nbytes for cache in chat.oracle.cache.values()) * 256 / chat.oracle.length
    assert chat.program.statistics()["memory"][0]["bytes"] - before < buffers


@pytest.mark.parametrize("devices", ["primitives", "opaque,cpu", "frozen,cpu"])
@pytest.mark.parametrize("form", ["genai", "pytorch", "concat"])
def test_plugins_that_know_nothing_of_state_generate_the_right_tokens(form, devices):
    runtime = tenon.Runtime(plugin_path=PLUGINS, cache_dir="")
    runtime.load_plugin(BUILD / "tests/compatibility/libtenon_frozen.so")
    chat = Chat(form, devices, runtime=runtime)
    tokens = [int(chat.check(PROMPT)[0, -1].argmax())]
    for _ in range(9):
        tokens.append(int(chat.check(tokens[-1:])[0, -1].argmax()))
    assert tokens == tiny_decoders.Oracle(chat.model).generate(PROMPT, 10)
    assert f"{devices.partition(',')[0]}:0" in {s["device"] for s in chat.program.report()["steps"]}
    assert chat.counters()["plans"] == 2


@pytest.mark.parametrize("device", ["opencl", "vulkan"])
def test_a_gpu_keeps_the_cache_and_binds_nothing_anew(device):
    chat = Chat("genai", device, capacity=128, runtime=runtime_with(device))
    chat.check(PROMPT)
    chat.decode(6)
    before = chat.counters()
    chat.decode(20)
    added = {key: count - before[key] for key, count in chat.counters().items()}
    assert [added[key] for key in ("plans", "allocations", "binds", "recordings")] == [0] * 4
    # A token, the mask, some lengths and the logits.
    assert added["copied_bytes"] / 20 < 8 * 128 + 4 * tiny_decoders.VOCABULARY + 256
    chat.executor.truncate_state(3)
    chat.oracle.truncate(3)
    chat.decode(2)
    chat.check_state()


@pytest.mark.parametrize("form", ["pytorch", "sdpa"])
def test_each_row_of_a_batch_with_left_padding_has_the_result_that_it_has_alone(form):
    prompts = [PROMPT, PROMPT[1:3], [9]]
    padding = [len(PROMPT) - len(prompt) for prompt in prompts]
    chat = Chat(form)
    padded = [[0] * count + prompt for count, prompt in zip(padding, prompts, strict=True)]
    steps = [chat.run(padded, padding), *(chat.run([[token]] * 3, padding) for token in (4, 8, 15))]
    for row, prompt in enumerate(prompts):
        alone = tiny_decoders.Oracle(chat.model)
        for logits, tokens in zip(steps, (prompt, [4], [8], [15]), strict=True):
            assert_close(logits[row, -len(tokens) :], alone.feed(tokens)[0])


def test_memory_grows_linearly_with_the_prompt():
    def peak(length):
        graph = tenon.load(tiny_decoders.model("genai", positions=8192))
        program = graph.compile(**tiny_decoders.options(length), last_step={"logits": 1}, threads=2)
        tenon.Executor(program).run(tiny_decoders.inputs(program.inputs, [1] * length, 0))
        return program.statistics()["memory"][0]["peak_bytes"]

    peaks = [peak(length) for length in (2048, 4096, 8192)]
    assert all(1.8 < more / less < 2.05 for less, more in itertools.pairwise(peaks))


@pytest.mark.parametrize("form", ["genai", "pytorch"])
def test_last_step_spares_the_other_logits(form):
    chat = Chat(form, last_step={"logits": 1})
    assert_close(chat.run(PROMPT), chat.oracle.feed(PROMPT)[:, -1:])
    ops = [step["op"] for step in chat.program.report()["steps"] if step["kind"] == "kernel"]
    assert ops[-2] == "Slice"


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_last_step_needs_no_state(axis):
    graph = tenon.Graph.parse("(f32[a,b,2] x) => (y) { y = Tanh(MatMul(x, f32[2,2]{1,2,3,4})) }")
    x = np.random.default_rng(0).standard_normal((3, 4, 2), np.float32)
    (y,) = graph.compile(last_step={"y": axis}).run(x)
    assert_close(y.numpy(), np.take(np.tanh(x @ [[1, 2], [3, 4]]), [-1], axis))


def test_a_four_bit_table_serves_as_embedding_and_product_with_one_copy():
    program = Chat("genai").program
    report = program.report()
    assert [step["op"] for step in report["steps"]].count("tenon.QuantizedGather") == 1
    columns = tiny_decoders.VOCABULARY + tiny_decoders.LAYERS * 3 * tiny_decoders.WIDTH
    packed = columns * tiny_decoders.WIDTH * 20 // 32
    table = tiny_decoders.VOCABULARY * tiny_decoders.WIDTH * 20 // 32
    assert packed <= program.statistics()["memory"][0]["bytes"] < packed + table
