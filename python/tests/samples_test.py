"""The samples in samples/python, and the benchmark. Nothing here asserts a speed."""

import sys

import numpy as np
import pytest
from harness import ROOT, need, need_device, output

SAMPLES = ROOT / "samples/python"
SENTENCES = ["A cat sits on the mat.", "A kitten is resting on a rug.", "Bond yields rose today."]


def test_batches_are_classified_on_a_local_dask_cluster(tmp_path):
    need("distributed")
    printed = output(sys.executable, SAMPLES / "dask_batches.py", cwd=tmp_path)
    assert printed == "352 of 360 right, in 12 batches\n"


def test_the_benchmark_runs_and_its_outputs_agree():
    need("onnxruntime")
    printed = output(sys.executable, ROOT / "benchmarks/python_call.py", "--rounds=1")
    assert printed.count(" µs |") == 6


@pytest.fixture(scope="module")
def cosines():
    """By ONNX Runtime and NumPy, one sentence at a time and so with no padding."""
    need("huggingface_hub", "tokenizers", "onnxruntime")
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    session = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"))
    vectors = []
    for sentence in SENTENCES:
        tokens = tokenizer.encode(sentence)
        ids = np.array([tokens.ids[: sum(tokens.attention_mask)]])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, feed)[0][0].mean(axis=0)
        vectors.append(mean / np.linalg.norm(mean))
    return np.array(vectors) @ vectors[0]


@pytest.mark.parametrize("device", ["cpu", "opencl", "vulkan"])
def test_minilm_finds_the_like_sentence(device, cosines):
    need_device(device)
    printed = output(sys.executable, SAMPLES / "similarity.py", device, *SENTENCES)
    found = [float(line.split()[0]) for line in printed.splitlines()]
    np.testing.assert_allclose(found, cosines, atol=2e-4)
    assert found[1] > found[2] + 0.3


def test_smollm2_answers_a_question_that_needs_the_one_before(monkeypatch):
    need("tokenizers", "onnxruntime_genai", "torch", "transformers")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from model_set import DECODERS

    lines = "What is the capital of France?\nAnd of Italy?\n"
    folder = DECODERS["smollm2_int4"].ensure()
    first, second = output(sys.executable, SAMPLES / "chat.py", folder, input=lines).split("\n", 1)
    assert "Paris" in first
    assert "Rome" in second
