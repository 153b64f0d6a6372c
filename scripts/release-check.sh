#!/usr/bin/env bash
# What is too slow for CI, or only the checks named: scripts/release-check.sh clang aarch64
# shellcheck disable=SC2317  # The checks are called by name.
set -euo pipefail
source "$(dirname "$0")/checks.sh"

all_checks=(slow clang newest aarch64 fuzz)

# run_tests FOLDER [CTEST_FLAG...]
run_tests() {
  ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(nproc)" "${@:2}"
}

# test_in FOLDER CMAKE_FLAG...: the quick tests, in a release build of their own.
test_in() {
  configure_with_tests release -B "$@"
  cmake --build "$1" --parallel "$(nproc)"
  run_tests "$1" --label-exclude slow
}

check_slow() {
  say "Installing benchmarks/requirements-export.txt with pip, for the models and PyTorch"
  "$TENON_PYTHON" -m pip install -q --disable-pip-version-check -c scripts/requirements.txt \
    -r benchmarks/requirements-export.txt
  "$TENON_PYTHON" -B benchmarks/model_set.py
  configure_with_tests release
  cmake --build --preset release --parallel "$(nproc)"
  run_tests build/release --label-regex slow
}

check_clang() { test_in build/clang -DCMAKE_C_COMPILER=clang-16 -DCMAKE_CXX_COMPILER=clang++-16; }

# Against conda-forge's Abseil and Highway, and beside its protobuf.
check_newest() {
  command -v micromamba >/dev/null || die "the check 'newest' needs micromamba on the PATH"
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tenon-dev/conda
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    libabseil libhwy libprotobuf
  # They need the C++ library that comes with them, which has to be found before the system's.
  export LIBRARY_PATH=$prefix/lib LD_LIBRARY_PATH=$prefix/lib
  test_in build/newest -DCMAKE_PREFIX_PATH="$prefix"
}

check_aarch64() { scripts/check-aarch64.sh; }

check_fuzz() {
  configure_with_tests asan
  cmake --build --preset asan --parallel "$(nproc)" --target fuzzers
  run_tests build/asan --label-regex fuzz
}

run_checks "$@"
