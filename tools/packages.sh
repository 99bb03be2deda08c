#!/usr/bin/env bash
# Makes the archive, the .deb and the wheel from one build, against conda-forge's glibc 2.28 and libraries.
# Usage, from the checkout's top folder: packages.sh FOLDER. Settings: ARCH (every card, if empty), CUDA and JOBS.
set -euo pipefail
if ! command -v micromamba >/dev/null; then
  echo "The packages are built with conda-forge's compiler, which needs micromamba on the PATH." >&2
  echo "See https://mamba.readthedocs.io for that one program. 'make install' and 'make wheel' work without it." >&2
  exit 1
fi
mkdir -p "$1"
out=$(realpath "$1")
conda=$out/conda
build=$out/objects
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

pins=tools/packages/environment.txt
if ! cmp -s $pins "$conda/environment.txt"; then
  rm -rf "$conda" "$build"
  micromamba create -y -q -p "$conda" --override-channels -c conda-forge -f $pins
  ln -s /usr/include/stb "$conda/include" # the one library that comes from the system: it is only headers
  cp $pins "$conda"
fi

# Nothing else of the system may be found, since it is built for a newer glibc.
unset CPATH CFLAGS CXXFLAGS LDFLAGS LIBRARY_PATH PKG_CONFIG_PATH
export PATH=$conda/bin:$PATH CMAKE_PREFIX_PATH=$conda PKG_CONFIG_LIBDIR=$conda/lib/pkgconfig:$conda/share/pkgconfig
export CC=$conda/bin/x86_64-conda-linux-gnu-gcc CXX=$conda/bin/x86_64-conda-linux-gnu-g++
export CUDAHOSTCXX=$CXX CMAKE_BUILD_PARALLEL_LEVEL=${JOBS:-$(nproc)}
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH

python -m pip wheel -v --no-deps --no-build-isolation -w "$work" "-Cbuild-dir=$build" \
  "-Ccmake.define.GPUKIT_PORTABLE=$conda" "-Ccmake.define.GPUKIT_ARCH=${ARCH:-}" \
  "-Ccmake.define.GPUKIT_CUDA=${CUDA:-ON}" -Ccmake.define.GPUKIT_RELEASE=ON .
auditwheel repair --plat manylinux_2_28_x86_64 --only-plat -w "$work/made" "$work"/*.whl

cpack --config "$build/CPackConfig.cmake" -B "$work/deb"
mv "$work"/deb/*.deb "$work/made"

name=gpukit-$("$build/gpukit" --version | sed -n 's/^gpukit //p')-linux-x86_64
cmake --install "$build" --strip --prefix "$work/$name" >/dev/null
tools/packages/check_glibc.sh 2.28 "$work/$name"
tar -C "$work" --owner 0 --group 0 --numeric-owner --sort name --mtime "@$SOURCE_DATE_EPOCH" -czf "$work/made/$name.tar.gz" "$name"

rm -f "$out"/gpukit*.{deb,tar.gz,whl}
mv "$work"/made/* "$out"
ls "$out"/gpukit*.{deb,tar.gz,whl}
