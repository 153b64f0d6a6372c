#!/usr/bin/env bash
# Cross-compiles what a 64-bit Arm board needs into build/aarch64, or only the CMake targets named.
# build/aarch64/qemu-tenon then runs that `tenon` on this machine.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_packages build aarch64

# They are unpacked and not installed, since installing for two architectures upgrades the C library.
root=${XDG_CACHE_HOME:-$HOME/.cache}/tenon-dev/aarch64
libraries=('?name(^libabsl[0-9]+$)' '?name(^libhwy1)' '?name(^libutf8proc[0-9]+$)'
  '?name(^libzip[0-9])' libabsl-dev libcli11-dev libhwy-dev libprotobuf-dev libprotozero-dev
  libutf8proc-dev libxxhash-dev libzip-dev nlohmann-json3-dev
  # What libzip needs in turn, in one release or another.
  '?name(^libssl3)' libbz2-1.0 liblzma5 libzstd1 zlib1g)
if [[ $(cat "$root/unpacked" 2>/dev/null) != "${libraries[*]}" ]]; then
  say "Unpacking Arm's libraries into $root"
  mkdir -p "$root/lists/partial"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::Cache=/dev/null
    -o Dir::State::Lists="$root/lists" -o Dir::State::Status=/dev/null -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  (cd "$root" && "${apt[@]}" download "${libraries[@]}")
  for package in "$root"/*.deb; do dpkg-deb --extract "$package" "$root"; done
  rm -r "$root"/*.deb "$root/lists"
  echo "${libraries[*]}" >"$root/unpacked"
fi

say "Building Tenon in build/aarch64"
cmake --preset release -B build/aarch64 --toolchain "$PWD/cmake/aarch64.cmake" \
  -DCMAKE_FIND_ROOT_PATH="$root" -DTENON_BUILD_TESTS=OFF \
  -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu"
(($#)) || set -- tenon_cli tenon_plugin_cpu tenon_plugin_onnxruntime_ops
cmake --build build/aarch64 --parallel "$(nproc)" --target "$@"

printf '#!/bin/sh\nexec qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=%q %q "$@"\n' \
  "$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu" "$PWD/build/aarch64/bin/tenon" \
  >build/aarch64/qemu-tenon
chmod +x build/aarch64/qemu-tenon
