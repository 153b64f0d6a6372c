#!/usr/bin/env bash
# Builds a manylinux wheel into dist/, for python3 or for the Python that is named. With Python 3.12 or
# later, the wheel serves every version from 3.12 on.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_packages build devices wheel
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
"${1:-python3}" -m venv "$work/venv"
export PATH=$work/venv/bin:$PATH
pip install -q --disable-pip-version-check auditwheel patchelf

say "Building the wheel"
pip wheel --disable-pip-version-check --no-deps --wheel-dir "$work" .
# It adds the libraries that manylinux does not promise, and names the oldest glibc that will do.
auditwheel repair --wheel-dir "$work/repaired" "$work"/*.whl
auditwheel show "$work"/repaired/*.whl
mkdir -p dist
mv -v "$work"/repaired/*.whl dist/
