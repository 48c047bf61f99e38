#!/bin/bash
# Runs one campaign as a job array, a shard to a task. The arguments are those of `rewarp fuzz`:
#
#   sbatch --array=0-15 --gpus=1 fuzz.sbatch job.rwt --runs 1000 --out findings
#   rewarp report findings
#
# A task that is preempted or near its time limit saves its state, and goes on when it runs again. To submit the array
# again finishes whatever is left. REWARP names the command if it is not on the PATH.
#
#SBATCH --job-name=rewarp-fuzz
#SBATCH --array=0-7
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --output=rewarp-fuzz-%A_%a.log
#SBATCH --open-mode=append
set -u

"${REWARP:-rewarp}" fuzz --resume "$@" &
fuzzer=$!
warned=false
trap 'warned=true; kill -TERM $fuzzer' USR1
trap 'kill -TERM $fuzzer' TERM
while :; do
  wait $fuzzer
  status=$?
  # A trap ends the wait early. Once it has been reaped, bash still knows its status.
  kill -0 $fuzzer 2>/dev/null || { wait $fuzzer; status=$?; break; }
done

# Slurm requeues a job that it preempts, but not one whose time is up.
if $warned && ((status <= 1)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
