#!/usr/bin/env bash
# Prints the pause of a snapshot of 8 GiB on a GPU. Takes the build folder or an installed tree; needs nvcc and 10 GiB
# of memory.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
nvcc -std=c++20 -O2 -arch=native -I"$root" "$root/tools/benchmarks/snapshot.cu" -o "$folder/snapshot"
"${1:-$root/build}/bin/rewarp" record --engine gpu -o "$folder/t.rwt" --window 2 --snapshot-buffer 10G -- "$folder/snapshot"
