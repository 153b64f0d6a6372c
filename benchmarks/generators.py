"""Tenon and its peers as decoders behind one interface, for language.py."""

from __future__ import annotations

import ctypes
import importlib
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import decoders
import numpy as np
import numpy.typing as npt
from runtimes import ONNX_RUNTIME, TENON, Settings

Logits = npt.NDArray[np.float32]
# The most tokens that a cache has to hold.
CAPACITY = 1088


class Generator(Protocol):
    """A language model, with the cache of one sequence."""

    def rewind(self, length: int) -> None:
        """Keeps only the first tokens."""

    def feed(self, tokens: Sequence[int]) -> Logits:
        """Appends tokens. Gives the last one's logits, which the next call may overwrite."""


def _inputs(names: Sequence[str], earlier: int, tokens: Sequence[int]) -> dict[str, Any]:
    inputs = {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, earlier + len(tokens)), np.int64),
        "position_ids": np.arange(earlier, earlier + len(tokens))[np.newaxis],
    }
    return {name: value for name, value in inputs.items() if name in names}


class Tenon:
    """An executor with state."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        """Loads and compiles the model."""
        sys.path.insert(0, str(Path(settings.build, "python")))
        tenon = importlib.import_module("tenon")
        options = dict(settings.options)
        program = tenon.load(folder / "model.onnx").compile(
            options.pop("devices", "cpu"),
            threads=settings.threads,
            state={"past_key_values.*": "present.*"},
            state_axis={"past_key_values.*": 2},
            state_capacity=CAPACITY,
            last_step={"logits": 1},
            **options,
        )
        self._names = list(program.inputs)
        self._executor = tenon.Executor(program)

    def rewind(self, length: int) -> None:
        """See Generator."""
        self._executor.truncate_state(length)

    def feed(self, tokens: Sequence[int]) -> Logits:
        """See Generator."""
        (logits,) = self._executor.run(_inputs(self._names, self._executor.state_length, tokens))
        return np.asarray(logits.numpy()[0, -1])


class OnnxRuntime:
    """A session, whose outputs become its next inputs with no copy."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        """Loads the model. A 4-bit one is made to multiply in f32, as the measure of the others."""
        onnx = importlib.import_module("onnx")
        ort = importlib.import_module("onnxruntime")
        model = onnx.load(folder / "model.onnx", load_external_data=False)
        for attribute in (each for node in model.graph.node for each in node.attribute):
            if attribute.name == "accuracy_level":
                attribute.i = 1
        options = ort.SessionOptions()
        options.intra_op_num_threads = settings.threads
        options.log_severity_level = 3
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(folder)
        )
        self._session = ort.InferenceSession(model.SerializeToString(), options)
        self._names = [port.name for port in self._session.get_inputs()]
        empty = np.zeros((1, decoders.HEADS, 0, decoders.HEAD_SIZE), np.float32)
        self._cache = [empty] * (2 * decoders.LAYERS)

    def rewind(self, length: int) -> None:
        """See Generator."""
        self._cache = [part[:, :, :length].copy() for part in self._cache]

    def feed(self, tokens: Sequence[int]) -> Logits:
        """See Generator."""
        inputs = _inputs(self._names, self._cache[0].shape[2], tokens)
        inputs.update(zip(decoders.cache_names("past_key_values"), self._cache, strict=True))
        logits, *self._cache = self._session.run(
            ["logits", *decoders.cache_names("present")], inputs
        )
        return np.asarray(logits[0, -1])


class GenAi:
    """ONNX Runtime GenAI, whose cache is one buffer for past and present."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        """Loads the model."""
        genai = importlib.import_module("onnxruntime_genai")
        config = genai.Config(str(folder))
        session = {"session_options": {"intra_op_num_threads": settings.threads}}
        config.overlay(json.dumps({"model": {"decoder": session}}))
        self._model = genai.Model(config)
        parameters = genai.GeneratorParams(self._model)
        parameters.set_search_options(max_length=CAPACITY)
        self._generator = genai.Generator(self._model, parameters)

    def rewind(self, length: int) -> None:
        """See Generator."""
        self._generator.rewind_to(length)

    def feed(self, tokens: Sequence[int]) -> Logits:
        """See Generator."""
        self._generator.append_tokens(np.array(tokens, np.int32))
        return np.asarray(self._generator.get_logits()).reshape(-1)


class LlamaCpp:
    """llama.cpp through its C API, with its own defaults: an f16 cache, and repacked weights."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        """Loads the model."""
        self._api = api = importlib.import_module("llama_cpp")
        importlib.import_module("llama_cpp._logger").set_verbose(False)
        api.llama_backend_init()
        path = bytes(folder / "model.gguf")
        model = api.llama_model_load_from_file(path, api.llama_model_default_params())
        parameters = api.llama_context_default_params()
        parameters.n_ctx = CAPACITY
        parameters.n_threads = parameters.n_threads_batch = settings.threads
        self._context = api.llama_init_from_model(model, parameters)

    def rewind(self, length: int) -> None:
        """See Generator."""
        self._api.llama_memory_seq_rm(self._api.llama_get_memory(self._context), 0, length, -1)

    def feed(self, tokens: Sequence[int]) -> Logits:
        """See Generator."""
        ids = (ctypes.c_int32 * len(tokens))(*tokens)
        batch = self._api.llama_batch_get_one(ids, len(tokens))
        if status := self._api.llama_decode(self._context, batch):
            message = f"llama_decode gave {status}"
            raise RuntimeError(message)
        logits = self._api.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(logits, (decoders.VOCABULARY,))


GENAI, LLAMA_CPP = "ONNX Runtime GenAI", "llama.cpp"
GENERATORS: dict[str, Callable[[Path, Settings], Generator]] = {
    TENON: Tenon,
    ONNX_RUNTIME: OnnxRuntime,
    GENAI: GenAi,
    LLAMA_CPP: LlamaCpp,
}
