# What a build needs of a system that is not Debian 12 and has no conda. Sourced by setup.sh.

has_version() { # has_version OLDEST COMMAND...
  local version
  version=$("${@:2}" 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)*' | sed -n 1p) || return 1
  printf '%s\n' "$1" "$version" | sort -CV
}

has_header() {
  "${CXX:-c++}" -E -x c++ - &>/dev/null <<<"#if !__has_include(<$1>)"$'\n#error\n#endif'
}

has_module() { pkg-config --exists "$@" 2>/dev/null; }

# need WHAT DEBIAN_PACKAGE FEDORA_PACKAGE TEST...
need() {
  "${@:4}" && return
  lacking+=("  $1")
  lacking_on_debian+=("$2")
  lacking_on_fedora+=("$3")
}

find_what_lacks() {
  lacking=() lacking_on_debian=() lacking_on_fedora=()
  need "GCC 12 or newer, as c++ or in CXX" g++ gcc-c++ has_version 12 "${CXX:-c++}" -dumpversion
  need "CMake 3.25 or newer" cmake cmake has_version 3.25 cmake --version
  need "Python 3.10 or newer" python3 python3 has_version 3.10 python3 --version
  need Ninja ninja-build ninja-build has ninja
  need pkg-config pkg-config pkgconf-pkg-config has pkg-config
  need "Cap'n Proto's compiler" capnproto capnproto has capnp
  need "Cap'n Proto 0.9 or newer" libcapnp-dev capnproto-devel has_module 'capnp >= 0.9'
  need CLI11 libcli11-dev cli11-devel has_header CLI/CLI.hpp
  need "libdw and libelf of elfutils" libdw-dev elfutils-devel has_module libdw libelf
  need libedit libedit-dev libedit-devel has_module libedit
  need "fmt 9 or newer" libfmt-dev fmt-devel has_module 'fmt >= 9'
  need GoogleTest libgtest-dev gtest-devel has_header gtest/gtest.h
  need LZ4 liblz4-dev lz4-devel has_module liblz4
  need pugixml libpugixml-dev pugixml-devel has_header pugixml.hpp
  need xxHash libxxhash-dev xxhash-devel has_module libxxhash
  need Zstandard libzstd-dev libzstd-devel has_module libzstd
  need "JSON for Modern C++" nlohmann-json3-dev json-devel has_header nlohmann/json.hpp
}

# Then its libraries are too old as well, and installing them would not help.
apt_has_old_compiler() {
  local version
  version=$(apt-cache show --no-all-versions g++ 2>/dev/null | sed -n 's/^Version: \([0-9]*:\)\?//p') &&
    [[ $version ]] && ! has_version 12 echo "$version"
}

meet_system_needs() {
  find_what_lacks
  if ((${#lacking[@]} > 0)) && may_use_apt && ! apt_has_old_compiler; then
    debian_packages "${lacking_on_debian[@]}"
    find_what_lacks
  fi
  ((${#lacking[@]} > 0)) || return 0
  local advice=()
  if ! has apt-get; then
    advice=("Fedora calls them: ${lacking_on_fedora[*]}")
  elif apt_has_old_compiler; then
    advice=("This system's own packages are too old.")
  else
    advice=("apt calls them: ${lacking_on_debian[*]}")
  fi
  give_up "The build needs these, the libraries with their headers:" "${lacking[@]}" "${advice[@]}" \
    "Or install micromamba, mamba or conda. With one of those this gets all of them from conda-forge, and needs no root."
}
