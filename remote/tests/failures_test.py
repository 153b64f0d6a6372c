"""Links that are cut and boards that crash or hang, as an application meets them."""

import json
import os
import random
import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import numpy as np
import pytest
from boards import SERVE, TAPPED, assert_nothing_is_left, processes, save_product
from harness import BUILD, DIGITS, IMAGES, RELU_ONLY, TENON

sys.path.insert(0, str(BUILD / "python"))
import tenon

CUT = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("cut.py"))])
FRAIL = f"{CUT} up | {SERVE} | {CUT} down"
RELU = "(f32[2] x) => (y) { y = Relu(x) }"


@pytest.mark.parametrize("cuts", [12, 100], ids=["few", "hundred"])
def test_cuts_at_random_moments_give_no_wrong_result_hang_or_stray(cuts):
    weight = save_product("a.onnx", 1536)
    inputs = np.random.default_rng(1).standard_normal((3, 16, 1536), np.float32)

    def work(board):
        """Does each step again if it fails, and counts the failures."""
        made, failures = {}, []
        steps = [
            lambda: made.update(runtime=tenon.Runtime(remote=board, cache_dir="")),
            lambda: made.update(program=tenon.load("a.onnx", runtime=made["runtime"]).compile()),
            *(lambda x=x: check(made["program"].run(x)[0], x) for x in inputs),
        ]
        for step in steps:
            try:
                step()
            except tenon.DeviceLostError as error:
                failures.append(str(error))
                step()
        return failures

    def check(y, x):
        np.testing.assert_allclose(y, np.maximum(x @ weight, 0), atol=1e-3)

    assert work(TAPPED) == []
    assert_nothing_is_left()
    sizes = {"up": Path("sent").stat().st_size, "down": Path("received").stat().st_size}
    choose = random.Random(0)
    lost = 0
    for _ in range(cuts):
        way = choose.choice(list(sizes))
        # Short messages take few of the bytes, and most of the kinds of moment.
        most = choose.choice([sizes[way], sizes[way], 3000])
        Path(way).write_text(str(choose.randrange(most)))
        failures = work(FRAIL)
        assert len(failures) <= 1
        assert all("link" in failure for failure in failures), failures
        lost += len(failures)
        assert_nothing_is_left()
    assert lost > 0.7 * cuts


def relu_on_the_board(**options):
    runtime = tenon.Runtime(remote=SERVE, **options)
    runtime.load_plugin(RELU_ONLY[1])
    return tenon.Graph.parse(RELU, runtime=runtime)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("crash", "on the board, the worker process crashed"), ("hang", "hung for 2 seconds")],
)
def test_a_crash_or_a_hang_gives_its_cause_and_the_next_call_reconnects(fault, cause):
    graph = relu_on_the_board(isolate_timeout_ms=2000)
    sound = graph.compile("relu_only")
    with pytest.raises(tenon.DeviceLostError, match=cause):
        graph.compile("relu_only", **{"relu_only.fault": fault}).run(np.float32([1, 2]))
    assert sound.run(np.float32([-1, 2]))[0].tolist() == [0, 2]
    del graph, sound
    assert_nothing_is_left()


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_a_board_that_stops_or_dies_during_a_run(number):
    graph = relu_on_the_board(isolate_timeout_ms=3000)
    stuck = graph.compile("relu_only", **{"relu_only.fault": "hang"})
    server = min(pid for pid, line in processes().items() if line.startswith(f"{TENON} serve"))
    threading.Timer(0.3, os.kill, (server, number)).start()
    with pytest.raises(tenon.DeviceLostError, match=r"hung|silent|cut"):
        stuck.run(np.float32([1, 2]))
    assert graph.compile("relu_only").run(np.float32([-1, 2]))[0].tolist() == [0, 2]
    del graph, stuck
    assert_nothing_is_left()


def test_a_plugin_that_hangs_ends_with_the_workstations_process():
    flags = ["--device", "relu_only,cpu", "--input", IMAGES, "--option=relu_only.fault=hang"]
    command = [TENON, "run", DIGITS, *RELU_ONLY, *flags, "--remote", f"setsid {SERVE}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "hanging\n"
        process.kill()
    assert_nothing_is_left()


def test_a_slow_link_is_not_a_hung_board_and_a_compile_can_be_cancelled_on_it():
    weight = save_product("a.onnx", 8192)
    slowly = "import os,sys,time\nwhile b:=os.read(0,65536): os.write(1,b); time.sleep(0.03)"
    board = f"{shlex.join([sys.executable, '-c', slowly])} | {SERVE}"
    runtime = tenon.Runtime(remote=board, isolate_timeout_ms=2000)
    graph = tenon.load("a.onnx", runtime=runtime)
    with pytest.raises(tenon.CancelledError):
        graph.compile(compile_timeout_ms=300)
    start = time.monotonic()
    (y,) = graph.compile().run(x := np.ones((1, 8192), np.float32))
    assert time.monotonic() - start > 2, "the link was not slow enough to show anything"
    np.testing.assert_allclose(y, np.maximum(x @ weight, 0), atol=1e-2)


def test_nor_is_one_on_which_a_single_tensor_takes_longer_than_the_timeout():
    slowly = "import os,time\nwhile b:=os.read(0,16384): os.write(1,b); time.sleep(len(b)/2e5)"
    slow = shlex.join([sys.executable, "-c", slowly])
    runtime = tenon.Runtime(remote=f"{slow} | {SERVE} | {slow}", isolate_timeout_ms=3000)
    graph = tenon.Graph.parse(RELU.replace("[2]", "[n]"), runtime=runtime)
    x = np.linspace(-1, 1, 200_000, dtype=np.float32)
    np.testing.assert_array_equal(graph.compile().run(x)[0], np.maximum(x, 0))


def test_threads_run_at_once_and_state_stays_on_the_board():
    text = "(f32[5000] x, f32[5000] sum) => (y, next) { next = sum + x  y = next * 2 }"
    graph = tenon.Graph.parse(text, runtime=tenon.Runtime(remote=SERVE))
    program = graph.compile(state={"sum": "next"})

    def count(step):
        executor = tenon.Executor(program)
        for _ in range(50):
            (y,) = executor.run(np.full(5000, step, np.float32))
        return set(y.tolist()), set(executor.state("sum").tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [({100 * i}, {50 * i}) for i in range(4)]


def test_conformance_goes_on_after_a_cut():
    # The first connection only lists the devices, and the second is cut.
    board = f"if [ -e listed ]; then {FRAIL}; else touch listed; {SERVE}; fi"
    Path("up").write_text("20000")
    flags = ["--filter=op/Relu/f32", "--json=report.json", "--remote", board]
    harness.tenon("conform", BUILD / "test-plugins/faults/host.so", *flags, status=1)
    cases = json.loads(Path("report.json").read_text())["cases"]
    (cut,) = (case for case in cases if case["outcome"] == "crashed")
    assert "link was cut" in cut["message"]
    assert cases[-1]["outcome"] == "passed"
    assert_nothing_is_left()
