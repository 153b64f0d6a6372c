#!/usr/bin/env bash
# Builds Tenon for 64-bit Arm, and runs the quick conformance tier on `cpu` under qemu-user.
# Arguments go to `tenon conform`.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

scripts/build-aarch64.sh

say "The quick tier on cpu, with NEON"
build/aarch64/qemu-tenon conform --device cpu --option cpu.isa=neon --require primitives \
  --timeout 600 "$@"
