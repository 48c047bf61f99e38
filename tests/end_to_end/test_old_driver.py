"""A driver for CUDA 12, which lacks some of rewarp's functions."""

from case import OLD_DRIVER, Case

OLD = {"LD_PRELOAD": OLD_DRIVER, "FAKE_CUDA_VERSION": 12040}


class OldDriver(Case):
    def test_hooks_record_on_it_as_on_a_new_one(self):
        for scenario in ("basic", "callbacks", "graph", "stream-values"):
            with self.subTest(scenario):
                printed = self.record(scenario).stdout
                calls = [op["call"] for op in self.dump()]
                done = self.record(scenario, **OLD)
                self.assertIn("recording on the GPU", done.stderr)
                self.assertEqual((done.stdout, [op["call"] for op in self.dump()]), (printed, calls))
                self.assertEqual((self.info()["unsupported"], self.info()["cuda_version"]), ([], 12040))
                self.assertEqual(self.replay()["outputs"]["differing"], 0)

    def test_the_trace_says_that_it_has_no_device_order(self):
        self.record("events", 1, **OLD)
        self.assertIn("does not serve this driver", self.info()["remarks"][0])

    def test_what_needs_a_missing_function_names_it(self):
        said = self.record("mostly-alone", 7, flags=["--launches", "3-"], **OLD).stderr
        self.assertIn("the NVIDIA driver lacks cuCtxRecordEvent", said)

    def test_it_replays_only_when_asked_for(self):
        self.record("basic")
        self.assertIn("CUDA 12.4, which serves to record", self.rewarp("doctor", **OLD).stdout)
        self.assertEqual(self.replay(LD_PRELOAD=OLD_DRIVER)["engine"], "gpu")
        self.assertEqual(self.replay("--engine", "gpu", **OLD)["engine"], "gpu")

    def test_an_even_older_one_is_left_alone(self):
        older = OLD | {"FAKE_CUDA_VERSION": 11080}
        self.assertIn("is for CUDA 11.8: rewarp needs 580", self.rewarp("doctor", status=None, **older).stdout)
        self.assertIn("no GPU here", self.rewarp("record", "--", "true", **older).stderr)
