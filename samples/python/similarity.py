"""How alike sentences are, by MiniLM: similarity.py DEVICE SENTENCE SENTENCE..."""

import sys
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tenon
from tenon import ops

device, *sentences = sys.argv[1:]
tokenizer: Any = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
if hasattr(tokenizer, "compile"):  # From version 1.0. The file asks for padding itself.
    tokenizer = tokenizer.compile()
tokens = tokenizer.encode_batch(sentences)
mask = tenon.asarray([each.attention_mask for each in tokens])

with tenon.Device(device):
    model = tenon.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).compile()
    (states,) = model.run([each.ids for each in tokens], mask, [each.type_ids for each in tokens])
    sums = ops.ReduceSum(states * mask[..., None].astype("f32"), [1], keepdims=0)
    vectors = ops.LpNormalization(sums)
    for sentence, cosine in zip(sentences, (vectors @ vectors[0]).tolist(), strict=True):
        print(f"{cosine:7.4f}  {sentence}")
