#!/usr/bin/env bash
# usage: tests/fuzz/run.sh trace|schedule|ptx|fatbin [LIBFUZZER FLAGS], after tools/build.sh.
# The corpus and findings go to build/fuzz.
set -euo pipefail
source "$(dirname "$0")/../../tools/setup.sh"
cd "$root"
target=${1:?give trace, schedule, ptx or fatbin}
clang_build build/fuzz "${target}_fuzzer" -DREWARP_FUZZ=ON

corpus=build/fuzz/$target-corpus
mkdir -p "$corpus"
flags=()
case $target in
trace)
  find tests/traces -name '*.rwt' -size -40k -exec cp {} "$corpus" ';'
  flags=(-max_len=50000 -len_control=0)
  ;;
schedule)
  cp tests/traces/*/*.schedule.json "$corpus"
  flags=(-dict=tests/fuzz/schedule.dict -max_len=2000)
  ;;
fatbin) cp build/tests/images/* build/tests/atomics.fatbin "$corpus" ;;
ptx)
  for name in control_flow teamwork; do
    "$cuda/bin/nvcc" -std=c++20 -I. -arch=sm_90 -lineinfo -ptx "tests/gpu/programs/$name.cu" -o "$corpus/$name"
  done
  python3 -B tests/differential/run_forms.py exact --split "$corpus"
  python3 -B tests/differential/run_forms.py bounded --split "$corpus"
  ;;
esac
# A module may ask for more memory than there is, and must then be refused.
ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=1024 exec "build/fuzz/bin/${target}_fuzzer" \
  -timeout=10 -malloc_limit_mb=70000 -artifact_prefix="build/fuzz/$target-" "${flags[@]}" "${@:2}" "$corpus" \
  tests/fuzz/found
