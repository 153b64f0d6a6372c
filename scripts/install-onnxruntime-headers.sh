#!/usr/bin/env bash
# Installs ONNX Runtime's headers from conda-forge into the user's cache, where the build of the
# bridge looks for them. Their version is the oldest ONNX Runtime that the bridge loads in.
set -euo pipefail

version=1.24
prefix=${XDG_CACHE_HOME:-${HOME:-}/.cache}/tenon-dev/onnxruntime-$version

if [[ -e $prefix/include/onnxruntime/core/session/onnxruntime_ep_c_api.h ]]; then
  exit 0
elif command -v micromamba >/dev/null; then
  echo "Installing ONNX Runtime's headers $version into $prefix"
  micromamba create --quiet --yes --no-deps --prefix "$prefix" --channel conda-forge \
    "onnxruntime-cpp=$version=*_cpu"
else
  echo "ONNX Runtime's headers need micromamba; the bridge will be left out." >&2
  [[ ${CI:-} != true ]]
fi
