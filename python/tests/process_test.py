"""What needs an interpreter of its own: signals, forks, other libraries, and other packages."""

import os
import shutil
import sys

import pytest
from harness import PLUGINS, import_in_order, need, output, python

# `interrupt` sends SIGINT from another thread, which can run only once the main one is in Tenon.
PRELUDE = """
import os, signal, sys, threading, time, tenon
spin = tenon.function(lambda: tenon.while_loop(lambda i: i >= 0, lambda i: i + 1, 0))
program = spin.trace().compile(run_timeout_ms=300_000)
def interrupt(delay=0.1):
    threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
def is_interrupted(action):
    interrupt()
    try:
        action()
    except KeyboardInterrupt:
        return True
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def test_ctrl_c_ends_every_kind_of_run():
    code = """
executor = tenon.Executor(program)
def start_and_wait():
    executor.start()
    executor.wait()
for action in (program.run, executor.run, start_and_wait, spin):
    print(is_interrupted(action))
    signal.signal(signal.SIGINT, signal.default_int_handler)
print((tenon.asarray(1) + 1).item(), signal.set_wakeup_fd(-1), flush=True)
if os.fork() == 0:
    print(is_interrupted(spin.trace().compile().run), flush=True)
    os._exit(0)
os.wait()
"""
    assert python(PRELUDE + code).split() == ["True"] * 4 + ["2", "-1", "True"]


def test_a_handler_that_raises_nothing_lets_the_run_go_on_and_an_event_loop_hears_of_it():
    code = """
import asyncio
def handler(*_):
    calls.append(1)
    if len(calls) == 2:
        raise TimeoutError
    interrupt()
calls = []
async def main():
    heard = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, heard.set)
    signal.signal(signal.SIGINT, handler)
    interrupt()
    try:
        program.run()
    except TimeoutError:
        print(len(calls), await heard.wait())
asyncio.run(main())
"""
    assert python(PRELUDE + code).split() == ["2", "True"]


def test_the_interpreter_ends_cleanly_while_daemon_threads_are_in_tenon():
    code = """
brief = tenon.Graph.parse("(f32[1] x) => (y) { y = Relu(x) }").compile()
def repeat(action):
    while True:
        action()
for action in (program.run, spin.__wrapped__, brief.report, lambda: brief.run([1])[0].numpy()):
    threading.Thread(target=repeat, args=[action], daemon=True).start()
time.sleep(0.2)
print(1)
"""
    assert python(PRELUDE + code) == "1\n"


@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
def test_other_runtimes_may_be_imported(first):
    others = ("onnx", "onnxruntime", "openvino")
    need(*others)
    import_in_order(*(("tenon", *others) if first else (*others, "tenon")))


def test_plugins_of_other_packages_are_found_by_their_entry_points(tmp_path):
    package, metadata = tmp_path / "acme_plugin", tmp_path / "acme_plugin-1.dist-info"
    package.mkdir()
    metadata.mkdir()
    (package / "__init__.py").write_text("raise SystemExit('it must not be imported')")
    for name in ("acme.json", "libtenon_acme.so"):
        shutil.copy(PLUGINS / name, package)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[tenon.plugins]\nacme = acme_plugin\nbad = no.such\n"
    )
    environment = {**os.environ, "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{tmp_path}"}
    code = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            import tenon
        print("libtenon_acme" in open("/proc/self/maps").read(), "bad" in str(caught[0].message))
        with tenon.Device("acme"):
            print(tenon.ops.acme.Scale(2.0, by=4).item())
    """
    assert python(code, env=environment).split() == ["False", "True", "8.0"]
    command = (sys.executable, "-m", "tenon", "ops", "--device", "acme")
    assert "acme.Scale" in output(*command, env=environment)
