#!/usr/bin/env bash
# Copies the shared libraries that a build needs into an installation, with their licences.
# Usage: bundle_libraries.sh BUILD_FOLDER TOP_FOLDER
set -euo pipefail
top=$2
licences=$top/share/doc/gpukit/licences
mkdir -p "$top/lib/gpukit" "$licences"

# Debian's libtiff needs libjbig, which is under the GPL, so both are left to the system.
libraries=$("$(dirname "$0")/libraries.sh" "$1" libtiff)
while read -r library; do
  cp -L "$library" "$top/lib/gpukit"
  command -v dpkg >/dev/null || continue # elsewhere, what is built serves only the machine that has built it
  package=$(dpkg -S "*/$(realpath "$library" | cut -d/ -f3-)" | sed -n '1s/:.*//p')
  cp -L "/usr/share/doc/$package/copyright" "$licences/$package.txt"
  dpkg-query -W -f "${library##*/} is built from the source package \${source:Package} \${source:Version}\n" "$package"
done <<<"$libraries" >"$licences/SOURCES"
[[ ! -d /usr/share/common-licenses ]] || cp /usr/share/common-licenses/{LGPL-2.1,LGPL-3,GPL-3} "$licences"
