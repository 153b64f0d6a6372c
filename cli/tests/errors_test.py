"""Each wrong call or failed job gives its cause and an exit status, and never a signal."""

import os
import pty
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, DIGITS, IMAGES, RELU_ONLY, TENON, error, save, tenon

RUN = ["run", DIGITS, "--input", IMAGES]
ON_RELU_ONLY = [*RUN, *RELU_ONLY, "--device", "relu_only,cpu"]

WRONG_CALLS = [
    ([], "no command was given"),
    (["device"], "did you mean devices?"),
    ([DIGITS], "a command comes before the model"),
    (["run"], "MODEL is required"),
    (["run", DIGITS, "--devices", "cpu"], "has no flag --devices; did you mean --device?"),
    (["run", DIGITS, IMAGES], f"--input {IMAGES}"),
    ([*RUN, "--device"], "--device"),
    ([*RUN, "--device", ""], "--device was given an empty value"),
    ([*RUN, "--device", "tpu"], '"tpu"'),
    ([*RUN, "--device", "cpu:7"], "cpu:7"),
    ([*RUN, "--threads", "many"], '--threads takes a whole number of at least 0, not "many"'),
    ([*RUN, "--threads=-1"], "--threads takes a whole number"),
    ([*RUN, "--threads", "9" * 30], "--threads takes a whole number"),
    ([*RUN, "--precision", "half"], "exact or fast"),
    ([*RUN, "--option", "fuse"], "KEY=VALUE"),
    ([*RUN, "--option", "fusion=false"], "fusion"),
    ([*RUN, "--shape", "images=1xtwo"], '"two" is not a dimension'),
    ([*RUN, "--shape", "image=1x1x8x8"], 'no input "image"; did you mean images?'),
    ([*RUN, "--shape", "images=2x1x8x8"], "comes from --shape"),
    ([*RUN, "--input", IMAGES], "one file too many"),
    ([*RUN, "--output-dir", IMAGES], "Not a directory"),
    ([*RUN, "--plugin", "absent.so"], "absent.so"),
    ([*RUN, "--plugin", "vulkan"], "--device vulkan"),
    ([*RUN, "--plugin", IMAGES], "images.npy"),
    ([*RUN, "--plugin", BUILD / "lib/libtenon.so"], "tn_plugin_entry"),
    (["run", DIGITS], "1 input is missing\n  images  f32[batch,1,8,8]"),
    (["run", DIGITS, "--input", f"x={IMAGES}"], 'no input "x"'),
    (["run", DIGITS, *["--input", f"images={IMAGES}"] * 2], "given twice"),
    (["run", DIGITS, "--input", "images=absent.npy"], "absent.npy: No such file"),
    (["run", DIGITS, "--input", "images=."], "Is a directory"),
    (["run", "absent.onnx"], "absent.onnx"),
    (["inspect", IMAGES], "ONNX"),
    (["inspect", DIGITS, "--shape", "1x1x16x16"], "Gemm"),
    (["inspect", DIGITS, "--html", "absent/page.html"], "cannot write absent/page.html"),
    (["bench", DIGITS, "--runs", "0"], "at least 1"),
    (["ops", "softmax"], "did you mean Softmax?"),
    (["ops", "--device", "tpu"], '"tpu"'),
]


@pytest.mark.parametrize(("arguments", "cause"), WRONG_CALLS, ids=range(len(WRONG_CALLS)))
def test_a_wrong_call_is_explained(arguments, cause):
    assert cause in error(*arguments)


@pytest.mark.parametrize("command", ["inspect", "run", "bench"])
@pytest.mark.parametrize("length", [0, 1, 100, 20_000])
def test_a_truncated_model_is_refused(command, length):
    Path("cut.onnx").write_bytes(DIGITS.read_bytes()[:length])
    assert "cut.onnx" in error(command, "cut.onnx")


def test_an_unknown_op_is_named():
    model = save("(float[2] x) => (float[2] y) { y = Frobnicate(x) }")
    assert "Frobnicate" in error("inspect", model, status=1)


@pytest.mark.parametrize(
    ("dtype", "shape", "advice"),
    [
        ("f8", (1, 3, 4, 5), 'array.astype("float32")'),
        ("f4", (3, 4, 5), "array[None]"),
        ("f4", (1, 4, 5, 3), "array.transpose(0, 3, 1, 2)"),
        ("f4", (2, 3, 4, 5), "--shape x=2x3x4x5"),
    ],
)
def test_a_wrong_array_comes_with_the_remedy(dtype, shape, advice):
    np.save("x.npy", np.zeros(shape, dtype))
    model = save("(float[1,3,4,5] x) => (float[1,3,4,5] y) { y = Neg(x) }")
    message = error("run", model, "--input", "x.npy")
    assert 'but input "x" is f32[1,3,4,5]' in message
    assert advice in message


def test_nodes_that_no_listed_device_runs_are_listed():
    message = error(*RUN, *RELU_ONLY, "--device", "relu_only", status=1)
    assert all(name in message for name in ("conv1", "pool2", "rows of 4 are <too narrow>"))
    assert message.count("Add a device") == 1
    assert message.endswith("--device relu_only,cpu\n")


def test_a_device_error_fails_the_job():
    assert "the cable was pulled" in error(*ON_RELU_ONLY, "--option=relu_only.fault=lose", status=1)


def test_a_crash_names_the_library():
    message = error(*ON_RELU_ONLY, "--option=relu_only.fault=crash", status=1)
    assert "crashed" in message
    assert "libtenon_relu_only.so" in message


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_a_run_that_hangs(number):
    with subprocess.Popen(
        [TENON, *ON_RELU_ONLY, "--option=relu_only.fault=hang", "--output-dir", "out"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == b"hanging\n"
        process.send_signal(number)
        assert process.wait(timeout=60) == 1
    assert os.listdir("out") == []


def test_a_reader_that_has_left_is_no_error_but_a_full_disk_is():
    reader, writer = os.pipe()
    os.close(reader)
    assert tenon(*RUN, "--output-dir", ".", stdout=writer).stderr == ""
    assert os.listdir() == ["output_0.npy"]
    with open("/dev/full", "w") as full:
        assert "No space left" in error(*RUN, status=1, stdout=full)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_is_only_for_a_terminal(no_color, coloured):
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    screen, terminal = pty.openpty()
    subprocess.run([TENON, "oops"], stderr=terminal, env=environment)
    assert (b"\x1b[" in os.read(screen, 1000)) == coloured
    assert "\x1b" not in error("oops\x1b[2J", env=environment)
