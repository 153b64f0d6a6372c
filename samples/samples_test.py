"""The samples, as their comments say to run them, against ONNX Runtime."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import tiny_decoders

BUILD = Path(os.environ["TENON_BUILD_DIR"])
DIGITS = Path(__file__).parent / "digits"
MODEL = DIGITS / "digits.onnx"
PLUGINS = ["reference", "cpu"]


def sample(name, *arguments):
    return subprocess.run(
        [BUILD / "bin" / name, *arguments], capture_output=True, text=True, timeout=300
    )


def library(plugin):
    return BUILD / "lib/tenon/plugins" / f"libtenon_{plugin}.so"


def oracle(images, model=MODEL):
    return onnxruntime.InferenceSession(model).run(None, {"images": images})[0]


def accuracy(folder):
    logits = oracle(np.load(folder / "images.npy"), folder / "digits.onnx")
    return np.mean(logits.argmax(axis=1) == np.load(folder / "labels.npy"))


@pytest.mark.parametrize("plugin", PLUGINS)
def test_the_c_sample_reads_its_digit(plugin):
    result = sample("classify_c", library(plugin), MODEL)
    assert result.returncode == 0, result.stderr
    *picture, verdict = result.stdout.splitlines()
    pixels = np.array([[c == "#" for c in row] for row in picture], np.float32)
    logit = float(re.fullmatch(r"This is a 7 \(logit (.*)\)\.", verdict)[1])
    assert logit == pytest.approx(oracle(pixels[None, None])[0, 7], abs=1e-3)


@pytest.mark.parametrize("plugin", PLUGINS)
def test_the_cpp_sample_reads_its_numbers(plugin):
    result = sample("classify_cpp", library(plugin), MODEL)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"This is (\d+)", result.stdout) == ["42", "016"]


@pytest.mark.skipif(
    not (BUILD / "bin/own_pool").exists() and os.environ.get("CI") != "true", reason="no oneTBB"
)
def test_the_onetbb_sample_runs_the_kernels_on_its_arena():
    result = sample("own_pool", MODEL)
    assert result.returncode == 0, result.stderr
    loops, logits = re.fullmatch(r"oneTBB ran (\d+) loops.*:(.*)\n", result.stdout).groups()
    assert int(loops) > 0
    stroke = np.zeros((1, 1, 8, 8), np.float32)
    stroke[..., 4] = 1
    np.testing.assert_allclose(np.array(logits.split(), float), oracle(stroke)[0], atol=1e-3)


@pytest.mark.parametrize("name", ["classify_c", "classify_cpp"])
def test_a_sample_reports_a_failure(name):
    for arguments in (["missing.so", MODEL], [library("reference"), "missing.onnx"]):
        result = sample(name, *arguments)
        assert result.returncode == 1
        assert re.fullmatch(r"error: .*missing\..*\n", result.stderr)


def test_the_demo_scores_each_device_and_goes_on_after_a_failure():
    result = sample("digits_demo", DIGITS, "reference", "absent", "cpu")
    assert result.returncode == 1
    assert "error: absent:" in result.stderr
    scores = re.findall(r"^(\w+) +(\S+%) +(\S+%)", result.stdout, re.MULTILINE)
    assert scores == [(plugin, f"{accuracy(DIGITS):.1%}", "100.0%") for plugin in PLUGINS]
    assert sample("digits_demo", DIGITS, "cpu").returncode == 0


@pytest.mark.skipif(bool(os.environ.get("TENON_SANITIZE")), reason="it runs no code of Tenon")
def test_the_script_trains_a_model_as_good_as_the_bundled_one(tmp_path):
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, DIGITS / "train.py", "--dir", tmp_path]
    subprocess.run(command, check=True, env=environment)
    for name in ("images.npy", "labels.npy"):
        assert np.array_equal(np.load(tmp_path / name), np.load(DIGITS / name))
    assert accuracy(tmp_path) > 0.97
    assert accuracy(DIGITS) > 0.97
    assert MODEL.stat().st_size < 200_000


@pytest.mark.parametrize("form", ["genai", "pytorch"])
def test_the_generating_sample_gives_the_likeliest_tokens(form, tmp_path):
    model = tiny_decoders.model(form)
    onnx.save(model, tmp_path / "model.onnx")
    result = sample("generate_cpp", tmp_path / "model.onnx", "cpu", "8", "5", "80", "17")
    assert result.returncode == 0, result.stderr
    expected = tiny_decoders.Oracle(model).generate([5, 80, 17], 8)
    assert list(map(int, result.stdout.split())) == expected
