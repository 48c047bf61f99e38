#!/usr/bin/env bash
# Tests job arrays and launchers on a private Slurm of one node, which it sets up and takes down. It needs a build.
set -euo pipefail
source "$(dirname "$0")/../../tools/setup.sh"
debian_packages slurmctld slurmd slurm-client munge openmpi-bin
cd "$root/tests/slurm"
PYTHONPATH=$root/tests/end_to_end exec python3 -B -m unittest -v "${@:-test_slurm}"
