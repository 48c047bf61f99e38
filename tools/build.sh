#!/usr/bin/env bash
# Installs what is missing and builds the given targets, or all, into build/.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
configure "$root/build"
cmake --build "$root/build" -j "$(nproc)" --target "${@:-all}" >&2
