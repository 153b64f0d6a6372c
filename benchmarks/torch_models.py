"""Models as PyTorch's libraries give them, for the back end of torch.compile."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import timm
import torch
import torchvision
import transformers

Inputs = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class TorchModel:
    make: Callable[[], torch.nn.Module]
    inputs: Callable[..., Inputs]
    sizes: tuple[tuple[int, int], ...]  # A batch, and a side or a length. The first is timed.


def _images(name: str) -> Callable[[int, int], Inputs]:
    return lambda batch, side: {name: torch.randn(batch, 3, side, side)}


def _tokens(**others: object) -> Callable[[int, int], Inputs]:
    def inputs(batch: int, length: int) -> Inputs:
        mask = torch.ones(batch, length, dtype=torch.int64)
        mask[1:, -length // 4 :] = 0
        return {
            "input_ids": torch.randint(1000, 20000, mask.shape),
            "attention_mask": mask,
            **others,
        }

    return inputs


def _mobilenet() -> torch.nn.Module:
    """Its weights are seeded. Its statistics are those of noise, so that no values vanish."""
    torch.manual_seed(0)
    model = torchvision.models.mobilenet_v3_large()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(8, 3, 96, 96))
    return model


def _pretrained(kind: Any, name: str) -> Callable[[], torch.nn.Module]:
    return lambda: kind.from_pretrained(name, dtype=torch.float32)


MODELS = {
    "resnet50": TorchModel(
        lambda: timm.create_model("resnet50.a1_in1k", pretrained=True),
        _images("x"),
        ((1, 224), (2, 160), (3, 97)),
    ),
    "mobilenetv3": TorchModel(_mobilenet, _images("x"), ((1, 224), (2, 160), (3, 97))),
    "vit": TorchModel(
        _pretrained(transformers.ViTForImageClassification, "google/vit-base-patch16-224"),
        _images("pixel_values"),
        ((1, 224), (2, 224), (3, 224)),
    ),
    "bert": TorchModel(
        _pretrained(transformers.AutoModel, "google-bert/bert-base-uncased"),
        _tokens(),
        ((1, 128), (2, 40), (3, 17)),
    ),
    "smollm2": TorchModel(
        _pretrained(transformers.AutoModelForCausalLM, "HuggingFaceTB/SmolLM2-135M-Instruct"),
        _tokens(use_cache=False),
        ((1, 128), (2, 40), (3, 17)),
    ),
}


def error_of(actual: Any, expected: Any) -> float:
    """The largest difference in the first output, over that output's largest value."""
    if not isinstance(expected, torch.Tensor):
        actual, expected = actual[0], expected[0]
    return float((actual - expected).abs().max() / expected.abs().max())
