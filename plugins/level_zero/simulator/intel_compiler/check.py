"""Gives each graph in a folder to Intel's NPU compiler, under Wine, and fails unless all compile.

scripts/with-npu-simulator.sh --intel-compiler runs this on the graphs that the simulator kept.
Nothing is executed. The compiler comes from OpenVINO's wheel for Windows, and stays in the cache.
"""

import argparse
import dataclasses
import hashlib
import os
import queue
import re
import struct
import subprocess
import sys
import tempfile
import threading
import xml.etree.ElementTree as ET
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WHEEL = "openvino==2026.1.0"  # Compiler 7.29, as in release 1.32.1 of Intel's Linux driver.
COMPILER = "npu_driver_compiler.dll"  # What it calls itself, and so what a program asks for.
LIBRARIES = {
    "tbb12.dll": "tbb12.dll",
    "tbbmalloc.dll": "tbbmalloc.dll",
    "openvino_intel_npu_compiler.dll": COMPILER,
}
SOURCE = Path(__file__).with_name("compile.c")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon-dev"
HOME = CACHE / f"npu-compiler-{WHEEL.partition('==')[2]}"
# The PCI id, and the count of tiles.
CHIPS = {"meteor-lake": ("7d1d", "2"), "lunar-lake": ("643e", "6"), "panther-lake": ("b03e", "3")}
# Without its debugger, Wine ends a program that crashes.
WINE = {"WINEPREFIX": str(HOME / "wine"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "winedbg.exe=d"}


def install() -> Path:
    """Fetches the compiler and builds compile.c, unless that was done before."""
    if not (HOME / COMPILER).exists():
        HOME.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME) as folder:
            download = [
                "download",
                "-q",
                "--no-deps",
                "--platform=win_amd64",
                "--only-binary=:all:",
            ]
            subprocess.run(
                [sys.executable, "-m", "pip", *download, "-d", folder, WHEEL], check=True
            )
            with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
                for name, kept in LIBRARIES.items():
                    Path(wheel.extract(f"openvino/libs/{name}", folder)).rename(HOME / kept)
    program = HOME / f"compile-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]}.exe"
    if not program.exists():
        subprocess.run(
            ["wineboot", "--init"], env=os.environ | WINE, capture_output=True, check=True
        )
        subprocess.run(
            ["x86_64-w64-mingw32-gcc", SOURCE, HOME / COMPILER, "-o", program], check=True
        )
    # With no graph to compile it ends at once, unless Wine cannot run it.
    trial = ["wine", str(program), *CHIPS["lunar-lake"]]
    subprocess.run(trial, stdin=subprocess.DEVNULL, env=os.environ | WINE, check=True)
    return program


@dataclasses.dataclass(frozen=True)
class Failure:
    """What became of a graph that did not compile."""

    outcome: str
    printed: str


class Compiler:
    """A process that compiles one graph after another. It is started again after a crash."""

    def __init__(self, program: Path, chip: str) -> None:
        self._command = ["wine", str(program), *CHIPS[chip]]
        self._process: subprocess.Popen[bytes] | None = None

    def compile(self, graph: Path, seconds: float) -> Failure | None:
        """Gives None if the graph compiled."""
        process = self._process = self._process or subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            env=os.environ | WINE,
        )
        assert process.stdin and process.stdout
        timer = threading.Timer(seconds, process.kill)
        timer.start()
        process.stdin.write(bytes(graph) + b"\n")
        printed = ""
        for line in process.stdout:
            if line.startswith(b"tenon-result "):
                timer.cancel()
                return None if line.split()[1] == b"0" else Failure("was refused", printed)
            printed += line.decode(errors="replace")
        hung = timer.finished.is_set()
        timer.cancel()
        self.close()
        return Failure(f"took over {seconds:g} s" if hung else "crashed the compiler", printed)

    def close(self) -> None:
        """Ends the process."""
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None


def outline(graph: Path, most_layers: int = 12) -> str:
    """The graph's layers with their attributes and shapes, a line for each."""
    packed = graph.read_bytes().partition(b"\0")[2]
    (xml_bytes,) = struct.unpack_from("<Q", packed, 8)
    lines = []
    for layer in ET.fromstring(packed[16 : 16 + xml_bytes]).iter("layer"):
        if layer.get("type") in ("Parameter", "Const", "Result"):
            continue
        inputs, outputs = (
            ", ".join(
                f"{port.get('precision')}[{','.join(dim.text or '' for dim in port)}]"
                for port in layer.findall(f"{side}/port")
            )
            for side in ("input", "output")
        )
        attributes = "".join(f" {k}={v}" for data in layer.iter("data") for k, v in data.items())
        lines.append(
            f"  {layer.get('name')}: {layer.get('type')}({inputs}) -> {outputs}{attributes}"
        )
    more = [f"  and {len(lines) - most_layers} more"] if len(lines) > most_layers else []
    return "\n".join(lines[:most_layers] + more)


def check(program: Path, chip: str, graphs: list[Path], jobs: int, seconds: float) -> int:
    """Prints each failure, and gives their number. What compiled once is not compiled again."""
    compiled = HOME / "compiled" / chip
    compiled.mkdir(parents=True, exist_ok=True)
    idle: queue.SimpleQueue[Compiler] = queue.SimpleQueue()
    for _ in range(jobs):
        idle.put(Compiler(program, chip))

    def fails(graph: Path) -> bool:
        mark = compiled / hashlib.sha256(graph.read_bytes()).hexdigest()
        if mark.exists():
            return False
        compiler = idle.get()
        failure = compiler.compile(graph, seconds)
        idle.put(compiler)
        if failure is None:
            mark.touch()
            return False
        said = re.sub(r"\x1b\[[0-9;]*m", "", failure.printed).strip()[:1000]
        print(f"{chip}: {graph.name} {failure.outcome}\n{outline(graph)}\n{said}\n", flush=True)
        return True

    with ThreadPoolExecutor(jobs) as pool:
        failures = sum(pool.map(fails, graphs))
    for _ in range(jobs):
        idle.get().close()
    print(f"Intel's compiler took {len(graphs) - failures} of {len(graphs)} graphs for {chip}")
    return failures


def main() -> int:
    """Runs the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add("--chip", choices=[*CHIPS, "all"], default="lunar-lake")
    add("--jobs", type=int, default=os.cpu_count() or 1)
    add("--seconds", type=float, default=900, help="for each graph; default: %(default)s")
    arguments = parser.parse_args()
    graphs = sorted(arguments.folder.resolve().glob("*.graph"))
    if not graphs:
        sys.exit("error: the command compiled no graph for the NPU")
    program = install()
    chips = CHIPS if arguments.chip == "all" else [arguments.chip]
    failures = sum(check(program, c, graphs, arguments.jobs, arguments.seconds) for c in chips)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
