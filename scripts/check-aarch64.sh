#!/usr/bin/env bash
# Builds Tenon for 64-bit Arm, and runs the quick conformance tier on `cpu` under qemu-user.
# Arguments go to `tenon conform`.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

scripts/build-aarch64.sh

say "The quick tier on cpu, with NEON"
build/aarch64/qemu-tenon conform --device cpu --option cpu.isa=neon --require primitives \
  --timeout 600 "$@"

say "Its cases of integer products, with the dot-product instructions"
build/aarch64/qemu-tenon conform --device cpu --option cpu.isa=neon_dot --timeout 600 \
  --filter 'op/tenon.Quantized*' --filter 'op/*Integer' --filter 'op/QLinear*' --filter 'graph/q*' \
  --filter graph/decoder "$@"
