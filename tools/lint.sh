#!/usr/bin/env bash
# Usage, from the checkout's top folder: lint.sh BUILD_FOLDER to check, or lint.sh --format to rewrite.
set -euo pipefail
tools/setup.sh lint
.venv/bin/python -m pip install -q 'ruff==0.17.*' 'mypy==2.5.*'
mapfile -t sources < <(find cmd lib kernels test data -name '*.[ch]pp' -o -name '*.cu' -o -name '*.cuh')

if [[ $1 == --format ]]; then
  clang-format-22 -i "${sources[@]}"
  .venv/bin/ruff check -q --select I --fix
  .venv/bin/ruff format
  exit
fi

clang-format-22 --dry-run -Werror "${sources[@]}"
.venv/bin/ruff check
.venv/bin/ruff format --check
.venv/bin/mypy
shellcheck .ci/run tools/*.sh tools/*/*.sh test/*.sh test/*/*.sh docs/*.sbatch
.venv/bin/python tools/tidy.py "$1"
