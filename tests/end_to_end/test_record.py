import shutil
import signal
import stat
import time

from case import BUILD, REWARP, SCENARIO, Case


class PassThrough(Case):
    def test_input_output_arguments_and_status(self):
        script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 7'
        arguments = ["-o", "", "[a,b]", "--", "--help", "++"]
        done = self.rewarp("record", "--", "sh", "-c", script, "sh", *arguments, stdin="in", status=7)
        self.assertEqual(done.stdout, "in" + "".join(f"[{word}]" for word in arguments))
        self.assertRegex(
            done.stderr,
            "^rewarp: recording on the GPU\noops\nrewarp: no trace was written: the program never used CUDA",
        )
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_the_program_may_follow_without_dashes(self):
        self.rewarp("record", SCENARIO, "rounds", 2)
        self.assertEqual(self.info("scenario.rwt")["launches"], 2)

    def test_a_signal_to_the_recorder_reaches_the_program(self):
        recorder = self.start(REWARP, "record", "-o", "t.rwt", "--", SCENARIO, "paused")
        recorder.stdout.readline()
        recorder.terminate()
        self.assertEqual(recorder.wait(), 128 + signal.SIGTERM)
        self.assertEqual((self.info()["ending"], self.info()["ending_code"]), ("signal", signal.SIGTERM))

    def test_the_recorders_own_failures(self):
        self.assertRefused(125, "cannot run ./gone", "record", "--", "./gone")
        self.assertRefused(125, "cannot write no/t.rwt", "record", "-o", "no/t.rwt", "--", SCENARIO, "basic")
        cupti = "--capture", "cupti"
        self.assertRefused(125, "already injected", "record", *cupti, SCENARIO, "basic", CUDA_INJECTION64_PATH="x.so")
        self.assertRefused(125, "already injected", "record", "--", REWARP, "record", "-o", "t.rwt", SCENARIO, "basic")
        done = self.record("basic", flags=cupti, status=125, FAKE_CUPTI_TAKEN=1)
        self.assertIn("another tool holds CUPTI", done.stderr)
        self.assertEqual(done.stdout, self.command(SCENARIO, "basic").stdout)


class Content(Case):
    def test_the_file_is_private_and_has_only_cudas_variables(self):
        (self.folder / "t.rwt").touch(0o666)
        self.record("basic", CUDA_VISIBLE_DEVICES="0", CUDA_API_TOKEN="secret", PASSWORD="secret")
        self.assertEqual(stat.S_IMODE((self.folder / "t.rwt").stat().st_mode), 0o600)
        self.assertIn("CUDA_VISIBLE_DEVICES=0", self.info()["environment"])
        self.assertNotIn("secret", str(self.info()))

    def test_failed_calls_keep_their_result(self):
        self.record("basic")
        self.assertEqual([(op["call"], op["result"]) for op in self.dump(kind="failed")], [("cuMemAlloc_v2", 2)])

    def test_failed_polls_are_folded(self):
        self.record("waiting-kernel", 5000)
        polls = [op["details"]["repeats"] + 1 for op in self.dump(kind="query") if op["result"] != 0]
        self.assertEqual(polls, [1, 4999])

    def test_launches_equal_the_kernels_that_ran(self):
        self.record("rounds", 9)
        self.assertIsNone(self.info()["kernels_run"])
        self.record("rounds", 9, flags=["--device-order", "always"])
        self.assertEqual((self.info()["launches"], self.info()["kernels_run"]), (9, 9))

    def test_the_device_order_pauses_once_when_a_stream_has_long_been_alone(self):
        for steps, mode, untimed in (4, "auto", 0), (7, "auto", 2000), (7, "always", 0):
            with self.subTest(steps=steps, mode=mode):
                self.record("mostly-alone", steps, flags=["--device-order", mode])
                info = self.info()
                self.assertEqual(info["launches"] - info["kernels_run"], untimed)
                self.rewarp("replay", "t.rwt")

    def test_kept_bytes_have_a_cap(self):
        self.record("basic", flags=["--keep-bytes", 10])
        self.assertEqual(self.dump(kind="download")[0]["payload_bytes"], 10)
        self.assertEqual(self.replay()["outputs"]["differing"], 0)

    def test_each_process_that_gives_work_has_a_trace(self):
        self.rewarp("record", "-o", "t.rwt", "--", "sh", "-c", f"{SCENARIO} idle; {SCENARIO} forks", RANK=3)
        launches = {path.name: self.info(path)["launches"] for path in self.folder.iterdir()}
        self.assertEqual(launches.pop("t.rwt"), 1)
        self.assertEqual(sorted(launches.values()), [2, 3])
        for name in launches:
            self.assertRegex(name, r"^t\..*\.rank3(\.2)?\.rwt$")
            self.assertEqual(self.replay(trace=name)["outputs"]["differing"], 0)

    def test_an_installed_tree_can_be_moved(self):
        self.command("cmake", "--install", BUILD, "--prefix", self.folder / "first", "--strip")
        rewarp = shutil.move(self.folder / "first", self.folder / "second tree") / "bin/rewarp"
        self.command(rewarp, "record", "-o", "t.rwt", "--", SCENARIO, "basic")
        self.command(rewarp, "replay", "t.rwt")
        libraries = self.command(
            "ldd", rewarp, *rewarp.parent.parent.glob("lib/rewarp/librewarp*"), LD_LIBRARY_PATH=""
        ).stdout
        outside = {
            line.split(".so")[0].strip()
            for line in libraries.splitlines()
            if "=>" in line and "second tree" not in line
        }
        self.assertLessEqual(
            outside, {"libc", "libm", "libdl", "librt", "libutil", "libpthread", "libgcc_s", "libstdc++"}
        )
        self.assertNotIn("cupti", self.command("ldd", rewarp).stdout)


class Accidents(Case):
    def test_a_killed_program_loses_no_completed_call(self):
        printed = self.record("killed", 1500, status=128 + signal.SIGKILL).stdout  # more than the ring holds
        self.assertEqual(len(printed.split()), 1500)
        self.assertEqual(self.info()["ending"], "signal")
        self.assertEqual(self.replay()["outputs"], {"checked": 1500, "differing": 0, "rounding": 0})

    def test_the_call_that_never_returned_is_named(self):
        self.record("killed-in-sync", status=128 + signal.SIGALRM)
        self.assertEqual([call["call"] for call in self.info()["open_calls"]], ["cuCtxSynchronize"])
        self.assertEqual(self.dump()[-1]["kind"], "sync")

    def test_the_program_outlives_the_supervisor(self):
        recorder = self.start(REWARP, "record", "-o", "t.rwt", "--", SCENARIO, "paused", 1500)
        deadline = time.monotonic() + 60
        while (
            self.rewarp("recover", "t.rwt", "-o", "early.rwt", status=None).returncode != 0
            or self.info("early.rwt")["downloads"] < 5
        ):
            self.assertLess(time.monotonic(), deadline, "the first rounds never reached the file")
        recorder.kill()
        self.assertEqual(len(recorder.communicate("\n", timeout=60)[0].split()), 1505)
        self.assertRefused(3, "rewarp recover", "info", "t.rwt")
        self.rewarp("recover", "t.rwt", "-o", "whole.rwt")
        self.assertEqual(self.info("whole.rwt")["ending"], "cut")
        self.assertEqual(self.replay(trace="whole.rwt")["outputs"], {"checked": 5, "differing": 0, "rounding": 0})

    def test_a_size_limit_leaves_the_start_of_the_run(self):
        done = self.command(
            "prlimit", f"--fsize={40 << 20}", REWARP, "record", "-o", "t.rwt", "--", SCENARIO, "rounds", 1500
        )
        self.assertIn("The recording ends here", done.stderr)
        self.assertEqual(len(done.stdout.split()), 1500)
        self.assertEqual(self.info()["ending"], "cut")
        self.assertGreater(self.replay()["outputs"]["checked"], 100)
