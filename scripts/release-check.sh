#!/usr/bin/env bash
# What is too slow for CI: the tests labelled `slow`, then a build and the other tests with clang.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_for_tests
install_packages lint
# A missing driver or oracle fails its test, instead of skipping it.
export CI=true

say "Installing benchmarks/requirements-export.txt with pip, for the models and PyTorch"
"$TENON_PYTHON" -m pip install -q --disable-pip-version-check -c scripts/requirements.txt \
  -r benchmarks/requirements-export.txt

say "The slow tests"
configure_with_tests release
cmake --build --preset release --parallel "$(nproc)"
ctest --test-dir build/release --label-regex slow --output-on-failure --no-tests=error

say "Fuzzing"
configure_with_tests asan
cmake --build --preset asan --parallel "$(nproc)"
ctest --test-dir build/asan --label-regex fuzz --output-on-failure --no-tests=error \
  --parallel "$(nproc)"

say "The other tests, with clang"
configure_with_tests release -B build/clang \
  -DCMAKE_C_COMPILER=clang-16 -DCMAKE_CXX_COMPILER=clang++-16
cmake --build build/clang --parallel "$(nproc)"
ctest --test-dir build/clang --label-exclude slow --output-on-failure --no-tests=error \
  --parallel "$(nproc)"
