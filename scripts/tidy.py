"""Runs clang-tidy on the given files, or on all of the project's that the release build compiles.

A file is passed over when it was clean before with the same headers, flags and checks.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
CLEAN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon-dev" / "tidy"
# From 22 on it does not search the system's headers, which saves a third of the time.
TOOL = os.environ.get("CLANG_TIDY", "clang-tidy-22")


def compiler_and_flags(entry: dict[str, str]) -> list[str]:
    """The entry's command without its files. Clang cannot read GCC's precompiled headers."""
    command = re.sub(r" -Winvalid-pch -include .*?cmake_pch\.hxx\"?", "", entry["command"])
    words = shlex.split(command)
    return words[: words.index("-o")]


def fingerprint(entry: dict[str, str]) -> str:
    """A hash of all that decides the result, wherever the checkout lies."""
    command = [*compiler_and_flags(entry), entry["file"]]
    rule = subprocess.run(
        [*command, "-MM"], cwd=entry["directory"], capture_output=True, text=True, check=True
    ).stdout
    digest = hashlib.sha256((TOOL + " ".join(command).replace(str(ROOT), "")).encode())
    for name in [str(ROOT / ".clang-tidy"), *shlex.split(rule.replace("\\\n", " "))[1:]]:
        digest.update(Path(entry["directory"], name).read_bytes())
    return digest.hexdigest()


def check(entry: dict[str, str]) -> bool:
    mark = CLEAN / fingerprint(entry)
    if mark.exists():
        return True
    # GCC 12's own headers call what they deprecate. The builds still warn of our code.
    quiet = ["-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]
    flags = [*compiler_and_flags(entry)[1:], *quiet]
    result = subprocess.run(
        [TOOL, "--quiet", entry["file"], "--", *flags],
        cwd=entry["directory"],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    entries = {
        Path(entry["file"]): entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if Path(entry["file"]).is_relative_to(ROOT)
        and not Path(entry["file"]).is_relative_to(BUILD)
    }
    wanted = [path.resolve() for path in arguments.files] or list(entries)
    if unknown := [str(path) for path in wanted if path not in entries]:
        parser.error(f"the release build does not compile {', '.join(unknown)}")
    CLEAN.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(check, (entries[path] for path in wanted)))
    print(f"clang-tidy: {results.count(True)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
