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

# The traps come first: Slurm may send its warning a minute early, which for a short limit is at once.
fuzzer=
stopped=false
warned=false
stop() {
  stopped=true
  [[ -z $fuzzer ]] || kill -TERM "$fuzzer" 2>/dev/null
}
trap 'warned=true; stop' USR1
trap stop TERM

"${REWARP:-rewarp}" fuzz --resume "$@" &
fuzzer=$!
if $stopped; then stop; fi
# A trap ends a wait early. Once the fuzzer has been reaped, bash still knows its status.
while kill -0 "$fuzzer" 2>/dev/null; do wait "$fuzzer"; done
wait "$fuzzer"
status=$?
fuzzer=

# Slurm requeues a job that it preempts, but not one whose time is up.
if $warned && ((status <= 1)); then
  # One task has the array's own id as its SLURM_JOB_ID, and to scontrol that id means all tasks.
  task=$SLURM_JOB_ID
  [[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
  if ! scontrol requeue "$task"; then
    echo "fuzz.sbatch: $task is unfinished and may not have been requeued; submit the array again to go on" >&2
    ((status == 1)) || status=4
  fi
fi
exit $status
