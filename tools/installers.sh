# Ways to install and to build, for the other scripts. Sourcing it sets $root, and installs nothing.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Each argument is a line.
give_up() {
  printf '%s\n' "$@" >&2
  exit 1
}

has() { type -P "$1" >/dev/null; }

is_debian_12() { grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release; }

missing_debian_packages() {
  local package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
  done
}

may_use_apt() {
  has apt-get || return 1
  ((EUID == 0)) || { has sudo && { [[ " $(id -Gn) " == *" sudo "* ]] || sudo -n true 2>/dev/null; }; }
}

debian_packages() {
  local missing sudo=()
  mapfile -t missing < <(missing_debian_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  has apt-get || give_up "This needs Debian's packages ${missing[*]}, and there is no apt here."
  ((EUID == 0)) || has sudo || give_up "Run this as root, and then try again: apt-get install ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# In many shells these are functions, which a script does not inherit. The variables then name the programs.
conda_tool() {
  local tool
  for tool in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    type -P "$tool" && return
  done
  return 1
}

has_conda() { conda_tool >/dev/null; }

# conda_create FOLDER PACKAGE...
conda_create() {
  has_conda || give_up "Install micromamba, mamba or conda, and run this again. It is to get from conda-forge: ${*:2}"
  echo "Installing ${*:2} into $1" >&2
  rm -rf "$1" # what a stopped run has left
  mkdir -p "$(dirname "$1")"
  "$(conda_tool)" create -y -q -p "$(realpath -m "$1")" --override-channels -c conda-forge "${@:2}" >/dev/null
}

# conda_packages FOLDER PROGRAM PACKAGE...: unless FOLDER has the program already.
conda_packages() { [[ -x $1/bin/$2 ]] || conda_create "$1" "${@:3}"; }

# conda_environment FOLDER PACKAGE...: unless FOLDER was made from this very list.
conda_environment() {
  [[ $(cat "$1/rewarp-packages" 2>/dev/null) != "${*:2}" ]] || return 0
  conda_create "$@"
  echo "${*:2}" >"$1/rewarp-packages"
}

# For the tests of the emulator, which runs CUDA 12's builds too.
install_cuda12() { conda_packages "$root/build/cuda12" nvcc cuda-version=12.0 cuda-nvcc-impl cuda-cudart-static; }

# The two below need tools/setup.sh.

# configure FOLDER CMAKE_FLAG...
configure() {
  local fresh=() # what CMake has found of the other source's libraries must go
  if grep -qs '^CMAKE_CXX_COMPILER:' "$1/CMakeCache.txt"; then
    local before=system
    grep -qx 'REWARP_PORTABLE:BOOL=ON' "$1/CMakeCache.txt" && before=conda
    [[ $before == "$dependencies" ]] || fresh=(--fresh)
  fi
  cmake "${fresh[@]}" -S "$root" -B "$1" -G Ninja "${cmake_flags[@]}" --log-level=WARNING "${@:2}" >&2
}

# clang_build FOLDER TARGET CMAKE_FLAG...: for the sanitizers.
clang_build() {
  debian_packages clang-19 libclang-rt-19-dev
  cmake -S "$root" -B "$1" -G Ninja -DREWARP_CUDA_ROOT="$cuda" -DCMAKE_CXX_COMPILER=clang++-19 \
    -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 "${@:3}" >/dev/null
  cmake --build "$1" -j "$(nproc)" --target "$2"
}
