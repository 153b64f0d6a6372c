#!/usr/bin/env bash
# Installs what is missing, builds Tenon, and runs the tests. Arguments go to ctest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_for_tests

say "Building Tenon and its tests in build/release"
configure_with_tests release
cmake --build --preset release --parallel "$(nproc)"

say "Testing"
ctest --preset release --parallel "$(nproc)" "$@"
