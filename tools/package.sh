#!/usr/bin/env bash
# Builds rewarp without its tests, and then a tarball, a wheel and a .deb of it in build/packages.
# Arguments go to cpack. Its -G chooses packages, here also WHEEL, and its -B names another folder for them all.
set -euo pipefail
source "$(dirname "$0")/installers.sh"

generators=''
folder=$root/build/packages
cpack_flags=()
while (($# > 0)); do
  case $1 in
  -G | -B)
    (($# > 1)) || give_up "$1 needs a value."
    set -- "$1$2" "${@:3}"
    continue
    ;;
  -G*) generators=${1#-G} ;;
  -B*) folder=$(realpath -m "${1#-B}") ;;
  *) cpack_flags+=("$1") ;;
  esac
  shift
done

# package BUILD GENERATOR...
package() {
  local generator
  cmake --build "$1" -j "$(nproc)" --target installable >&2
  umask 022
  for generator in "${@:2}"; do
    if [[ $generator == WHEEL ]]; then
      python3 -B "$root/tools/packaging/wheel_file.py" "$1" "$folder"
    else
      cpack --config "$1/CPackConfig.cmake" -G "$generator" -B "$folder" "${cpack_flags[@]}"
    fi
  done
}

package_with_conda() (
  REWARP_DEPENDENCIES=conda
  source "$root/tools/setup.sh"
  configure "$root/build/portable" -DREWARP_TESTS=OFF
  package "$root/build/portable" "$@"
)

package_with_system() (
  REWARP_DEPENDENCIES=system
  source "$root/tools/setup.sh"
  [[ " $* " != *" DEB "* ]] || debian_packages dpkg-dev file
  configure "$root/build"
  package "$root/build" "$@"
)

portable=false
if [[ ${REWARP_DEPENDENCIES:-} != system ]] && { has_conda || [[ -e $root/build/conda/rewarp-packages ]]; }; then
  portable=true
fi

if [[ ! $generators ]]; then
  generators='TGZ;WHEEL'
  # It depends on the system's libraries, so it must be built with them.
  if is_debian_12 && [[ ${REWARP_DEPENDENCIES:-} != conda ]] &&
    { may_use_apt || [[ -z $(missing_debian_packages dpkg-dev file libcapnp-dev) ]]; }; then
    generators+=';DEB'
  else
    echo "The .deb is left out: it is made with the packages of Debian 12. -G DEB makes one with this system's." >&2
  fi
fi

with_conda=()
with_system=()
for generator in ${generators//;/ }; do
  if $portable && [[ $generator != DEB ]]; then
    with_conda+=("$generator")
  else
    with_system+=("$generator")
  fi
done

if ((${#with_conda[@]} > 0)); then
  package_with_conda "${with_conda[@]}"
fi
if ((${#with_system[@]} > 0)); then
  package_with_system "${with_system[@]}"
fi
$portable || echo "These packages need a system as new as this one. With micromamba, mamba or conda they need only glibc 2.28." >&2
