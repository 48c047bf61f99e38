#!/usr/bin/env bash
# Builds rewarp without its tests, and then a .deb and a tarball of it in build/packages. Arguments go to cpack.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
debian_packages dpkg-dev file
"$root/tools/build.sh" installable
umask 022
cpack --config "$root/build/CPackConfig.cmake" "$@"
