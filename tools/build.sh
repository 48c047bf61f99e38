#!/usr/bin/env bash
# Installs what is missing and builds the given targets, or all, into build/.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
cmake -S "$root" -B "$root/build" -G Ninja -DREWARP_CUDA_ROOT="$cuda" --log-level=WARNING >&2
cmake --build "$root/build" -j "$(nproc)" --target "${@:-all}" >&2
