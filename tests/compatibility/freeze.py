"""For a release: rewrites c_api/records, and adds its headers and stored files to c_api/frozen."""

import argparse
import shutil
import sys

import gate
import surfaces


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--unreleased",
        action="store_true",
        help="this version was frozen but never released: replace it, and skip the gate",
    )
    unreleased = parser.parse_args().unreleased
    current = {name: surface() for name, surface in surfaces.SURFACES.items()}
    folder = gate.FROZEN / "{}.{}".format(*surfaces.versions()[0])
    if not unreleased:
        found = [f"{folder} is frozen already"] if folder.exists() else []
        for name, surface in current.items():
            if (gate.RECORDS / f"{name}.txt").exists():  # This release may be its first.
                found += gate.breaches(gate.read_record(name), surface)
        if found:
            print(*found, sep="\n", file=sys.stderr)
            return 1
    for name, surface in current.items():
        gate.write_record(name, surface)
    (folder / "include/tenon").mkdir(parents=True, exist_ok=True)
    for header in (surfaces.INCLUDE / "tenon").glob("*.h"):
        shutil.copy(header, folder / "include/tenon")
    shutil.rmtree(folder / "stored", ignore_errors=True)
    (folder / "stored").mkdir()
    surfaces.make_files(folder / "stored")
    return 0


if __name__ == "__main__":
    sys.exit(main())
