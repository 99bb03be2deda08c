#!/usr/bin/env bash
# What a new user does: clones the last commit, builds and installs it, and runs the demo on what was installed.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone -q "file://$(git rev-parse --show-toplevel)" "$work/clone"
make -C "$work/clone" install PREFIX="$work/prefix"
cp "$work/clone/tools/demo.sh" "$work"
rm -rf "$work/clone"
cd "$work/prefix/share/gpukit"
"$work/demo.sh" "$work/prefix/bin/gpukit" "$work/demo"
"$work/prefix/bin/gpukit" --version | grep -x "commit $(git -C "$OLDPWD" describe --always)"
