"""Measures the suite's power: the share of a sound plugin's mutants that the quick tier catches.

A mutant that survives counts against the suite, unless harmless.txt says why it changes no result.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from pathlib import Path

from mutants import Mutant, mutants_of

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TEMPLATE = ROOT / "plugin-sdk/templates/c"
# A later folder's file replaces an earlier one's.
FOLDERS = [TEMPLATE / "shared", TEMPLATE / "device", HERE / "subject"]
FLAGS = ["-O2", "-fPIC", "-w", f"-I{ROOT}/c_api/include"]
GOAL = 0.98


class Fate(Enum):
    CAUGHT = "caught"
    SURVIVED = "survived"
    HARMLESS = "change no result"
    SAME_CODE = "compile to the same code"
    INVALID = "do not compile"


def compile_file(source: Path) -> bool:
    command = ["gcc", *FLAGS, "-c", source.name]
    return subprocess.run(command, cwd=source.parent, capture_output=True).returncode == 0


def link(folder: Path) -> Path:
    plugin = folder / "libtenon_subject.so"
    exports = f"-Wl,--version-script={ROOT}/plugin-sdk/cmake/plugin.map"
    objects = sorted(folder.glob("*.o"))
    subprocess.run(["gcc", "-shared", exports, *objects, "-lm", "-o", plugin], check=True)
    return plugin


class Subject:
    """The sound plugin, built in a folder of its own."""

    def __init__(self, folder: Path, tenon: Path) -> None:
        self.folder = folder
        self.tenon = tenon
        for source in FOLDERS:
            shutil.copytree(source, folder, dirs_exist_ok=True)
        if not all(compile_file(source) for source in folder.glob("*.c")):
            sys.exit("the sound plugin does not compile")
        self.ops = set(re.findall(r'ROW\("(\w+)"', (folder / "ops.h").read_text()))
        if not self.passes(link(folder), []):
            sys.exit("the sound plugin fails the quick tier")

    def mutants(self) -> list[Mutant]:
        files = [*sorted(self.folder.glob("*.c")), self.folder / "node.h"]
        return [mutant for file in files for mutant in mutants_of(file.name, file.read_text())]

    def passes(self, plugin: Path, flags: list[str]) -> bool:
        command = [str(self.tenon), "conform", str(plugin), *flags]
        command += ["--fail-fast", "--no-reproducers", "--timeout", "20"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode not in (0, 1):
            sys.exit(f"tenon conform did not run: {done.stderr}")
        return done.returncode == 0

    def fate_of(self, mutant: Mutant) -> Fate:
        with tempfile.TemporaryDirectory() as name:
            folder = shutil.copytree(self.folder, Path(name) / "mutant")
            (folder / mutant.file).write_text(mutant.source)
            include = f'#include "{mutant.file}"'
            stale = [
                source
                for source in folder.glob("*.c")
                if source.name == mutant.file or include in source.read_text()
            ]
            if not all(compile_file(source) for source in stale):
                return Fate.INVALID
            objects = [source.with_suffix(".o").name for source in stale]
            if all((folder / o).read_bytes() == (self.folder / o).read_bytes() for o in objects):
                return Fate.SAME_CODE
            plugin = link(folder)
            # A case is the same with and without a filter, so trying the likely ones first only
            # saves time.
            ops = sorted(self.ops.intersection(re.findall(r"\w+", mutant.section)))
            likely = [f"--filter=op/{op}" for op in ops]
            survived = (not likely or self.passes(plugin, likely)) and self.passes(plugin, [])
            return Fate.SURVIVED if survived else Fate.CAUGHT


def read_harmless() -> set[str]:
    lines = (HERE / "harmless.txt").read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, default=ROOT / "build/release/bin/tenon")
    parser.add_argument("--count", type=int, help="draw only so many mutants")
    parser.add_argument("--seed", default="0", help="draws other mutants")
    parser.add_argument("--match", default="", help="only those whose names hold this pattern")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    harmless = read_harmless()
    fates: Counter[Fate] = Counter()
    kinds: Counter[tuple[str, Fate]] = Counter()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        subject = Subject(Path(folder), options.tenon)
        mutants = subject.mutants()
        if gone := harmless - {mutant.name for mutant in mutants}:
            sys.exit("harmless.txt lists mutants that do not exist:\n" + "\n".join(sorted(gone)))
        # In this order, an edit to one line leaves the rest of the draw as it was.
        mutants.sort(key=lambda m: hashlib.sha256((options.seed + m.name).encode()).digest())
        drawn = [m for m in mutants[: options.count] if re.search(options.match, m.name)]
        results = pool.map(
            lambda mutant: Fate.HARMLESS if mutant.name in harmless else subject.fate_of(mutant),
            drawn,
        )
        for mutant, fate in zip(drawn, results, strict=True):
            fates[fate] += 1
            kinds[mutant.kind, fate] += 1
            if fate is Fate.SURVIVED:
                print(f"survived: {mutant.name}", flush=True)

    print(f"{len(drawn)} of {len(mutants)} mutants:", end=" ")
    print(", ".join(f"{fates[fate]} {fate.value}" for fate in Fate))
    for kind in sorted({kind for kind, _ in kinds}):
        caught, survived = kinds[kind, Fate.CAUGHT], kinds[kind, Fate.SURVIVED]
        print(f"  {kind}: {caught} of {caught + survived}")
    harmful = fates[Fate.CAUGHT] + fates[Fate.SURVIVED]
    if harmful == 0:
        sys.exit("no mutant that was drawn changes a result")
    share = fates[Fate.CAUGHT] / harmful
    print(f"The quick tier caught {share:.1%} of the {harmful} that may change a result.")
    return 0 if share >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
