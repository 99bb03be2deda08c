#!/usr/bin/env bash
# Installs the package into fresh environments outside the checkout, from a wheel and from the last commit's git URL.
set -euo pipefail
top=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
make -C "$top" wheel ARCH="${ARCH:-}"
cd "$work"

try() {
  rm -rf venv
  python3 -m venv venv
  venv/bin/pip install -q "$@"
  venv/bin/gpukit gen range --shape 2x2 -o a.npy
  venv/bin/python -c 'import gpukit; assert gpukit.matmul("a.npy", "a.npy").tolist() == [[2, 3], [6, 11]]'
  test -s venv/lib/*/site-packages/gpukit/__init__.pyi
  echo "$1 works"
}

try "$top"/build-wheel/gpukit-*.whl
try "git+file://$top" "-Ccmake.define.GPUKIT_ARCH=${ARCH:-}"
