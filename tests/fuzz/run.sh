#!/usr/bin/env bash
# usage: tests/fuzz/run.sh ptx|fatbin [LIBFUZZER FLAGS], after tools/build.sh. The corpus and findings go to build/fuzz.
set -euo pipefail
source "$(dirname "$0")/../../tools/setup.sh"
cd "$root"
target=${1:?give ptx or fatbin}
debian_packages clang-19 libclang-rt-19-dev
cmake -S . -B build/fuzz -G Ninja -DREWARP_CUDA_ROOT="$cuda" -DREWARP_FUZZ=ON -DCMAKE_CXX_COMPILER=clang++-19 >/dev/null
cmake --build build/fuzz --target "${target}_fuzzer"

corpus=build/fuzz/$target-corpus
mkdir -p "$corpus"
if [[ $target == fatbin ]]; then
  cp build/tests/images/* build/tests/atomics.fatbin "$corpus"
else
  for name in control_flow teamwork; do
    "$cuda/bin/nvcc" -std=c++20 -I. -arch=sm_90 -lineinfo -ptx "tests/gpu/programs/$name.cu" -o "$corpus/$name"
  done
  python3 -B tests/differential/run_forms.py exact --split "$corpus"
  python3 -B tests/differential/run_forms.py bounded --split "$corpus"
fi
# A module may ask for more memory than there is, and must then be refused.
ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=1024 exec "build/fuzz/bin/${target}_fuzzer" \
  -timeout=10 -malloc_limit_mb=70000 -artifact_prefix="build/fuzz/$target-" "${@:2}" "$corpus" tests/fuzz/found
