#!/usr/bin/env bash
# Installs the last commit from a fresh clone, as docs/install.md says. With the clone gone, the installed rewarp must
# then record, replay and fuzz. It is a whole build, so CI does not run it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

git clone "file://$root" clone
clone/tools/build.sh installable
cmake --install clone/build --prefix "$folder/installed" --strip >/dev/null
rm -rf clone
python3 -B "$root/tests/gpu/installation.py" "$folder/installed"
