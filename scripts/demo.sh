#!/usr/bin/env bash
# Installs what is missing, builds Tenon, and runs the bundled digit classifier on every device.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_packages build devices

say "Building Tenon in build/release"
if [[ ! -f build/release/build.ninja ]]; then
  # The flags are those of scripts/test.sh, which then has only the rest to compile.
  cmake --preset release -DTENON_BUILD_TESTS=OFF
fi
cmake --build --preset release --target demo --parallel "$(nproc)"
bin=build/release/bin

say "tenon devices"
listing=$($bin/tenon devices)
echo "$listing"
mapfile -t others < <(grep -oE '^[a-z0-9_]+:[0-9]+' <<<"$listing" | grep -v '^reference:')

say "The digit classifier, on each device"
$bin/digits_demo samples/digits reference:0 "${others[@]}"

say "Try next"
echo "$bin/tenon inspect samples/digits/digits.onnx --html placement.html"
echo "$bin/tenon bench samples/digits/digits.onnx --input samples/digits/images.npy"
