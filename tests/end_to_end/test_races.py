"""What orders threads and the host, and what does not."""

import json

from emulated import Emulated, line_of


class InsideKernels(Emulated):
    RACY = {
        "spinLock": "after reading the flag",
        "releaseAcquire": "before setting a flag",
        "volatileFlag": "before setting a flag",
        "lastBlock": "use atomics",
        "blockAtomics": "device scope",
        "sameValue": "let one thread make the store",
        "neighbourBytes": "a place of its own",
        "namedBarrier": "__syncthreads",
        "halfWarps": "__syncwarp",
        "asyncCopy": "wait for the copy",
        "bulkCopy": "wait for the copy",
        "memoryBarrier": "__sync",
        "clusterMemory": "",
    }

    def test_each_broken_kernel_races_at_its_line(self):
        for name, fix in self.RACY.items():
            with self.subTest(name):
                self.emulate("kernel_races", name)
                findings = self.fuzz("--runs", 12, status=1)["findings"]
                self.assertEqual({finding["kind"] for finding in findings}, {"race"})
                self.assertIn(line_of("kernel_races.cu", f"// {name}"), [site["line"] for site in findings[0]["sites"]])
                self.assertIn(fix, findings[0]["fix"])
                self.assertEqual(findings[0]["same_value"], name == "sameValue")
                self.assertEqual("same value" in findings[0]["summary"], name == "sameValue")
                again = self.replay("--schedule", findings[0]["schedule"], status=1)
                self.assertEqual(again["findings"][0]["kind"], "race")

    def test_no_mended_kernel_gives_a_finding(self):
        for name in [*self.RACY, "volatileLockstep", "checkThenAct"]:
            with self.subTest(name):
                self.emulate("kernel_races", name, "fixed")
                self.fuzz("--runs", 20)

    def test_an_order_that_matters_with_no_race_is_found_and_shrunk(self):
        for name in ("volatileLockstep", "checkThenAct"):
            with self.subTest(name):
                self.emulate("kernel_races", name)
                [finding] = self.fuzz(status=1)["findings"]
                self.assertEqual((finding["kind"], finding["certainty"]), ("order-dependent", "confirmed"))
                self.assertEqual([site["kernel"] for site in finding["sites"]], [name, name])
                self.assertEqual(len(json.loads((self.folder / finding["schedule"]).read_text())["rules"]), 1)
                again = self.replay("--schedule", finding["schedule"], "--runs", 100, status=1)["findings"][0]
                self.assertEqual((again["kind"], again["repeats"]["shown"]), ("order-dependent", 100))

    def test_levels_and_kernels_narrow_the_search(self):
        self.emulate("kernel_races", "halfWarps")
        self.fuzz("--levels", "threads,streams,blocks,warps")
        self.fuzz("--levels", "lanes", status=1)
        self.fuzz("--kernels", "other,another")
        self.fuzz("--kernels", "other,half", status=1)

    def test_libraries_give_no_finding(self):
        for program in ("cub_release", "groups_release", "libcudacxx_release"):
            with self.subTest(program):
                self.emulate(program)
                self.fuzz("--runs", 4)

    def test_a_shuffle_orders_earlier_reads_but_not_writes(self):
        self.emulate("kernel_races", "shuffleBetween", "fixed")
        self.fuzz()
        self.emulate("kernel_races", "shuffleBetween")
        self.fuzz(status=1)


class OnTheHost(Emulated):
    def test_each_kind_of_synchronisation_orders_threads(self):
        for name in ("mutex", "rwlock", "semaphore", "barrier", "futex", "join"):
            with self.subTest(name):
                self.emulate("host_races", name, "fixed")
                self.assertTrue(any("after" in operation for operation in self.dump()))
                self.fuzz()
                self.emulate_until_it_passes("host_races", name)
                [finding] = self.fuzz(status=1)["findings"]
                self.assertEqual((finding["kind"], finding["certainty"]), ("race", "possible"))
                self.fuzz("--levels", "streams")

    def test_threads_keep_their_order_where_synchronisation_was_not_recorded(self):
        self.emulate_until_it_passes("host_races", "mutex", flags=["--host-sync", "off"])
        self.assertNotIn("host_sync_observed", self.info())
        self.fuzz()

    def test_the_host_races_only_on_the_bytes_in_flight(self):
        for name, access in [("managed", "write"), ("lastUpload", "write"), ("besideDownload", "read")]:
            with self.subTest(name):
                self.emulate("host_races", name, "fixed")
                self.fuzz()
                self.emulate_until_it_passes("host_races", name)
                [finding] = self.fuzz(status=1)["findings"]
                self.assertEqual((finding["certainty"], finding["sites"][1]["access"]), ("confirmed", access))
                self.assertIn("the host", finding["summary"])
                self.replay("--schedule", finding["schedule"], status=1)

    def test_the_program_keeps_its_own_handler_for_faults(self):
        self.assertEqual(self.emulate("host_races", "besideDownload", "fixed").stdout, "1\n1\n0\nown handler\n")

    def test_host_reads_can_be_left_unwatched(self):
        self.emulate("host_races", "besideDownload", flags=["--host-reads", "off"])
        self.assertEqual(self.dump(kind="host_read"), [])

    def test_a_flag_in_memory_orders_streams(self):
        self.emulate("host_races", "flag", "fixed")
        self.assertIn("1 conflict is not reported", self.fuzz()["notes"][0])
        self.emulate("host_races", "flag")
        self.fuzz(status=1)

    def test_correct_programs_give_no_finding(self):
        for program in ("streams", "streams_per_thread", "graphs", "memory"):
            with self.subTest(program):
                self.emulate(program)
                self.fuzz("--runs", 8)
