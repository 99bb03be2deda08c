#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing. Usage: setup.sh build|test|bundle|packages|roots|lint|fuzz|cluster...
set -euo pipefail

declare -A groups=(
  [build]="g++ make cmake ninja-build python3-pip pkg-config ccache libcli11-dev libspdlog-dev libfmt-dev nlohmann-json3-dev
           libfast-float-dev libjpeg-dev libpng-dev zlib1g-dev libexif-dev libgif-dev libtiff-dev libwebp-dev libzip-dev
           libhdf5-dev libsndfile1-dev libopenblas-dev libeigen3-dev libgmp-dev libtomlplusplus-dev libstb-dev
           liblcms2-dev libdeflate-dev libpugixml-dev libzstd-dev libblosc-dev liblzf-dev libcfitsio-dev libmumps-seq-dev
           libdlpack-dev libheif-dev fonts-dejavu-core libgtest-dev"
  [test]="python3 python3-venv openmpi-bin zsh fish groff-base"
  [packages]="binutils make cmake ninja-build pkg-config ccache git libstb-dev fonts-dejavu-core"
  [bundle]="patchelf"
  [roots]="debootstrap busybox-static"
  [lint]="clang-format-22 clang-tidy-22 shellcheck"
  [fuzz]="clang-22 libclang-rt-22-dev"
  [cluster]="slurm-wlm munge"
)

wanted=()
for group in "$@"; do
  read -r -d '' -a packages <<<"${groups[$group]}" || true
  wanted+=("${packages[@]}")
done

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu, so nothing is installed. The build needs the equivalents of: ${wanted[*]}"
  exit 0
fi

# A package counts as present under its own name or one that it provides, as pkgconf provides pkg-config.
present=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | sed -n 's/^installed //p' | tr -s ', ' '\n')
missing=()
for package in "${wanted[@]}"; do
  grep -qxF -- "$package" <<<"$present" || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
if ((EUID != 0)); then
  as_root=(sudo)
  if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
    echo "Some packages are missing. Run this line, then try again:" >&2
    echo "  sudo apt-get update && sudo apt-get install -y --no-install-recommends ${missing[*]}" >&2
    exit 1
  fi
fi
echo "Installing: ${missing[*]}"
"${as_root[@]}" apt-get update -qq || echo "Some package lists could not be updated; trying with those at hand." >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
