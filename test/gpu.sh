#!/usr/bin/env bash
# All that needs a GPU, from a checkout or an unpacked bundle. A test that would be skipped for want of one fails.
# Usage: gpu.sh [conformance] [sanitizers] [soak]. PYTHON needs what test/requirements.txt lists.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
export GPUKIT_BINARY=${GPUKIT_BINARY:-$PWD/build/gpukit} GPUKIT_REQUIRE_GPU=1
parts=${*:-conformance sanitizers soak}

"$GPUKIT_BINARY" devinfo --query name,compute_capability,cuda_driver_version
if [[ $parts == *conformance* ]]; then
  "$GPUKIT_BINARY-unit" --gtest_brief=1
  # Under warm, thousands of commands share one start of the GPU.
  OPENBLAS_NUM_THREADS=1 "$GPUKIT_BINARY" warm -- "$python" -m pytest -n auto
fi
if [[ $parts == *sanitizers* ]]; then
  "$python" test/sanitize.py
fi
if [[ $parts == *soak* ]]; then
  "$python" test/soak.py "$GPUKIT_BINARY"
fi
