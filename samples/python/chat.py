"""Chats with SmolLM2, a line of input at a time: chat.py FOLDER [DEVICES]

FOLDER has model.onnx and tokenizer.json. docs/state.md says how to make it.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

import tenon

CAPACITY, LONGEST_REPLY = 2048, 256

folder = Path(sys.argv[1])
tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
if hasattr(tokenizer, "compile"):  # From version 1.0, which transformers does not yet take.
    tokenizer = tokenizer.compile()
program = tenon.load(folder / "model.onnx").compile(
    sys.argv[2] if len(sys.argv) > 2 else "cpu",
    state={"past_key_values.*": "present.*"},
    state_axis={"past_key_values.*": 2},
    state_capacity=CAPACITY,
    last_step={"logits": 1},
)
executor = tenon.Executor(program)
names = list(program.inputs)


def feed(tokens: list[int]) -> int:
    """Appends the tokens to the conversation, and gives the likeliest next one."""
    earlier = executor.state_length
    inputs = {
        "input_ids": np.array([tokens]),
        "attention_mask": np.ones((1, earlier + len(tokens)), np.int64),
        "position_ids": earlier + np.arange(len(tokens))[np.newaxis],
    }
    (logits,) = executor.run({name: inputs[name] for name in names})
    return int(logits.numpy().argmax())


SYSTEM = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
(end,) = tokenizer.encode("<|im_end|>").ids
for line in sys.stdin:
    turn = f"<|im_end|>\n<|im_start|>user\n{line.strip()}<|im_end|>\n<|im_start|>assistant\n"
    if executor.state_length + len(tokenizer.encode(turn).ids) + LONGEST_REPLY > CAPACITY:
        print("(The conversation is full, and starts again.)", file=sys.stderr)
        executor.reset_state()
    token = feed(tokenizer.encode(turn if executor.state_length else SYSTEM + turn).ids)
    reply: list[int] = []
    shown = 0
    while token != end and len(reply) < LONGEST_REPLY:
        reply.append(token)
        text = tokenizer.decode(reply).rstrip("\ufffd")  # A character may take several tokens.
        print(text[shown:], end="", flush=True)
        shown = len(text)
        token = feed([token])
    print()
