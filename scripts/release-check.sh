#!/usr/bin/env bash
# What is too slow for CI, or only the checks named: scripts/release-check.sh slow aarch64
# shellcheck disable=SC2317  # The checks are called by name.
set -euo pipefail
source "$(dirname "$0")/checks.sh"

all_checks=(slow gpu newest oldest aarch64 mutants fuzz)

# run_tests FOLDER [CTEST_FLAG...]
run_tests() {
  ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(nproc)" "${@:2}"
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

# What the slow tests leave of the GPU plugins: vendors' compilers, and a current lavapipe.
check_gpu() {
  install_packages gpu-compilers
  configure_with_tests release
  cmake --build --preset release --parallel "$(nproc)"
  "$TENON_PYTHON" -B tests/gpu/shader_report.py
  local driver conform
  driver=$(echo "$(scripts/install-current-vulkan.sh --where)"/share/vulkan/icd.d/lvp*.json)
  conform=(build/release/bin/tenon conform --device vulkan --timeout 300 --jobs "$(nproc)"
    --waivers tests/gpu/lavapipe_waivers.json)
  VK_ICD_FILENAMES=$driver "${conform[@]}"
  VK_ICD_FILENAMES=$driver "${conform[@]}" --option vulkan.features=all --option vulkan.tune_for=gpu
}

# The quick tests with the other compiler, and with conda-forge's libraries in place of the system's.
check_newest() {
  command -v micromamba >/dev/null || die "the check 'newest' needs micromamba on the PATH"
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tenon-dev/conda
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    libabseil libhwy
  # They need the C++ library that comes with them, which has to be found before the system's.
  export LD_LIBRARY_PATH=$prefix/lib LDFLAGS=-L$prefix/lib
  configure_with_tests release -B build/newest -DCMAKE_PREFIX_PATH="$prefix" \
    -DCMAKE_C_COMPILER=clang-16 -DCMAKE_CXX_COMPILER=clang++-16
  cmake --build build/newest --parallel "$(nproc)"
  run_tests build/newest --label-exclude slow
  # Highway's portable code differs the most between its versions and between compilers.
  run_tests build/newest --tests-regex conform_cpu_portable
}

# Plugins that are built with today's headers, and use nothing new, pass on the real release 1.0.
check_oldest() {
  local release=13f3cf0 old=$PWD/build/oldest kind language project
  configure_with_tests release
  cmake --build --preset release --parallel "$(nproc)"
  mkdir -p "$old/source"
  git archive "$release" | tar -x -C "$old/source"
  cmake -S "$old/source" -B "$old/build" -G Ninja -DTENON_BUILD_TESTS=OFF \
    -DTENON_PRECOMPILE_HEADERS=ON -DCMAKE_BUILD_TYPE=None
  cmake --build "$old/build" --parallel "$(nproc)" --target tenon_cli tenon_plugin_reference
  for kind in host device compiler; do
    for language in c cpp; do
      project=$old/$kind-$language
      rm -rf "$project"
      build/release/bin/tenon new-plugin acme --kind "$kind" --language "$language" --dir "$project"
      cmake -S "$project" -B "$project/build" -G Ninja -DCMAKE_PREFIX_PATH="$PWD/build/release"
      cmake --build "$project/build" --parallel "$(nproc)"
      "$old/build/bin/tenon" conform "$project/build/plugins/acme.json" --no-reproducers
    done
  done
}

check_aarch64() { scripts/check-aarch64.sh; }

check_mutants() {
  configure_with_tests release
  cmake --build --preset release --parallel "$(nproc)"
  "$TENON_PYTHON" -B conformance/mutation/mutate.py --count 500
}

check_fuzz() {
  configure_with_tests asan
  cmake --build --preset asan --parallel "$(nproc)" --target fuzzers
  run_tests build/asan --label-regex fuzz
}

run_checks "$@"
