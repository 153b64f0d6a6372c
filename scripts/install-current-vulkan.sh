#!/usr/bin/env bash
# Installs a current lavapipe and glslang from conda-forge into the user's cache, for the tests.
# Debian 12's predate cooperative matrices. With --where, only prints the folder.
set -euo pipefail

version=26.2
prefix=${XDG_CACHE_HOME:-${HOME:-}/.cache}/tenon-dev/lavapipe-$version

if [[ ${1:-} == --where ]]; then
  echo "$prefix"
elif [[ -e $prefix/bin/glslang ]]; then
  exit 0
elif [[ $(uname -m) == x86_64 ]] && command -v micromamba >/dev/null; then
  echo "Installing lavapipe $version and glslang into $prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "mesa-lavapipe=$version" glslang=16
else
  echo "A current lavapipe needs micromamba and x86-64; the tests that use it cannot run." >&2
  [[ ${CI:-} != true ]]
fi
