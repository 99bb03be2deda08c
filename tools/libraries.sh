#!/usr/bin/env bash
# Lists the shared libraries that a build needs, but for NVIDIA's and the C and C++ run-time libraries.
# Usage: libraries.sh BUILD_FOLDER [PATTERN], where PATTERN names libraries that are left out with what only they need.
set -euo pipefail
build=$1

# Some are opened at run time, so ldd does not list them. Some builds of libheif link a GPL encoder, so that is always
# left to the system.
opened=()
while read -r soname; do
  [[ $soname == libheif* || $soname == *"${2:-/}"* ]] || opened+=("$("${CXX:-g++}" -print-file-name="$soname")")
done < <(grep -ho 'lib[-a-z0-9_.]*\.so[.0-9]*' "$build"/generated/lib/*/sonames.hpp)
{
  printf '%s\n' "${opened[@]}"
  ldd "$build/gpukit" "${opened[@]}" |
    awk '$2 == "=>" && $1 !~ /^lib(c|m|mvec|dl|rt|resolv|pthread|stdc\+\+|gcc_s)\.so/ { print $3 }'
} | awk -F/ '!seen[$NF]++'
