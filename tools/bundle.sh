#!/usr/bin/env bash
# Packs the binaries, the libraries that a GPU host may lack, the tests and the benchmarks. Usage: bundle.sh BUILD_FOLDER
set -euo pipefail
build=$1
top=$build/bundle/gpukit
rm -rf "$build/bundle"
mkdir -p "$top/build/lib" "$top/test"

for program in gpukit gpukit-rig gpukit-unit; do
  strip --strip-debug -o "$top/build/$program" "$build/$program"
done
# Some libraries are opened at run time, so ldd does not list them. The C and C++ run-time libraries are the host's.
opened=()
while read -r soname; do
  opened+=("$("${CXX:-g++}" -print-file-name="$soname")")
done < <(echo libopenblas.so.0 && grep -o 'lib[a-z0-9_]*\.so[.0-9]*' "$build/generated/lib/io/sonames.hpp")
{
  printf '%s\n' "${opened[@]}"
  ldd "$build/gpukit" "${opened[@]}" | awk '$2 == "=>" && $1 !~ /^lib(c|m|mvec|dl|rt|resolv|pthread|stdc\+\+|gcc_s)\.so/ { print $3 }'
} | awk -F/ '!seen[$NF]++' | xargs -d '\n' cp -L -t "$top/build/lib"
if ! grep -q 'libpng.* => .*/bundle/gpukit/' <<<"$(ldd "$top/build/gpukit")"; then
  echo "The bundled binary does not find the libraries beside it." >&2
  exit 1
fi

cp -r data pyproject.toml LICENSE "$top"
cp -r test/conformance test/bench test/gpu.sh test/sanitize.py test/requirements.txt "$top/test"
git describe --always --dirty >"$top/COMMIT" 2>/dev/null || echo unknown >"$top/COMMIT"
tar -C "$build/bundle" --exclude __pycache__ -czf "$build/gpukit-bundle.tar.gz" gpukit
echo "$build/gpukit-bundle.tar.gz: unpack it on a GPU host, and run gpukit/test/gpu.sh"
