"""The model set on one list of devices, against ONNX Runtime.

TENON_TEST_DEVICES names the devices, TENON_TEST_PLUGIN a plugin to load first, and
TENON_TEST_TOLERANCE the error allowed as a share of an output's largest value.
"""

import functools
import hashlib
import os

import model_set
import numpy as np
import oracle
from small_models import run_program

import tenon

DEVICES = os.environ.get("TENON_TEST_DEVICES", "cpu")
PLUGINS = [path for path in [os.environ.get("TENON_TEST_PLUGIN")] if path]
TOLERANCE = float(os.environ.get("TENON_TEST_TOLERANCE", "2e-4"))
NEW_TOKENS = int(os.environ.get("TENON_TEST_TOKENS", "64"))
PAST, PRESENT = model_set.cache_names("past"), model_set.cache_names("present")


def path_of(name):
    try:
        return model_set.MODELS[name].ensure()
    except ImportError as error:
        return oracle.missing(f"{error.name}, of benchmarks/requirements-export.txt")


def remembered(name, inputs, compute):
    """The arrays that `compute` gives, kept on disk for this file, these inputs and this oracle."""
    about = path_of(name).stat()
    key = hashlib.sha256(f"{about.st_size} {about.st_mtime_ns} {oracle.VERSION}".encode())
    for input_name, value in inputs.items():
        key.update(f"{input_name} {np.shape(value)}".encode() + np.asarray(value).tobytes())
    path = model_set.cache_dir().parent / "expected" / f"{name}-{key.hexdigest()[:16]}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.npz")
        np.savez(partial, *compute())
        partial.replace(path)
    with np.load(path) as stored:
        return list(stored.values())


@functools.lru_cache(maxsize=1)
def program_of(name):
    for plugin in PLUGINS:
        tenon.load_plugin(plugin)
    try:
        tenon.Runtime.current().ops(DEVICES.split(",")[0])
    except tenon.Error as error:
        oracle.missing(str(error))
    return tenon.load(path_of(name)).compile(DEVICES)


def assert_right(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert np.abs(got - want).max() <= TOLERANCE * np.abs(want).max()


def check(name, shapes):
    """One program, and one executor, at each shape in turn."""
    executor = tenon.Executor(program_of(name))
    for shape in shapes:
        inputs = model_set.MODELS[name].inputs(shape)
        expected = remembered(name, inputs, functools.partial(oracle.run, path_of(name), inputs))
        for got, want in zip(run_program(executor, inputs), expected, strict=True):
            assert_right(got, want)


def test_squeezenet():
    check("squeezenet", [(1,)])


def test_shufflenet():
    check("shufflenet", [(1,)])


def test_minilm_at_several_shapes():
    check("minilm", [(1, 16), (3, 7), (1, 128), (2, 1), (1, 16)])


def test_minilm_large_batch():
    check("minilm", [(8, 128)])


def test_resnet50():
    check("resnet50", [(1,)])


def test_resnet50_large_batch():
    check("resnet50", [(8,)])


def test_resnet50_batch_of_zero():
    (logits,) = program_of("resnet50").run(model_set.MODELS["resnet50"].inputs((0,)))
    assert (logits.numpy().dtype, logits.shape) == (np.float32, (0, 1000))


def test_vit():
    check("vit", [(1,)])


def test_distilgpt2_prompt():
    check("distilgpt2", [(1, 32)])


def generate(prompt, step):
    """Greedy decoding. `step` gives the logits for inputs, and keeps the cache itself."""
    inputs, rows = prompt, []
    for _ in range(NEW_TOKENS):
        rows.append(step(inputs)[0, -1])
        length = inputs["attention_mask"].shape[1] + 1
        inputs = {
            "input_ids": rows[-1].argmax().reshape(1, 1),
            "attention_mask": np.ones((1, length), np.int64),
        }
    return np.stack(rows)


def generate_with_oracle(prompt):
    session, cache = oracle.session(path_of("distilgpt2")), {}

    def step(inputs):
        logits, *present = session.run(None, {**cache, **inputs})
        cache.update(zip(PAST, present, strict=True))
        return logits

    return [generate(prompt, step)]


def test_distilgpt2_generates_with_its_cache_bound_back():
    prompt = model_set.MODELS["distilgpt2"].inputs()
    (want,) = remembered(
        "distilgpt2", {**prompt, "tokens": NEW_TOKENS}, lambda: generate_with_oracle(prompt)
    )
    program = program_of("distilgpt2")
    executor = tenon.Executor(program)
    for name in PRESENT:
        executor.keep_on_device(name)
    moved_beside_logits = []

    def step(inputs):
        before = program.statistics()["copied_bytes"]
        executor.run(inputs)
        for past, present in zip(PAST, PRESENT, strict=True):
            executor.bind_input(past, executor.output(present))
        logits = executor.output("logits").numpy()
        moved_beside_logits.append(program.statistics()["copied_bytes"] - before - logits.nbytes)
        return logits

    got = generate(prompt, step)
    assert got.argmax(axis=1).tolist() == want.argmax(axis=1).tolist()
    assert_right(got, want)
    # Between several devices activations move too, and hide what the cache does.
    if "," not in DEVICES:
        assert max(moved_beside_logits[1:]) < executor.output(PRESENT[0]).numpy().nbytes // 2
