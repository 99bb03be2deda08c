#!/usr/bin/env bash
# Tries the packages in clean roots, as the user nobody and with no network. Making the roots needs root.
# Usage, from the checkout's top folder: packages.sh FOLDER. Setting: SUITE, the release of Debian for the .deb.
set -euo pipefail
if ((EUID != 0)); then
  echo "Making a clean root needs root. Run this again with sudo." >&2
  exit 1
fi
made=$(realpath "$1")
conda=$made/conda
work=$(mktemp -d -p "$made") # /tmp may be small, or forbid device files
trap 'rm -rf "$work"' EXIT
umask 022

# Usage: as_nobody ROOT SCRIPT. The script starts in a fresh folder.
as_nobody() {
  # shellcheck disable=SC2016
  unshare --net --pid --fork --mount-proc --root "$1" --setuid 65534 --setgid 65534 \
    /bin/sh -ec 'cd "$(mktemp -d)" && exec env -i PATH=/usr/bin:/bin HOME="$PWD" sh -ec "$0"' "$2"
}

from_conda() {
  micromamba create -y -q -p "$1" --override-channels -c conda-forge "${@:2}"
}

mkdir "$work/given"
cp "$made"/gpukit*.{deb,tar.gz,whl} test/packages/jobs.sh "$work/given"
cp -r data "$work/given"
.venv/bin/python test/packages/make_inputs.py "$work/given"

echo "== The archive, in a root that holds only AlmaLinux 8's glibc 2.28 and a static shell"
old=$work/old
mkdir -p "$old"/{bin,dev,proc,tmp}
chmod 1777 "$old/tmp"
cp -a "$conda/x86_64-conda-linux-gnu/sysroot/lib64" "$old"
cp -a /dev/{null,zero,urandom} "$old/dev"
cp /bin/busybox "$old/bin"
chroot "$old" /bin/busybox --install -s /bin
cp -r "$work/given" "$old"
mkdir "$work/unpacked"
tar -C "$work/unpacked" --strip-components 1 -xf "$made"/gpukit-*.tar.gz
"$conda/bin/x86_64-conda-linux-gnu-gcc" test/api/matmul.c -o "$old/given/matmul" \
  "-I$work/unpacked/include/gpukit" "-L$work/unpacked/lib" -lgpukit
# shellcheck disable=SC2016
as_nobody "$old" '
  /lib64/libc.so.6 | grep "version 2.28"
  mkdir "any where" && tar -C "any where" --strip-components 1 -xzf /given/gpukit-*.tar.gz
  sh /given/jobs.sh "$PWD/any where"
  test "$(LD_LIBRARY_PATH="any where/lib" /given/matmul | xargs)" = "58 64 139 154"'

echo "== The manual names every part that the archive carries"
cut -f 2 "$work/unpacked/share/doc/gpukit/licences/SOURCES" | sed '1d; s/-devel_linux-64//' | sort -u | while read -r part; do
  grep -qE "[|,] ${part}[ ,]" docs/install.md || { echo "docs/install.md does not list $part." >&2 && exit 1; }
done

echo "== The wheel, in the same root with Python 3.10 and the C++ library of GCC 8, as RHEL 8 has"
from_conda "$old/python" python=3.10 pip
rm -f "$old"/python/lib/lib{stdc++,gcc_s}.so*
from_conda "$work/gcc" --no-deps libstdcxx-ng=8.5 libgcc-ng=8.5
cp -L "$work"/gcc/lib/{libstdc++.so.6,libgcc_s.so.1} "$old/lib64"
cp -L "$old/python/lib/libz.so.1" "$old/lib64" # NumPy's wheel expects it of the system
wheel=$(echo "$made"/gpukit-*.whl)
"$old/python/bin/python" -m pip download -q -d "$old/wheels" --only-binary :all: \
  --platform=manylinux{2014,_2_{17..28}}_x86_64 "${wheel}[cuda]"
cp test/packages/module.py "$old/given"
# shellcheck disable=SC2016
as_nobody "$old" '
  /python/bin/python -m venv venv
  venv/bin/pip install -q --no-index -f /wheels gpukit
  sh /given/jobs.sh "$PWD"/venv/lib/python3.10/site-packages/gpukit
  venv/bin/python /given/module.py
  venv/bin/gpukit doctor 2>&1 | grep "found none of cuBLAS"
  echo "== Its extra, cuda"
  venv/bin/pip install -q --no-index -f /wheels "gpukit[cuda]"
  venv/bin/gpukit doctor 2>&1 | grep "found cuBLAS, cuBLASLt, cuFFT, cuSPARSE, cuSOLVER, cuDSS, NVRTC"'
rm -r "$old"

suite=${SUITE:-bullseye}
echo "== The .deb and the archive, in a minimal Debian $suite"
debootstrap --variant minbase "$suite" "$work/debian" >/dev/null
cp -r "$work/given" "$work/debian"
chroot "$work/debian" sh -c 'apt-get install -y -qq /given/gpukit_*.deb'
# shellcheck disable=SC2016
as_nobody "$work/debian" '
  sh /given/jobs.sh /usr
  tar --strip-components 1 -xf /given/gpukit-*.tar.gz
  sh /given/jobs.sh "$PWD"'
chroot "$work/debian" apt-get purge -y -qq gpukit
test ! -e "$work/debian/usr/lib/gpukit"
echo "The packages work."
