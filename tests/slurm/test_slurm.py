"""rewarp under a real Slurm and a real mpirun. run.sh installs them and runs this."""

import json
import os
import re
import shutil
import socket
import unittest

from campaigns import Logged
from case import GALLERY, REWARP, ROOT
from cluster import ask, cluster, end_jobs, wait_until
from emulated import Emulated

HOST = socket.gethostname()
SCRIPT = ROOT / "tools/slurm/fuzz.sbatch"
PROGRAM = GALLERY / "missing_wait_fixed"
MPIRUN = ["mpirun", "--oversubscribe", "-n", 2, *(["--allow-run-as-root"] if os.geteuid() == 0 else [])]


def setUpModule():
    unittest.enterModuleContext(cluster())


class Recording(Emulated):
    def ranks(self):
        traces = list(self.folder.glob("*.rwt"))
        self.assertEqual({self.info(trace)["ending"] for trace in traces}, {"exit"})
        self.assertEqual({self.replay(trace=trace)["outputs"]["differing"] for trace in traces}, {0})
        ranks = {trace.name: self.info(trace)["rank"] for trace in traces}
        for trace in traces:
            trace.unlink()
        return ranks

    def test_inside_and_around_each_launcher(self):
        record = [REWARP, "record", "--engine", "cpu", "-o", "job.rwt", "--"]
        for launcher in ["srun", "-n", 2], MPIRUN:
            with self.subTest(launcher[0]):
                self.command(*launcher, *record, PROGRAM)
                self.assertEqual(self.ranks(), {f"job.{HOST}.rank{rank}.rwt": rank for rank in "01"})
                self.command(*record, *launcher, PROGRAM)
                ranks = self.ranks()
                other = {"0": "1", "1": "0"}[ranks.pop("job.rwt")]
                self.assertEqual(ranks, {f"job.{HOST}.rank{other}.rwt": other})

    def test_a_batch_script_and_a_single_task_keep_the_name(self):
        record = f"{REWARP} record --engine cpu -o job.rwt -- {PROGRAM}"
        for command in ["sbatch", "--wait", "-n", 2, "--wrap", record], ["srun", "-n", 1, "sh", "-c", record]:
            self.command(*command)
            self.assertEqual(self.ranks(), {"job.rwt": "0"})


class Arrays(Logged, Emulated):
    def submit(self, array, *words):
        command = ["sbatch", "--parsable", f"--array={array}", SCRIPT, "--out", "out", "--log", "log", *words]
        return self.command(*command, REWARP=REWARP).stdout.strip()

    def finish(self):
        def is_over():
            # Slurm keeps a requeued job back for a while.
            for job in ask("squeue", "--noheader", "--array", "--states=PENDING", "--format=%i").split():
                ask("scontrol", "update", f"JobId={job}", "StartTime=now")
            return not ask("squeue", "--noheader")

        wait_until(is_over, "the array", 300)
        return self.rewarp("report", "out").stdout.splitlines()[0]

    def test_each_kind_of_array_is_one_campaign(self):
        self.emulate_until_it_passes(GALLERY / "missing_wait")
        for array in "0-2", "1-3", "2-10:4":
            with self.subTest(array):
                self.submit(array, "t.rwt", "--runs", 10)
                self.assertEqual(self.finish(), "fuzz t.rwt: 30 runs; 1 finding")
                self.assertNoOverlap(self.logged())
                shutil.rmtree(self.folder / "out")

    def test_a_task_that_failed_is_run_again_by_its_shard(self):
        self.emulate(PROGRAM)
        self.submit("0-2", "t.rwt", "--runs", 10)
        self.finish()
        [state] = self.folder.glob("out/*shard2of3.state")
        state.unlink()
        next(path for path in self.folder.glob("out/*.results") if '"shard": 2' in path.read_text()).unlink()
        job = self.submit("2", "t.rwt", "--runs", 10)
        self.assertIn("shard 2 of 3 is missing", self.finish())
        self.assertIn("Give --shard I/N", (self.folder / f"rewarp-fuzz-{job}_2.log").read_text())
        self.submit("2", "t.rwt", "--runs", 10, "--shard", "2/3")
        self.assertEqual(self.finish(), "fuzz t.rwt: 30 runs; 0 findings")

    def interrupt_both(self, job):
        """One task as by preemption, and one as by the warning of its time limit."""
        wait_until(lambda: {run["shard"] for run in self.logged()} == {0, 1}, "both tasks")
        self.command("scontrol", "requeue", f"{job}_0")
        self.command("scancel", "--batch", "--signal=USR1", f"{job}_1")

    def assertResumed(self, job):
        for task in range(2):
            self.assertRegex((self.folder / f"rewarp-fuzz-{job}_{task}.log").read_text(), "(?s)interrupted.*resuming")

    def test_tasks_that_are_requeued_go_on(self):
        self.emulate_until_it_passes(GALLERY / "missing_wait")
        job = self.submit("0-1", "t.rwt", "--runs", 3000)
        self.interrupt_both(job)
        self.assertEqual(self.finish(), "fuzz t.rwt: 6000 runs; 1 finding")
        self.assertResumed(job)
        self.assertEqual(len({json.dumps(run["rules"]) for run in self.logged()}), 5998)
        self.assertEqual(len(self.logged()), 5998)

    def test_the_task_with_the_arrays_own_id_requeues_only_itself(self):
        self.emulate(PROGRAM)
        job = self.submit("0-1", "t.rwt", "--runs", 10**9)
        self.addCleanup(end_jobs)
        wait_until(lambda: {run["shard"] for run in self.logged()} == {0, 1}, "both tasks")

        def field(task, name):
            return re.search(rf"\b{name}=(\S+)", ask("scontrol", "show", "job", f"{job}_{task}"))[1]

        self.assertEqual(field(1, "JobId"), job)
        self.command("scancel", "--batch", "--signal=USR1", f"{job}_1")
        wait_until(lambda: field(1, "Restarts") == "1", "the requeue")
        self.assertEqual((field(0, "Restarts"), field(0, "JobState")), ("0", "RUNNING"))

    def test_a_live_run_that_slurm_ends_is_no_finding(self):
        job = self.submit("0-1", "--runs", 6, "--", "sh", "-c", f"{PROGRAM} && sleep 1")
        self.interrupt_both(job)
        self.assertRegex(self.finish(), ": 12 runs; 0 findings$")
        self.assertResumed(job)
        self.assertEqual(sorted(run["chaos"] for run in self.logged()), list(range(12)))
