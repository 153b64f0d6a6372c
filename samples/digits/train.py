#!/usr/bin/env python3
"""Trains the bundled digit classifier, and writes it with the samples that it never saw."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnx.parser
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper
from sklearn.datasets import load_digits

Array = npt.NDArray[Any]
Weights = dict[str, Array]

HELD_OUT = 360
EPOCHS = 30
BATCH = 32
LEARNING_RATE = 0.05
MOMENTUM = 0.9
WEIGHT_DECAY = 5e-4

LAYERS = {"conv1": (16, 1, 3, 3), "conv2": (32, 16, 3, 3), "dense": (10, 128)}
NETWORK = """
<ir_version: 8, opset_import: ["" : 17], producer_name: "Tenon's samples/digits/train.py">
digits (float[batch, 1, 8, 8] images) => (float[batch, 10] logits) {
    conv1 = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (images, conv1_weight, conv1_bias)
    relu1 = Relu (conv1)
    pool1 = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (relu1)
    conv2 = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (pool1, conv2_weight, conv2_bias)
    relu2 = Relu (conv2)
    pool2 = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (relu2)
    features = Flatten (pool2)
    logits = Gemm <transB = 1> (features, dense_weight, dense_bias)
}
"""


def windows(x: Array) -> Array:
    """The 3x3 neighbourhood of every pixel: [n, c, h, w] gives [n, c, h, w, 3, 3]."""
    return sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), axis=(2, 3))


def convolve(x: Array, kernels: Array) -> Array:
    return np.moveaxis(np.tensordot(windows(x), kernels, ([1, 4, 5], [1, 2, 3])), 3, 1)


def upsample(x: Array) -> Array:
    return x.repeat(2, axis=2).repeat(2, axis=3)


def forward(weights: Weights, images: Array) -> tuple[Array, list[Array], list[Array]]:
    """The logits, each layer's input, and the pixels that passed each Relu and MaxPool."""
    inputs, passed = [images], []
    for layer in ("conv1", "conv2"):
        x = (
            convolve(inputs[-1], weights[f"{layer}_weight"])
            + weights[f"{layer}_bias"][:, None, None]
        )
        n, c, h, w = x.shape
        pooled = np.maximum(x.reshape(n, c, h // 2, 2, w // 2, 2).max(axis=(3, 5)), 0)
        passed.append(x == upsample(pooled))
        inputs.append(pooled)
    logits = inputs[-1].reshape(len(images), -1) @ weights["dense_weight"].T + weights["dense_bias"]
    return logits, inputs, passed


def gradients(weights: Weights, images: Array, labels: Array) -> Weights:
    """Of the mean cross-entropy."""
    logits, inputs, passed = forward(weights, images)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    error = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(labels)
    result = {
        "dense_weight": error.T @ inputs[2].reshape(len(images), -1),
        "dense_bias": error.sum(axis=0),
    }
    error = (error @ weights["dense_weight"]).reshape(inputs[2].shape)
    for index, layer in ((1, "conv2"), (0, "conv1")):
        error = upsample(error) * passed[index]
        result[f"{layer}_weight"] = np.tensordot(error, windows(inputs[index]), ([0, 2, 3],) * 2)
        result[f"{layer}_bias"] = error.sum(axis=(0, 2, 3))
        error = convolve(error, weights[f"{layer}_weight"].swapaxes(0, 1)[:, :, ::-1, ::-1])
    return result


def train(images: Array, labels: Array, random: np.random.Generator) -> Weights:
    weights = {}
    for layer, shape in LAYERS.items():
        weights[f"{layer}_weight"] = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        weights[f"{layer}_bias"] = np.zeros(shape[0])
    velocity = {name: np.zeros_like(value) for name, value in weights.items()}
    for epoch in range(EPOCHS):
        rate = LEARNING_RATE * (1 - epoch / EPOCHS)
        for batch in np.array_split(random.permutation(len(images)), len(images) // BATCH):
            for name, gradient in gradients(weights, images[batch], labels[batch]).items():
                velocity[name] = MOMENTUM * velocity[name] + gradient + WEIGHT_DECAY * weights[name]
                weights[name] -= rate * velocity[name]
    return {name: value.astype(np.float32) for name, value in weights.items()}


def to_onnx(weights: Weights) -> onnx.ModelProto:
    model = onnx.parser.parse_model(NETWORK)
    for node in model.graph.node:
        node.name = node.output[0]
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dir", type=Path, default=Path(__file__).parent, help="where to write")
    folder = parser.parse_args().dir

    digits = load_digits()
    random = np.random.default_rng(0)
    order = random.permutation(len(digits.target))
    images = (digits.images[order, None] / 16).astype(np.float32)
    labels = digits.target[order].astype(np.int64)

    weights = train(images[HELD_OUT:], labels[HELD_OUT:], random)
    images, labels = images[:HELD_OUT], labels[:HELD_OUT]
    right = np.sum(forward(weights, images)[0].argmax(axis=1) == labels)
    print(f"{right} of {HELD_OUT} held-out digits are right")

    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(to_onnx(weights), folder / "digits.onnx")
    np.save(folder / "images.npy", images)
    np.save(folder / "labels.npy", labels)


if __name__ == "__main__":
    main()
