#!/usr/bin/env bash
# Shows a bug that an ordinary run hides. Usage: tools/demo.sh [TREE], where TREE is a finished build or installation;
# without one, rewarp is set up and built first.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
(($# > 0)) || "$root/tools/build.sh" rewarp gallery
tree=$(cd "${1:-$root/build}" && pwd)
PATH=$tree/bin:$PATH

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

step() { printf '\n# %s\n' "$1"; }
show() {
  printf '$ %s\n' "$*"
  "$@"
}

if ! rewarp doctor >doctor.txt; then
  step "This machine cannot record or replay:"
  cat doctor.txt
  exit 4
fi
PATH=$tree/libexec/rewarp/gallery:$PATH

step "kernels/gallery/missing_wait.cu lacks a cudaStreamWaitEvent, and passes all the same. Record it, unmodified."
show rewarp record -o bug.rwt -- missing_wait
step "The trace alone replays to the same bytes."
show rewarp replay bug.rwt

step "From that passing run, fuzzing finds the race and proves it."
show rewarp fuzz bug.rwt || (($? == 1))
mv rewarp-out/race-*.json order.json

step "The schedule is a file, which breaks the program wherever it is replayed."
show cat order.json

step "With the wait in place, there is nothing to find."
show rewarp record -o fixed.rwt -- missing_wait_fixed
show rewarp fuzz fixed.rwt

step "The bug comes back each time. Replaying the schedule 100 times:"
seq 100 | xargs -P 4 -I{} sh -c "rewarp replay bug.rwt --schedule order.json 2>/dev/null | grep -o 'digest .*'" |
  sort | uniq -c
