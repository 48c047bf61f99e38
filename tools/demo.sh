#!/usr/bin/env bash
# Shows a bug that an ordinary run hides. Usage: tools/demo.sh [TREE], where TREE is a finished build or installation;
# without one, rewarp is set up and built first.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
(($# > 0)) || "$root/tools/build.sh" rewarp gallery
tree=$(cd "${1:-$root/build}" && pwd)
PATH=$tree/bin:$tree/libexec/rewarp/gallery:$PATH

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
  step "So here is a trace of kernels/gallery/missing_wait.cu from a GPU. Stream 2 never waits for stream 1's event."
  cp "$root/tests/traces/v1/missing_wait.rwt" .
  show rewarp info missing_wait.rwt
  show rewarp dump missing_wait.rwt
  step "On a GPU, this script goes on to record that program, and to replay it in orders that show the bug."
  exit
fi

step "kernels/gallery/missing_wait.cu lacks a cudaStreamWaitEvent, and passes all the same."
show missing_wait
step "Record it, unmodified."
show rewarp record -o bug.rwt -- missing_wait
step "The trace alone replays to the same bytes."
show rewarp replay bug.rwt

step "Other orders are just as legal."
for ((seed = 0; ; ++seed)); do
  show rewarp replay bug.rwt --seed "$seed" --save-schedule order.json || { (($? == 1)) && break; exit 1; }
  ((seed < 50)) || { echo "no seed showed the bug" && exit 1; }
done

step "With the wait in place, that seed finds nothing."
show rewarp record -o fixed.rwt -- missing_wait_fixed
show rewarp replay fixed.rwt --seed "$seed"

step "The bug comes back each time. Replaying seed $seed 100 times:"
seq 100 | xargs -P 4 -I{} sh -c "rewarp replay bug.rwt --seed $seed 2>/dev/null | grep -o 'digest .*'" | sort | uniq -c
