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
cp -rL "$build/python" "$top/build"
ln -sf ../../../gpukit "$top/build/python/gpukit/bin/gpukit"
strip --strip-debug -o "$top/build/libgpukit.so.0" "$build/libgpukit.so.0"
ln -s libgpukit.so.0 "$top/build/libgpukit.so"
ln -sf ../../../libgpukit.so.0 "$top/build/python/gpukit/lib/libgpukit.so.0"
ln -s ../../../lib "$top/build/python/gpukit/lib/gpukit"
tools/libraries.sh "$build" | xargs -d '\n' cp -L -t "$top/build/lib"
# A program's RPATH serves all that it opens. libgpukit's does not, so under Python each library needs its own.
for library in "$top"/build/lib/*; do
  # shellcheck disable=SC2016
  patchelf --force-rpath --set-rpath '$ORIGIN' "$library"
done
for file in "$top/build/gpukit" "$top"/build/lib/*; do
  while read -r needed _ found _; do
    if [[ -e $top/build/lib/$needed && $found != */bundle/gpukit/* ]]; then
      echo "In the bundle, ${file##*/} does not find the $needed beside it." >&2
      exit 1
    fi
  done < <(ldd "$file")
done

cp -r README.md data docs pyproject.toml LICENSE "$top"
cp -r test/conformance test/bench test/gpu.sh test/check_gpu.py test/sanitize.py test/soak.py test/requirements.txt "$top/test"
tar -C "$build/bundle" --exclude __pycache__ -I 'xz -T0 -3' -cf "$build/gpukit-bundle.tar.xz" gpukit
echo "$build/gpukit-bundle.tar.xz: unpack it on a GPU host, and run gpukit/test/gpu.sh"
