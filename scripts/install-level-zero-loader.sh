#!/usr/bin/env bash
# Installs a current Level Zero loader from conda-forge into the user's cache, for the NPU tests.
# Debian 12's is too old for OpenVINO's NPU plugin. With --where, only prints its library folder.
set -euo pipefail

version=1.33
prefix=${XDG_CACHE_HOME:-${HOME:-}/.cache}/tenon-dev/level-zero-$version

if [[ ${1:-} == --where ]]; then
  echo "$prefix/lib"
elif [[ -e $prefix/lib/libze_loader.so.1 ]]; then
  exit 0
elif [[ $(uname -m) == x86_64 ]] && command -v micromamba >/dev/null; then
  echo "Installing Level Zero's loader $version into $prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "level-zero=$version"
else
  echo "A current Level Zero loader needs micromamba and x86-64; the tests that use it cannot run." >&2
  [[ ${CI:-} != true ]]
fi
