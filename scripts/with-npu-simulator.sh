#!/usr/bin/env bash
# Runs a command with the software Level Zero driver in place, and the loader's validation on.
#
#   scripts/with-npu-simulator.sh [--loader system|current] [--wrap-handles]
#                                 [--intel-compiler[=CHIP]] COMMAND...
#
# --intel-compiler then gives every graph that the command compiled to Intel's real compiler, and
# fails unless all compile. CHIP is lunar-lake (the default), meteor-lake, panther-lake or all.
# The default loader is the one of scripts/install-level-zero-loader.sh if it is there, and otherwise
# the system's. TENON_BUILD_DIR names the build tree (default: build/release).
set -euo pipefail

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
driver=$(realpath -m "${TENON_BUILD_DIR:-$scripts/../build/release}/test-drivers/libtenon_npu_simulator.so")
current=$("$scripts/install-level-zero-loader.sh" --where)

usage() {
  echo "usage: $0 [--loader system|current] [--wrap-handles] [--intel-compiler[=CHIP]] COMMAND..." >&2
  exit 2
}

# CTest takes 77 for a skipped test, which CI must not have.
missing() {
  echo "error: $1" >&2
  if [[ ${CI:-} == true ]]; then exit 1; fi
  exit 77
}

loader=system chip=
if [[ -e $current/libze_loader.so.1 ]]; then loader=current; fi
while [[ ${1:-} == -* ]]; do
  case $1 in
    --loader) loader=${2:-} && shift ;;
    --wrap-handles) export ZE_ENABLE_LOADER_INTERCEPT=1 ;;
    --intel-compiler) chip=lunar-lake ;;
    --intel-compiler=?*) chip=${1#*=} ;;
    *) usage ;;
  esac
  shift || usage
done
[[ $# -gt 0 && ($loader == system || $loader == current) ]] || usage

[[ -e $driver ]] || missing "$driver has not been built; scripts/test.sh builds it"
if [[ $loader == current ]]; then
  [[ -e $current/libze_loader.so.1 ]] ||
    missing "there is no current loader; scripts/install-level-zero-loader.sh installs one"
  export LD_LIBRARY_PATH=$current${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi
export ZE_ENABLE_ALT_DRIVERS=$driver
# The layer's check of handle lifetimes grows with every handle, which conformance sees as a leak.
# The simulator checks lifetimes itself.
export ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1
[[ -n $chip ]] || exec "$@"

for program in wine x86_64-w64-mingw32-gcc; do
  command -v $program >/dev/null ||
    missing "Intel's compiler needs the packages wine, wine64 and gcc-mingw-w64-x86-64-win32"
done
graphs=$(mktemp -d)
trap 'rm -rf "$graphs"' EXIT
TENON_NPU_SIMULATOR_KEEP=$graphs "$@"
"${TENON_PYTHON:-python3}" "$scripts/../plugins/level_zero/simulator/intel_compiler/check.py" \
  --chip "$chip" "$graphs"
