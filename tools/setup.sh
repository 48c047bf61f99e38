# Sourced by the other scripts: installs what is missing. Sets $root, $cuda, $cmake_flags, and $dependencies, which says
# where the compiler and the libraries come from: "system" or "conda". REWARP_DEPENDENCIES chooses that.
source "$(dirname "${BASH_SOURCE[0]}")/installers.sh"

debian_build_packages=(g++ cmake ninja-build pkg-config python3 capnproto libcapnp-dev libcli11-dev libdw-dev libedit-dev
  libfmt-dev libgtest-dev liblz4-dev libpugixml-dev libxxhash-dev libzstd-dev nlohmann-json3-dev)

# Near to Debian 12's versions. Archives and GoogleTest must not be from a newer GCC than the one that links them.
# The archives of elfutils 0.192 lack a part.
conda_build_packages=(gxx=12 binutils sysroot_linux-64=2.28 cmake=3 ninja pkg-config python=3.12 capnproto=1.0.2 cli11=2.3
  elfutils=0.191 libedit fmt=9 lz4-c=1.9 lz4-c-static pugixml=1.14 xxhash zstd zstd-static zlib liblzma-static liblzma-devel bzip2
  nlohmann_json=3.11 gtest=1.14)

conda_cuda=cuda-version=13.1

choose_dependencies() {
  if is_debian_12 && { [[ -z $(missing_debian_packages "${debian_build_packages[@]}") ]] || may_use_apt; }; then
    echo system
  elif has_conda || [[ -e $root/build/conda/rewarp-packages ]]; then
    echo conda
  else
    echo system
  fi
}

is_whole_toolkit() {
  "$1/bin/nvcc" --version 2>/dev/null | grep 'release 13\.' >/dev/null || return 1
  local header
  for header in nvtx3/nvToolsExt.h nvrtc.h cupti.h; do
    [[ -e $1/include/$header || -e $1/extras/CUPTI/include/$header ]] || return 1
  done
}

set_up_cuda() {
  local on_path
  on_path=$(type -P nvcc) && on_path=$(dirname "$(dirname "$(realpath "$on_path")")")
  for cuda in "${CUDA_HOME:-/usr/local/cuda}" "$on_path"; do
    is_whole_toolkit "$cuda" && return
  done
  cuda=$root/build/cuda
  [[ -x $cuda/bin/nvcc ]] || has_conda ||
    give_up "There is no CUDA Toolkit 13 with CUPTI, NVTX and NVRTC in ${CUDA_HOME:-/usr/local/cuda}, nor on PATH." \
      "Name one in CUDA_HOME. Or install micromamba, mamba or conda, with which this gets one from conda-forge."
  conda_environment "$cuda" "$conda_cuda" cuda-nvcc-tools "cuda-nvcc-dev_linux-64" cuda-nvvm-impl cuda-cudart-dev \
    cuda-cudart-static cuda-cupti-dev cuda-nvtx-dev cuda-driver-dev cuda-nvrtc-dev cuda-cccl cuda-profiler-api
}

# Without it CMake says what is left out.
set_up_sanitizer_api() {
  if [[ ! -e $cuda/compute-sanitizer/libsanitizer-public.so ]] && has_conda; then
    conda_packages "$root/build/sanitizer" compute-sanitizer "$conda_cuda" cuda-sanitizer-api
  fi
}

set_up_from_conda() {
  local prefix=$root/build/conda
  conda_environment "$prefix" "${conda_build_packages[@]}"
  export PATH=$prefix/bin:$PATH
  # An active environment or a cluster's modules would mix their headers and libraries in.
  unset CFLAGS CXXFLAGS LDFLAGS CPATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_RUN_PATH PKG_CONFIG_PATH
  cmake_flags+=(-DREWARP_PORTABLE=ON -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$prefix/bin/g++"
    -DPython3_EXECUTABLE="$prefix/bin/python3")
}

set_up_from_system() {
  if is_debian_12; then
    debian_packages "${debian_build_packages[@]}"
  else
    source "$root/tools/system_needs.sh"
    meet_system_needs
  fi
}

[[ $(uname -sm) == "Linux x86_64" ]] || give_up "rewarp needs Linux on x86-64, and this is $(uname -sm)."
dependencies=${REWARP_DEPENDENCIES:-$(choose_dependencies)}
[[ $dependencies =~ ^(system|conda)$ ]] || give_up "REWARP_DEPENDENCIES must be system or conda, not $dependencies."
set_up_cuda
set_up_sanitizer_api
cmake_flags=(-DREWARP_CUDA_ROOT="$cuda")
"set_up_from_$dependencies"
