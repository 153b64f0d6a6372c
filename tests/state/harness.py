"""Runs the decoders of tiny_decoders.py with state, beside ONNX Runtime."""

import os
from pathlib import Path

import numpy as np
import tiny_decoders

import tenon

BUILD = Path(os.environ["TENON_BUILD_DIR"])
PLUGINS = Path(os.environ["TENON_TEST_PLUGIN_DIR"])
PROMPT = [5, 80, 17, 3, 41]


def assert_close(actual, expected, tolerance=2e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


class Chat:
    """An executor and the oracle, which are fed the same tokens."""

    def __init__(self, form, devices="cpu", capacity=32, runtime=None, tolerance=2e-5, **options):
        self.model = tiny_decoders.model(form)
        runtime = runtime or tenon.Runtime(plugin_path=PLUGINS, cache_dir="")
        graph = tenon.load(self.model, runtime=runtime)
        self.program = graph.compile(devices, **tiny_decoders.options(capacity), **options)
        self.names = list(self.program.inputs)
        self.executor = tenon.Executor(self.program)
        self.oracle = tiny_decoders.Oracle(self.model)
        self.tolerance = tolerance

    def run(self, tokens, padding=0, executor=None):
        executor = executor or self.executor
        given = tiny_decoders.inputs(self.names, tokens, executor.state_length, padding)
        (logits,) = executor.run(given)
        return logits.numpy().copy()

    def check(self, tokens):
        logits = self.run(tokens)
        assert_close(logits, self.oracle.feed(tokens), self.tolerance)
        assert self.executor.state_length == self.oracle.length
        return logits

    def decode(self, count):
        for step in range(count):
            self.check([(7 * step + 1) % tiny_decoders.VOCABULARY])

    def check_state(self):
        for name, expected in self.oracle.cache.items():
            assert_close(self.executor.state(name).numpy(), expected, self.tolerance)

    def counters(self):
        return {key: n for key, n in self.program.statistics().items() if key != "memory"}
