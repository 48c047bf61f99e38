#!/usr/bin/env bash
# Builds everything and runs the tests that need no GPU. Arguments go to ctest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_tools_with_apt() {
  local packages=(dpkg-dev file git groff-base zsh) # the packages are built and read
  packages+=(python3-numpy python3-pytest python3-venv)
  has npm || packages+=(nodejs npm)
  if grep -qsx ID=debian /etc/os-release; then # Ubuntu has the browser only as a snap
    packages+=(chromium fonts-dejavu-core)
  fi
  debian_packages "${packages[@]}"
}

install_tools_with_conda() {
  conda_environment "$root/build/test-tools" python=3.12 numpy pytest pip nodejs git groff zsh
  export PATH=$PATH:$root/build/test-tools/bin
}

if [[ $dependencies == conda ]]; then
  export NVCC_APPEND_FLAGS='-lpthread -ldl -lrt' # for the programs that tests compile, since glibc 2.28 lacks them
  install_tools_with_conda
elif may_use_apt; then
  install_tools_with_apt
elif has_conda; then
  install_tools_with_conda
fi

"$root/tools/build.sh"
python=$(sed -n 's/^REWARP_TEST_PYTHON:FILEPATH=//p' "$root/build/CMakeCache.txt")
if [[ -x $python ]]; then
  export REWARP_TEST_PYTHON=$python
else
  echo "No Python here has pytest, NumPy and venv, so the tests that need them are skipped." >&2
fi
if [[ ! -e $root/build/lib/rewarp/libsanitizer-public.so ]]; then
  echo "There is no Compute Sanitizer API here. The fake driver stands in for it, and tests of the real one are skipped." >&2
  export REWARP_NVIDIA_PATH=$root/build/tests/sanitizer
  mkdir -p "$REWARP_NVIDIA_PATH"
  ln -sf ../libcuda.so.1 "$REWARP_NVIDIA_PATH/libsanitizer-public.so"
fi
for tool in chromium dpkg-deb git groff npm zsh; do
  has $tool || echo "There is no $tool here, so the tests that need it are skipped." >&2
done
echo "The GPU checks are not run here: see tests/gpu/run.py." >&2
ctest --test-dir "$root/build" -j "$(nproc)" --output-on-failure "$@"
