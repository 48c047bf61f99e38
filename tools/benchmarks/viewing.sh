#!/usr/bin/env bash
# Prints how long the debugger and the reports take on large traces, which the mock driver records. Needs no GPU.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"
debian_packages chromium hyperfine
"$root/tools/build.sh"
PATH=$root/build/bin:$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
mocked() { LD_PRELOAD=$root/build/tests/libcuda.so.1 "$@"; }

mocked rewarp record -o modules.rwt -- "$root/build/tests/scenario" modules 100
hyperfine --runs 10 \
  -n "prompt" "echo quit | script -qec 'rewarp debug modules.rwt --engine cpu' /dev/null" \
  -n "first stop in a kernel" "rewarp debug modules.rwt --engine cpu -ex 'break flip' -ex run --batch"

mocked rewarp record -o million.rwt -- "$root/build/tests/scenario" markup 1000000
mocked rewarp fuzz million.rwt --runs 2 >/dev/null || (($? == 1))
hyperfine --runs 3 "rewarp report rewarp-out --format html -o page.html" "rewarp export million.rwt -o timeline.json"
du -h page.html timeline.json
python3 -B "$root/tests/end_to_end/time_page.py" page.html
