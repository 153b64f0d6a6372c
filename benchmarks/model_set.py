#!/usr/bin/env python3
"""The public models that Tenon is measured and checked on.

As a command, downloads or exports the missing ones into a cache outside the checkout; that needs
the packages of requirements-export.txt. As a module, it needs only NumPy, and gives each model's
path, shapes and seeded inputs.
"""

from __future__ import annotations

import argparse
import dataclasses
import functools
import importlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import decoders
import networks
import numpy as np
import numpy.typing as npt

Inputs = dict[str, npt.NDArray[Any]]

# ONNX Runtime would otherwise report its use to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

OPSET = 17
GPT2_LAYERS, GPT2_HEADS, GPT2_HEAD_SIZE, GPT2_VOCABULARY = 6, 12, 64, 50257
BERT_VOCABULARY = 30522


def cache_dir() -> Path:
    """The folder that holds the models."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon-dev" / "models"


@dataclasses.dataclass(frozen=True)
class Model:
    """One model: how to make its file, the shapes it is measured at, and inputs for a shape."""

    name: str
    write: Callable[[Path], None]
    make_inputs: Callable[[np.random.Generator, Sequence[int]], Inputs]
    # (batch,) for images and (batch, tokens) for text.
    shapes: tuple[tuple[int, ...], ...]
    # Ops whose results the rest magnifies from the last bit up. See staged.py.
    sensitive_ops: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        """Where the file is, or will be."""
        return cache_dir() / f"{self.name}.onnx"

    def inputs(self, shape: Sequence[int] | None = None, seed: int = 0) -> Inputs:
        """Seeded inputs, by name, for `shape` or else the first of `shapes`."""
        return self.make_inputs(np.random.default_rng(seed), shape or self.shapes[0])

    def ensure(self) -> Path:
        """Makes the file unless it is there. An interrupted export leaves no file."""
        if not self.path.exists():
            cache_dir().mkdir(parents=True, exist_ok=True)
            partial = self.path.with_suffix(f".{os.getpid()}.partial")
            try:
                self.write(partial)
                partial.replace(self.path)
            finally:
                partial.unlink(missing_ok=True)
        return self.path


@dataclasses.dataclass(frozen=True)
class Folder:
    """A language model, which is a folder of files."""

    name: str
    write: Callable[[Path], None]

    @property
    def path(self) -> Path:
        """Where the folder is, or will be."""
        return cache_dir() / self.name

    def ensure(self) -> Path:
        """Makes the folder unless it is there. An interrupted export leaves none."""
        if not self.path.exists():
            cache_dir().mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache_dir()) as partial:
                self.write(Path(partial, self.name))
                Path(partial, self.name).replace(self.path)
        return self.path


def _image(rng: np.random.Generator, shape: Sequence[int]) -> Inputs:
    return {"image": rng.standard_normal((shape[0], 3, 224, 224), dtype=np.float32)}


def _noise(dims: Sequence[int], rng: np.random.Generator, shape: Sequence[int]) -> Inputs:
    return {"x": rng.standard_normal((shape[0], *dims), dtype=np.float32)}


def _phonemes(rng: np.random.Generator, shape: Sequence[int]) -> Inputs:
    return {
        "input_ids": np.pad(rng.integers(43, 69, (1, shape[1] - 2)), ((0, 0), (1, 1))),
        "style": 0.1 * rng.standard_normal((1, 256), dtype=np.float32),
        "speed": np.ones(1, np.float32),
    }


def _sentences(rng: np.random.Generator, shape: Sequence[int]) -> Inputs:
    batch, tokens = shape
    # Every sentence but the first is padded, as in a real batch.
    lengths = rng.integers((tokens + 1) // 2, tokens + 1, (batch, 1))
    lengths[0] = tokens
    return {
        "input_ids": rng.integers(0, BERT_VOCABULARY, (batch, tokens), dtype=np.int64),
        "attention_mask": (np.arange(tokens) < lengths).astype(np.int64),
        "token_type_ids": np.zeros((batch, tokens), np.int64),
    }


def cache_names(prefix: str) -> list[str]:
    """DistilGPT-2's cache inputs (`past`) or outputs (`present`), in the model's order."""
    return decoders.cache_names(prefix, GPT2_LAYERS)


def _prompt(rng: np.random.Generator, shape: Sequence[int]) -> Inputs:
    batch, tokens = shape
    empty = np.zeros((batch, GPT2_HEADS, 0, GPT2_HEAD_SIZE), np.float32)
    return {
        "input_ids": rng.integers(0, GPT2_VOCABULARY, (batch, tokens), dtype=np.int64),
        "attention_mask": np.ones((batch, tokens), np.int64),
        **dict.fromkeys(cache_names("past"), empty),
    }


def _export(
    forward: Callable[..., Any],
    network: Any,
    example: Inputs,
    axes: dict[str, dict[int, str]],
    path: Path,
) -> None:
    """Exports `forward`, which calls `network`. `axes` has every input, then every output."""
    torch = importlib.import_module("torch")
    members = {"forward": lambda _, *inputs: forward(*inputs)}
    module = type("Exported", (torch.nn.Module,), members)()
    module.network = network
    with torch.no_grad():
        torch.onnx.export(
            module.eval(),
            tuple(torch.from_numpy(value) for value in example.values()),
            str(path),
            input_names=list(example),
            output_names=[name for name in axes if name not in example],
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )


def _export_classifier(forward: Callable[..., Any], network: Any, path: Path) -> None:
    example = _image(np.random.default_rng(0), (2,))
    _export(forward, network, example, {"image": {0: "batch"}, "logits": {0: "batch"}}, path)


def _write_timm(name: str, path: Path) -> None:
    network = importlib.import_module("timm").create_model(name, pretrained=True)
    _export_classifier(network, network, path)


def _seeded(name: str, build: Callable[[], networks.Network], *dims: int) -> Model:
    """A model of one input, which has these dimensions after the batch."""
    make_inputs = functools.partial(_noise, dims)

    def write(path: Path) -> None:
        example = make_inputs(np.random.default_rng(0), (1,))
        _export(*build(), example, {"x": {0: "batch"}, "y": {0: "batch"}}, path)

    return Model(name, write, make_inputs, ((1,),))


def _write_quantized(source: str, activations: str, form: str, path: Path) -> None:
    """Quantises statically, in the two ways that ONNX Runtime's manual advises for x86."""
    quantization = importlib.import_module("onnxruntime.quantization")
    samples = (MODELS[source].inputs(seed=1000 + i) for i in range(16))
    types = quantization.QuantType
    quantization.quantize_static(
        MODELS[source].ensure(),
        path,
        SimpleNamespace(get_next=lambda: next(samples, None)),
        quant_format=quantization.QuantFormat[form],
        per_channel=True,
        reduce_range=activations == "u8",
        activation_type=types.QUInt8 if activations == "u8" else types.QInt8,
        weight_type=types.QInt8,
    )


def _write_vit(path: Path) -> None:
    network = importlib.import_module("transformers").ViTForImageClassification.from_pretrained(
        "google/vit-base-patch16-224", attn_implementation="eager"
    )
    _export_classifier(lambda image: network(image).logits, network, path)


def _write_distilgpt2(path: Path) -> None:
    transformers = importlib.import_module("transformers")
    torch = importlib.import_module("torch")
    network = transformers.GPT2LMHeadModel.from_pretrained(
        "distilbert/distilgpt2", attn_implementation="eager"
    )

    def forward(ids: Any, mask: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(config=network.config)
        for index, layer in enumerate(cache.layers):
            layer.lazy_initialization(past[2 * index], past[2 * index + 1])
            layer.keys, layer.values = past[2 * index], past[2 * index + 1]
        # The library's own mask is made with operations that the exporter cannot trace.
        columns = torch.arange(mask.shape[1])
        positions = torch.arange(past[0].shape[2], mask.shape[1])
        visible = (columns[None, :] <= positions[:, None]) & (mask[:, None, None, :] != 0)
        logits = network(
            ids,
            past_key_values=cache,
            attention_mask=torch.where(visible, 0.0, torch.finfo(torch.float32).min),
            position_ids=positions[None, :],
            use_cache=True,
        ).logits
        return (logits, *(part for layer in cache.layers for part in (layer.keys, layer.values)))

    example = _prompt(np.random.default_rng(0), (2, 3))
    example["attention_mask"] = np.ones((2, 8), np.int64)
    for name in cache_names("past"):
        example[name] = np.zeros((2, GPT2_HEADS, 5, GPT2_HEAD_SIZE), np.float32)
    axes = {
        "input_ids": {0: "batch", 1: "tokens"},
        "attention_mask": {0: "batch", 1: "total"},
        **{name: {0: "batch", 2: "past"} for name in cache_names("past")},
        "logits": {0: "batch", 1: "tokens"},
        **{name: {0: "batch", 2: "total"} for name in cache_names("present")},
    }
    _export(forward, network, example, axes, path)


def _download(repository: str, name: str, path: Path) -> None:
    hub = importlib.import_module("huggingface_hub")
    shutil.copyfile(hub.hf_hub_download(repository, f"onnx/{name}.onnx"), path)


def _write_minilm_f16(path: Path) -> None:
    onnx = importlib.import_module("onnx")
    halve = importlib.import_module("onnxruntime.transformers.float16").convert_float_to_float16
    onnx.save(halve(onnx.load(MODELS["minilm"].ensure()), keep_io_types=True), path)


def _write_minilm_optimized(path: Path) -> None:
    optimize = importlib.import_module("onnxruntime.transformers.optimizer").optimize_model
    model = optimize(str(MODELS["minilm"].ensure()), "bert", num_heads=12, hidden_size=384)
    model.save_model_to_file(str(path))


def _write_minilm_int8(path: Path) -> None:
    quantization = importlib.import_module("onnxruntime.quantization")
    quantization.quantize_dynamic(
        MODELS["minilm"].ensure(), path, weight_type=quantization.QuantType.QInt8
    )


def _random_weight(
    rng: np.random.Generator, shape: Sequence[int], op: str, slot: int
) -> npt.NDArray[np.float32]:
    """A weight for input `slot` of `op`, scaled so that activations neither die nor blow up."""
    if len(shape) > 1:
        values = rng.standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:]))
    elif op == "BatchNormalization" and slot in (1, 4):
        values = rng.uniform(0.5, 1.0, shape)
    else:
        values = rng.standard_normal(shape) * 0.1
    return np.asarray(values, np.float32)


def _write_light(topology: str, path: Path) -> None:
    """Gives a weightless topology of the `onnx` package random weights, and ends it at logits."""
    onnx = importlib.import_module("onnx")
    folder = Path(str(onnx.__file__)).parent / "backend" / "test" / "data" / "light"
    model = onnx.load(folder / f"light_{topology}.onnx")
    graph = model.graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    shapes = {name: value.shape for name, value in stored.items() if value.dtype == np.float32}
    nodes = []
    for node in graph.node:
        if node.op_type == "ConstantOfShape":
            shapes[node.output[0]] = tuple(stored[node.input[0]])
        elif node.op_type != "Softmax":
            nodes.append(node)
    (image,) = (value for value in graph.input if value.name not in stored)
    rng = np.random.default_rng(0)
    weights = {}
    for node in nodes:
        for slot, name in enumerate(node.input):
            if name in shapes:
                weights[name] = _random_weight(rng, shapes[name], node.op_type, slot)
            elif name in stored:
                weights[name] = stored[name]
            elif name == image.name:
                node.input[slot] = "image"
    image.name = "image"
    nodes[-1].output[0] = graph.output[0].name = "logits"
    tensors = [onnx.numpy_helper.from_array(value, name) for name, value in weights.items()]
    filled = onnx.helper.make_graph(nodes, topology, [image], graph.output, tensors)
    onnx.save(onnx.helper.make_model(filled, opset_imports=model.opset_import, ir_version=7), path)


_CLASSIFIERS = {"resnet18": "resnet18.a1_in1k", "mobilenetv2": "mobilenetv2_100.ra_in1k"}
# Each statically quantised model, with the float model that it is made from.
QDQ_MODELS = {f"{source}_{dtype}": source for source in _CLASSIFIERS for dtype in ("i8", "u8")}

MODELS = {
    model.name: model
    for model in (
        Model("resnet50", functools.partial(_write_timm, "resnet50.a1_in1k"), _image, ((1,), (8,))),
        *(
            Model(name, functools.partial(_write_timm, weights), _image, ((1,),))
            for name, weights in _CLASSIFIERS.items()
        ),
        *(
            Model(
                name, functools.partial(_write_quantized, source, name[-2:], "QDQ"), _image, ((1,),)
            )
            for name, source in QDQ_MODELS.items()
        ),
        Model(
            "resnet18_qoperator",
            functools.partial(_write_quantized, "resnet18", "u8", "QOperator"),
            _image,
            ((1,),),
        ),
        Model("squeezenet", functools.partial(_write_light, "squeezenet"), _image, ((1,),)),
        Model("shufflenet", functools.partial(_write_light, "shufflenet"), _image, ((1,),)),
        Model(
            "minilm",
            functools.partial(_download, "Xenova/all-MiniLM-L6-v2", "model"),
            _sentences,
            ((1, 16), (1, 128), (8, 128)),
        ),
        Model("minilm_int8", _write_minilm_int8, _sentences, ((1, 128),)),
        Model("minilm_f16", _write_minilm_f16, _sentences, ((1, 128),)),
        Model("minilm_optimized", _write_minilm_optimized, _sentences, ((1, 128),)),
        _seeded("lstm", networks.lstm, 100, 128),
        _seeded("unet", functools.partial(networks.unet, bilinear=False), 3, 128, 128),
        _seeded("unet_bilinear", functools.partial(networks.unet, bilinear=True), 3, 128, 128),
        _seeded("video", networks.video, 3, 16, 56, 56),
        *(
            Model(
                name,
                functools.partial(_download, "onnx-community/Kokoro-82M-v1.0-ONNX", file),
                _phonemes,
                ((1, 16),),
                ("Resize", "STFT"),
            )
            for name, file in (("kokoro", "model"), ("kokoro_quantized", "model_quantized"))
        ),
        Model("vit", _write_vit, _image, ((1,),)),
        Model("distilgpt2", _write_distilgpt2, _prompt, ((1, 32),)),
    )
}

DECODERS = {
    folder.name: folder
    for folder in (
        Folder("smollm2", decoders.write_pytorch),
        Folder("smollm2_int4", functools.partial(decoders.write_genai, "int4")),
        Folder("smollm2_gguf", decoders.write_gguf),
    )
}


def main() -> int:
    """Makes the named models and prints their paths."""
    models: dict[str, Model | Folder] = {**MODELS, **DECODERS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(models)}; default: all")
    names = parser.parse_args().names or list(models)
    if unknown := [name for name in names if name not in models]:
        parser.error(f"no such model: {', '.join(unknown)}")
    for name in names:
        try:
            print(models[name].ensure(), flush=True)
        except ModuleNotFoundError as error:
            print(f"error: {name}: {error}; install requirements-export.txt", file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
