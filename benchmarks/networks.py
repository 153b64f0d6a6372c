"""Networks of the model set that have no public weights at a size that suits a benchmark."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Callable
from typing import Any

# A function of tensors, and the PyTorch module that holds its seeded weights.
Network = tuple[Callable[..., Any], Any]


def _seeded_torch() -> Any:
    torch = importlib.import_module("torch")
    torch.manual_seed(0)
    return torch


def lstm() -> Network:
    """Two bidirectional layers of 256, on 128 features."""
    layers = _seeded_torch().nn.LSTM(128, 256, num_layers=2, bidirectional=True, batch_first=True)
    return (lambda x: layers(x)[0]), layers


def unet(*, bilinear: bool) -> Network:
    """Four levels from 32 channels, which grow again by Resize or by ConvTranspose."""
    torch = _seeded_torch()
    nn = torch.nn

    def block(inputs: int, outputs: int) -> Any:
        first, second = (nn.Conv2d(each, outputs, 3, padding=1) for each in (inputs, outputs))
        return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

    def grow(inputs: int) -> Any:
        if bilinear:
            return nn.Upsample(scale_factor=2, mode="bilinear")
        return nn.ConvTranspose2d(inputs, inputs // 2, 2, stride=2)

    down = [block(*pair) for pair in itertools.pairwise((3, 32, 64, 128, 256))]
    growths = [grow(width) for width in (256, 128, 64)]
    up = [block(width * (3 if bilinear else 2), width) for width in (128, 64, 32)]
    head = nn.Conv2d(32, 2, 1)

    def forward(x: Any) -> Any:
        skipped = []
        for layer in down[:-1]:
            skipped.append(layer(x))
            x = nn.functional.max_pool2d(skipped[-1], 2)
        x = down[-1](x)
        for growth, layer in zip(growths, up, strict=True):
            x = layer(torch.cat([skipped.pop(), growth(x)], 1))
        return head(x)

    return forward, nn.ModuleList([*down, *growths, *up, head])


def video() -> Network:
    """Three 3-D convolutions, each with pooling."""
    nn = _seeded_torch().nn
    layers = nn.Sequential()
    for inputs, outputs in itertools.pairwise((3, 32, 64, 128)):
        layers.extend([nn.Conv3d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool3d(2)])
    return layers, layers
