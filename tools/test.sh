#!/usr/bin/env bash
# Builds everything and runs the tests that need no GPU. Arguments go to ctest.
set -euo pipefail
tools=$(dirname "$0")
source "$tools/setup.sh"
debian_packages chromium fonts-dejavu-core  # the HTML report is tested in a browser
debian_packages dpkg-dev file groff-base zsh  # and the packages are built and read
"$tools/build.sh"
echo "The GPU checks are not run here: see tests/gpu/run.py." >&2
ctest --test-dir "$tools/../build" -j "$(nproc)" --output-on-failure "$@"
