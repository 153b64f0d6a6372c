#!/usr/bin/env bash
# Rewrites every generated file that is committed. docs/contributing.md lists them.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_for_tests

# This comes first, since the table of opsets is compiled into the library.
say "Writing the table of opsets and the ABI's reference"
"$TENON_PYTHON" core/onnx/write_history.py
"$TENON_PYTHON" support/write_gguf_formats.py
"$TENON_PYTHON" c_api/write_abi_reference.py

say "Building the command and the Python package in build/release"
configure_with_tests release
cmake --build --preset release --parallel "$(nproc)" \
  --target tenon_cli tenon_plugin_reference tenon_plugin_onnxruntime_ops tenon_python

say "Writing the C++ builders, the op tables, and Python's stubs and record"
export PYTHONPATH=$PWD/build/release/python
build/release/bin/tenon ops --device reference --json | "$TENON_PYTHON" core/ops/write_op_files.py
"$TENON_PYTHON" plugins/onnxruntime_ops/write_op_table.py
"$TENON_PYTHON" scripts/write_op_stubs.py
"$TENON_PYTHON" python/tests/api_record.py
