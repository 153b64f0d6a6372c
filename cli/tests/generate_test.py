"""`tenon bench --generate`, whose tokens come from ONNX Runtime."""

import numpy as np
import onnx
import pytest
import tiny_decoders
from harness import DIGITS, report, tenon

PROMPT = [5, 80, 17, 3, 41]


def write(form, prompt=PROMPT):
    model = tiny_decoders.model(form, positions=1024)
    onnx.save(model, "model.onnx")
    np.save("prompt.npy", np.array([prompt]))
    return tiny_decoders.Oracle(model)


def generate(count, *flags):
    return report("bench", "model.onnx", "--generate", str(count), *flags)


@pytest.mark.parametrize("form", [*tiny_decoders.FIXED_FORMS, "unknown"])
def test_the_tokens_are_the_likeliest(form):
    expected = write(form).generate(PROMPT, 12)
    result = generate(12, "--input", "input_ids=prompt.npy")
    assert result["tokens"] == expected
    assert len(set(expected)) > 2
    assert result["prefill_ms"] > 0 < result["decode_ms"]
    assert (result["state_not_fixed"] is None) == (form != "unknown")


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_one_token_after_a_prompt_that_is_fed_in_parts(flags):
    prompt = PROMPT * 120
    expected = write("pytorch", prompt).generate(prompt, 1)
    assert generate(1, "--input", "input_ids=prompt.npy", *flags)["tokens"] == expected


def test_a_prompt_can_be_seeded():
    write("genai")
    first, again, other = (generate(6, "--shape", "input_ids=1x9", "--seed", s) for s in "112")
    assert first["tokens"] == again["tokens"] != other["tokens"]
    assert first["inputs"] == [{"name": "input_ids", "type": "i64[1,9]"}]
    assert "tokens a second" in tenon("bench", "model.onnx", "--generate", "2").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([DIGITS], 'no input "input_ids"'),
        (["model.onnx", "--shape", "input_ids=2x3"], "one prompt"),
        (["model.onnx", "--input", "attention_mask=prompt.npy"], '"attention_mask" itself'),
        (["renamed.onnx"], 'has no output "present.0.key"'),
    ],
)
def test_what_cannot_be_decoded_is_explained(arguments, message):
    write("concat")
    model = onnx.load("model.onnx")
    del model.graph.output[1]
    onnx.save(model, "renamed.onnx")
    assert message in tenon("bench", *arguments, "--generate", "2", status=2).stderr


def test_a_product_that_may_round_its_input_is_no_fault():
    model = tiny_decoders.model("genai")
    for node in model.graph.node:
        if node.op_type == "MatMulNBits":
            node.attribute.append(onnx.helper.make_attribute("accuracy_level", 4))
    onnx.save(model, "model.onnx")
    assert any(step["may_round_input"] for step in report("inspect", "model.onnx")["steps"])
    oracle = tiny_decoders.Oracle(model)
    oracle.feed(PROMPT)
    np.savez("inputs.npz", **tiny_decoders.inputs(oracle.ports, [1, 2], 5), **oracle.cache)
    tenon("compare", "model.onnx", "--input", "inputs.npz")
