#!/usr/bin/env bash
# Fails if a program or library in a folder needs a newer glibc. Usage: check_glibc.sh VERSION FOLDER
set -euo pipefail
checked=0
status=0
while IFS= read -r -d '' file; do
  cmp -s -n 4 "$file" <(printf '\177ELF') || continue
  ((++checked))
  # Names such as GLIBC_PRIVATE and GLIBC_ABI_DT_RELR sort after every number, and are refused too.
  newest=$({ echo "$1" && objdump -p "$file" | sed -n '/^Version References/,$s/.* GLIBC_//p'; } | sort -V | tail -1)
  if [[ $newest != "$1" ]]; then
    echo "$file needs GLIBC_$newest, but must run on glibc $1." >&2
    status=1
  fi
done < <(find "$2" -type f -print0)
if ((checked == 0)); then
  echo "$2 holds no program or library." >&2
  exit 1
fi
exit $status
