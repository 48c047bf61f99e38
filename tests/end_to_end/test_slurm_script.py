"""The batch script, with stand-ins for scontrol and fuzz. tests/slurm/ runs it under a real Slurm."""

import os
import signal
import sys

from case import ROOT, Case, wait_for

# Array 36 has three tasks. As in Slurm, the last has the array's id as its own, and that id alone names them all.
JOB_IDS = ["37", "38", "36"]
SCONTROL = f"""
import os, sys
assert sys.argv[1] == "requeue"
if "REFUSE" in os.environ:
    sys.exit("Requested operation is presently disabled")
job, _, task = sys.argv[2].partition("_")
print("requeued", *([task] if task else range(3) if job == "36" else [{JOB_IDS}.index(job)]))
"""
FUZZ = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
open("started", "w").close()
signal.sigwait([signal.SIGTERM])
sys.exit(int(os.environ.get("STATUS", 0)))
"""


class Script(Case):
    def setUp(self):
        super().setUp()
        for name, text in ("scontrol", SCONTROL), ("rewarp", FUZZ):
            (self.folder / name).write_text(f"#!{sys.executable}{text}")
            (self.folder / name).chmod(0o755)

    def signal_task(self, task, number, **variables):
        variables = {"SLURM_ARRAY_JOB_ID": 36, "SLURM_ARRAY_TASK_ID": task, "SLURM_JOB_ID": JOB_IDS[task], **variables}
        path = f"{self.folder}:{os.environ['PATH']}"
        script = self.start("bash", ROOT / "tools/slurm/fuzz.sbatch", PATH=path, REWARP="", LD_PRELOAD="", **variables)
        wait_for((self.folder / "started").exists)
        (self.folder / "started").unlink()
        script.send_signal(number)
        return script.communicate(timeout=60)[0], script.returncode

    def test_a_task_near_its_limit_requeues_only_itself(self):
        for task in range(3):
            self.assertEqual(self.signal_task(task, signal.SIGUSR1), (f"requeued {task}\n", 0))
        self.assertEqual(self.signal_task(2, signal.SIGUSR1, STATUS=1), ("requeued 2\n", 1))

    def test_a_job_outside_an_array_goes_by_its_own_id(self):
        self.assertEqual(self.signal_task(0, signal.SIGUSR1, SLURM_ARRAY_JOB_ID=""), ("requeued 0\n", 0))

    def test_a_task_that_is_cancelled_or_cannot_run_is_not_requeued(self):
        self.assertEqual(self.signal_task(2, signal.SIGTERM), ("", 0))
        self.assertEqual(self.signal_task(2, signal.SIGUSR1, STATUS=4), ("", 4))

    def test_a_refused_requeue_does_not_pass_for_success(self):
        self.assertEqual(self.signal_task(2, signal.SIGUSR1, REFUSE=1), ("", 4))
