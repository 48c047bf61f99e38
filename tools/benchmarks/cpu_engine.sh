#!/usr/bin/env bash
# Prints the CPU engine's slowdown against scalar C++, with everything on one core.
set -euo pipefail
source "$(dirname "$0")/../setup.sh"
"$root/tools/build.sh" rewarp cpu_engine_benchmark
taskset -c 0 "$root/build/bin/rewarp" record --engine cpu -o "$root/build/benchmark.rwt" -- \
  "$root/build/libexec/cpu_engine_benchmark"
