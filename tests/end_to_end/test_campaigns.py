"""Campaigns that are spread over workers, split into shards, or stopped and resumed."""

import json
import os
import signal
from collections import Counter

from campaigns import Logged
from case import GALLERY, REWARP, SCENARIO
from emulated import Emulated


def array_task(task, tasks):
    """The variables that Slurm sets. It gives a list the step 1."""
    step = tasks.step if isinstance(tasks, range) else 1
    values = {"ID": task, "MIN": min(tasks), "MAX": max(tasks), "COUNT": len(tasks), "STEP": step}
    return {f"SLURM_ARRAY_TASK_{name}": value for name, value in values.items()}


class Shards(Logged, Emulated):
    def split(self, count, *flags, status=None):
        shards = (f"{index}/{count}" for index in range(count))
        return [self.fuzz("--shard", one, "--log", "log", "--out", "out", *flags, status=status) for one in shards]

    def test_no_two_shards_make_the_same_schedule(self):
        for name in "missing_wait", "missing_barrier", "shared_event":
            self.emulate_until_it_passes(GALLERY / name)
            for flags in [], ["--levels", "threads,streams"], ["--strategy", "starve", "--levels", "streams,warps"]:
                with self.subTest(name=name, flags=flags):
                    (self.folder / "log").write_text("")
                    reports = self.split(3, "--runs", 12, *flags)
                    self.assertEqual(len(self.logged()), sum(report["runs"] - 1 for report in reports))
                    self.assertNoOverlap(self.logged())

    def test_the_shards_together_make_each_schedule_of_a_campaign_that_has_few(self):
        self.emulate_until_it_passes(GALLERY / "missing_wait")
        for flags in ["--strategy", "directed"], ["--strategy", "starve", "--levels", "streams"]:
            with self.subTest(flags):
                for name in "log", "whole":
                    (self.folder / name).write_text("")
                self.fuzz("--log", "whole", *flags, status=1)
                self.split(4, *flags)
                whole, parts = (sorted(str(run["rules"]) for run in self.logged(name)) for name in ("whole", "log"))
                self.assertTrue(whole)
                self.assertEqual(parts, whole)
        self.assertEqual(self.rewarp("report", "out").stdout.count("race (confirmed)"), 1)

    def test_no_shard_ends_early_while_threads_can_be_shuffled_anew(self):
        self.emulate(GALLERY / "lock_order_fixed")
        self.assertEqual([report["runs"] for report in self.split(5, "--runs", 40, status=0)], [40] * 5)

    def test_a_conflict_that_a_flag_orders_is_a_finding_of_no_shard(self):
        self.emulate("host_races", "flag", "fixed")
        self.split(3, "--runs", 6, status=0)

    def test_the_report_merges_folders_and_names_the_shards_that_it_lacks(self):
        self.emulate(GALLERY / "lock_order")
        reports = [self.fuzz("--shard", f"{i}/5", "--runs", 10**4, "--out", f"out{i}", status=1) for i in range(2)]
        runs = sum(report["runs"] for report in reports)
        count = sum(report["findings"][0]["count"] for report in reports)
        text = self.rewarp("report", "out0", "out1", "out1").stdout
        self.assertIn(f"fuzz t.rwt: {runs} runs; 1 finding; stopped early: shards 2-4 of 5 are missing\n", text)
        self.assertEqual((text.count("seen: "), text.count(f"seen: {count} times")), (1, 1))

        self.stop_after(1, signal.SIGTERM, self.folder / "t.rwt", "--shard", "4/5", "--runs", 10**9, "--out", "out3")
        for form in "text", "html", "sarif", "junit":
            self.assertIn(
                "shards 2-3 of 5 are missing; shard 4 of 5 is unfinished: it was interrupted",
                self.rewarp("report", "out0", "out1", "out3", "--format", form).stdout,
            )

    def test_a_shard_that_was_killed_is_reported_with_what_it_had_found(self):
        self.emulate_until_it_passes(GALLERY / "missing_barrier")
        process = self.start(REWARP, "fuzz", "t.rwt", "--shard", "0/2", "--runs", 10**9)
        while "1 finding" not in process.stderr.readline():
            self.assertIsNone(process.poll())
        process.kill()
        self.assertRegex(self.rewarp("report", "rewarp-out").stdout, "1 finding.*shard 0 of 2 is unfinished.*killed")

    def test_a_task_of_a_job_array_takes_its_shard_from_slurm(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        for tasks in range(3), range(1, 4), range(2, 11, 4):
            (self.folder / "log").write_text("")
            for task in tasks:
                self.fuzz("--runs", 2, "--log", "log", **array_task(task, tasks))
            self.assertEqual(sorted(run["shard"] for run in self.logged()), [0, 1, 2])
        for words, variables in [
            ("not evenly spaced", array_task(4, [1, 4, 9])),
            ("task 3 is alone", array_task(3, [3])),
            ("SLURM_ARRAY_TASK_MIN is no number", {"SLURM_ARRAY_TASK_ID": 1}),
        ]:
            self.assertRefused(2, words, "fuzz", "t.rwt", **variables)
            self.fuzz("--runs", 2, "--log", "log", "--shard", "5/7", **variables)
            self.assertEqual(self.logged()[-1]["shard"], 5)


class Resuming(Logged, Emulated):
    def test_a_campaign_that_is_stopped_again_and_again_ends_as_an_unbroken_one(self):
        for name, how in [
            ("lock_order", signal.SIGTERM),
            ("missing_wait", signal.SIGINT),
            ("lockstep", signal.SIGKILL),
        ]:
            with self.subTest(name):
                self.emulate_until_it_passes(GALLERY / name)
                flags = ["--runs", 100, "--jobs", 2, "--out", name]
                unbroken = self.fuzz(*flags, "--log", f"{name}.log", status=1)
                (self.folder / "log").write_text("")
                for runs in 1, 2, 3, 30, 60:
                    self.stop_after(runs, how, "t.rwt", "--resume", *flags)
                self.assertEqual(self.fuzz("--resume", *flags, "--log", "log", status=1), unbroken)
                log = self.logged()
                if how == signal.SIGKILL:  # it may come before the latest runs are saved
                    log = list({run["run"]: run for run in log}.values())
                self.assertEqual(log, self.logged(f"{name}.log"))

    def test_it_goes_on_after_a_kill_or_its_time_with_no_foresight(self):
        self.emulate_until_it_passes(GALLERY / "missing_wait")
        first = self.fuzz("--time", 2, status=1)
        self.stop_after(200, signal.SIGKILL, "t.rwt", "--resume", "--runs", 10**9)
        self.assertEqual(self.logged()[0]["run"], first["runs"] + 1)
        last = self.fuzz("--resume", "--runs", 1, status=1)
        self.assertGreaterEqual(last["runs"], first["runs"])
        self.assertEqual((last["findings"], last["stopped"]), (first["findings"], None))

    def test_a_finished_campaign_can_be_extended_and_one_without_resume_leaves_no_state(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        for runs in 5, 5, 9:
            self.assertEqual(self.fuzz("--resume", "--runs", runs, "--log", "log")["runs"], runs)
        self.assertEqual([run["run"] for run in self.logged()], list(range(2, 10)))
        self.assertIn("starting over", self.rewarp("fuzz", "t.rwt", "--runs", 3).stderr)
        self.assertEqual(list(self.folder.glob("rewarp-out/*")), [])

    def test_a_state_that_is_damaged_or_another_campaigns_is_refused_and_kept(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        self.fuzz("--resume", "--runs", 3)
        [path] = self.folder.glob("rewarp-out/*.state")
        whole = path.read_bytes()
        for words, *flags in [
            ('--strategy was "mix", and now is "pct"', "--strategy", "pct"),
            ('now is "streams"', "--levels", "streams"),
            ("--resident-blocks was", "--resident-blocks", 1),
            ("with --seed 0 and 1 shard, and this one has --seed 7", "--seed", 7),
            ("--shard I/1", "--shard", "1/2"),
        ]:
            self.assertRefused(3, words, "fuzz", "t.rwt", "--resume", *flags)
        for damaged in b"", whole[:20], whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1]), b"{}" * 100:
            path.write_bytes(damaged)
            self.assertRefused(3, f"{path.name}: it is damaged", "fuzz", "t.rwt", "--resume")
        path.write_bytes(whole)
        self.emulate(GALLERY / "missing_wait_fixed")
        self.assertRefused(3, "its trace was", "fuzz", "t.rwt", "--resume")
        self.assertEqual(path.read_bytes(), whole)

    def test_a_folder_that_cannot_be_written_costs_only_the_state(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        done = self.rewarp("fuzz", "t.rwt", "--runs", 20, "--out", "t.rwt/out")
        self.assertEqual(
            (done.stderr.count("state is not saved"), done.stdout.splitlines()[-1]), (1, "20 runs; 0 findings")
        )

    def test_live_shards_have_their_own_seeds_and_resume(self):
        for shard in "0/2", "1/2":
            words = ["--resume", "--runs", 6, "--shard", shard, "--", GALLERY / "missing_wait"]
            stopped = self.stop_after(len(self.logged()) + 3, signal.SIGTERM, *words)
            report = json.loads(self.rewarp("fuzz", "--json", "--log", "log", *words, status=None).stdout)
            self.assertEqual((report["runs"], report["stopped"]), (6, None))
            self.assertLessEqual(set(stopped["kept_traces"]), set(report["kept_traces"]))
            self.assertEqual([finding["kind"] for finding in report["findings"]], ["race"])
        self.assertEqual(sorted(run["chaos"] for run in self.logged()), list(range(12)))
        failed = {f"chaos-{run['chaos']}" for run in self.logged() if run["status"]}
        self.assertEqual({path.name for path in self.folder.glob("rewarp-out/chaos-*")}, failed)
        self.assertIn(": 12 runs; 1 finding\n", self.rewarp("report", "rewarp-out").stdout)


class Workers(Logged):
    def opened(self, *flags, **variables):
        """How many processes opened each GPU, and what was said."""
        (self.folder / "gpus").write_text("")
        said = self.rewarp("fuzz", "t.rwt", *flags, FAKE_GPUS=4, FAKE_GPU_LOG="gpus", status=1, **variables).stderr
        return Counter(map(int, (self.folder / "gpus").read_text().split())), said

    def test_workers_spread_over_the_gpus_that_can_run_the_trace(self):
        self.record("markup", 20)
        opened, said = self.opened()
        self.assertIn("on GPUs 0, 1, 2, 3, with up to 4 workers", said)
        self.assertGreaterEqual(min(opened[gpu] for gpu in range(4)), 2)  # once is only to ask

        opened, said = self.opened("--jobs", 4, FAKE_FULL_GPUS=0b0001, FAKE_OTHER_GPUS=0b0100)
        self.assertRegex(said, "(?s)GPU 0 is skipped: .* memory free.*GPU 2 is skipped: it is another kind")
        self.assertEqual((opened[0], opened[2]), (1, 1))
        self.assertGreaterEqual(min(opened[1], opened[3]), 3)

        self.assertEqual(set(self.opened("--device", 2, "--jobs", 2)[0]), {2})
        self.assertRefused(4, "of memory free", "fuzz", "t.rwt", FAKE_GPUS=2, FAKE_FULL_GPUS=0b11)

    def test_live_runs_get_a_gpu_each_on_request(self):
        command = ["--", "sh", "-c", f"echo $CUDA_VISIBLE_DEVICES >>seen; exec {SCENARIO} basic"]
        for flags, expected in ([], ["5,7", "5,7"]), (["--jobs", "all"], ["5", "7"]):
            (self.folder / "seen").write_text("")
            self.rewarp("fuzz", "--runs", 2, *flags, *command, FAKE_GPUS=2, CUDA_VISIBLE_DEVICES="5,7")
            self.assertEqual(sorted((self.folder / "seen").read_text().split()), expected)


class Cores(Emulated):
    def test_the_cpu_engine_takes_the_cores_that_it_was_given(self):
        self.emulate(GALLERY / "missing_wait_fixed")
        cores = sorted(os.sched_getaffinity(0))[:2]
        if len(cores) < 2:
            self.skipTest("needs two cores")
        for given, variables, several in (
            (cores, {}, True),
            (cores[:1], {}, False),
            (cores, {"SLURM_CPUS_PER_TASK": 1}, False),
        ):
            command = ["taskset", "-c", ",".join(map(str, given)), REWARP, "fuzz", "t.rwt", "--runs", 2]
            self.assertEqual("with up to 2 workers" in self.command(*command, **variables).stderr, several)

    def test_a_trace_that_hangs_is_explored_only_on_request(self):
        self.emulate(GALLERY / "endless_loop", status=124)
        self.assertEqual([self.fuzz(*flags, status=1)["runs"] for flags in ([], ["--runs", 2])], [1, 2])
