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
elif grep -q '^driver *ok' doctor.txt; then
  PATH=$tree/libexec/rewarp/gallery:$PATH
  step "kernels/gallery/missing_wait.cu lacks a cudaStreamWaitEvent, and passes all the same."
  show missing_wait
  step "Record it, unmodified."
else
  nvcc=$(sed -n 's/^REWARP_NVCC:FILEPATH=//p' "$tree/CMakeCache.txt" 2>/dev/null || command -v nvcc) ||
    { echo "With no GPU, the demo needs the nvcc of CUDA 13 on PATH." >&2 && exit 4; }
  PATH=$folder:$(dirname "$nvcc"):$PATH
  cp -r "$root/kernels" .
  step "There is no GPU here. rewarp emulates one for programs that are built with -cudart shared."
  show nvcc -cudart shared -g -lineinfo -I. -DFIXED=0 kernels/gallery/missing_wait.cu -o missing_wait
  show nvcc -cudart shared -g -lineinfo -I. -DFIXED=1 kernels/gallery/missing_wait.cu -o missing_wait_fixed
  step "Record the first. It lacks a cudaStreamWaitEvent, and passes all the same."
fi
show rewarp record -o bug.rwt -- missing_wait
step "The trace alone replays to the same bytes."
show rewarp replay bug.rwt

step "Other orders are just as legal."
for ((seed = 0; ; ++seed)); do
  show rewarp replay bug.rwt --seed "$seed" --save-schedule order.json || { (($? == 1)) && break; exit 1; }
  ((seed < 50)) || { echo "no seed showed the bug" && exit 1; }
done

step "The schedule is a file, which breaks the program wherever it is replayed."
show cat order.json
show rewarp replay bug.rwt --schedule order.json || (($? == 1))

step "With the wait in place, that seed finds nothing."
show rewarp record -o fixed.rwt -- missing_wait_fixed
show rewarp replay fixed.rwt --seed "$seed"

step "The bug comes back each time. Replaying seed $seed 100 times:"
seq 100 | xargs -P 4 -I{} sh -c "rewarp replay bug.rwt --seed $seed 2>/dev/null | grep -o 'digest .*'" | sort | uniq -c
