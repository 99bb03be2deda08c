#!/usr/bin/env bash
# Makes the .deb and the archive that runs from any folder. Usage: packages.sh BUILD_FOLDER OUTPUT_FOLDER
set -euo pipefail
build=$(realpath "$1")
out=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export GPUKIT_PACKAGING=1 # leaves cuDSS out

cpack --config "$build/CPackConfig.cmake" -B "$work" >/dev/null
mv "$work"/*.deb "$out"

name=gpukit-$("$build/gpukit" --version | sed -n 's/^gpukit //p')-linux-$(uname -m)
top=$work/$name
cmake --install "$build" --strip --prefix "$top" >/dev/null
"$(dirname "$0")/bundle_libraries.sh" "$build" "$top"
tar -C "$work" --owner 0 --group 0 -czf "$out/$name.tar.gz" "$name"
printf '%s\n' "$out"/gpukit_*.deb "$out/$name.tar.gz"
