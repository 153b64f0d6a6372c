"""Writes SmolLM2 in the forms that language models are run from. `model_set.py` calls these."""

from __future__ import annotations

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
LAYERS, HEADS, HEAD_SIZE, VOCABULARY = 30, 3, 64, 49152  # The heads are those of the cache.


def cache_names(prefix: str, layers: int = LAYERS) -> list[str]:
    """A decoder's cache inputs or outputs, in the model's order."""
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def _download() -> str:
    patterns = ["*.json", "*.safetensors", "*.txt"]
    hub = importlib.import_module("huggingface_hub")
    return str(hub.snapshot_download(SMOLLM2, allow_patterns=patterns))


def write_genai(precision: str, folder: Path) -> None:
    """The folder that ONNX Runtime GenAI's builder makes, with model.onnx and the tokeniser."""
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
    paths = ["-i", _download(), "-o", str(folder), "-c", str(folder / "cache")]
    options = ["-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"]
    subprocess.run([*builder, *paths, *options], check=True, stdout=sys.stderr)


def write_pytorch(folder: Path) -> None:
    """model.onnx in f32, from PyTorch's exporter at opset 23."""
    torch = importlib.import_module("torch")
    transformers = importlib.import_module("transformers")
    network = transformers.AutoModelForCausalLM.from_pretrained(_download(), dtype=torch.float32)

    def forward(module: Any, ids: Any, mask: Any, positions: Any, past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(config=network.config)
        for index, layer in enumerate(cache.layers):
            layer.lazy_initialization(past[2 * index], past[2 * index + 1])
            layer.keys, layer.values = past[2 * index], past[2 * index + 1]
        logits = module.network(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True
        ).logits
        return (logits, *(part for layer in cache.layers for part in (layer.keys, layer.values)))

    module = type("Decoder", (torch.nn.Module,), {"forward": forward})()
    module.network = network
    ids, mask, positions = (torch.ones(2, count, dtype=torch.int64) for count in (3, 8, 3))
    past = [torch.zeros(2, HEADS, 5, HEAD_SIZE) for _ in range(2 * LAYERS)]
    free = torch.export.Dim.DYNAMIC
    rows = {0: free, 1: free}
    folder.mkdir()
    torch.onnx.export(
        module.eval(),
        (ids, mask, positions, past),
        folder / "model.onnx",
        input_names=[
            "input_ids",
            "attention_mask",
            "position_ids",
            *cache_names("past_key_values"),
        ],
        output_names=["logits", *cache_names("present")],
        dynamic_shapes=(rows, rows, rows, [{0: free, 2: free}] * len(past)),
        opset_version=23,
        verbose=False,
    )


def write_gguf(folder: Path) -> None:
    """model.gguf for llama.cpp, with every matrix in Q4_0. It takes token ids, not text."""
    gguf = importlib.import_module("gguf")
    network = importlib.import_module("transformers").AutoModelForCausalLM.from_pretrained(
        _download()
    )
    config = network.config
    folder.mkdir()
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in network.named_parameters():
        values = parameter.detach().float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring elements, where transformers rotates a head's halves.
            halves = values.reshape(-1, 2, HEAD_SIZE // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        kind = gguf.GGMLQuantizationType["Q4_0" if values.ndim == 2 else "F32"]
        stored = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(stored, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
