"""Arrays, textures and surfaces, emulated and replayed. test_differential.py holds their arithmetic against a GPU."""

from emulated import Emulated, line_of


class Textures(Emulated):
    def test_the_runtime_api(self):
        self.assertRightAndReplayed("textures", 6)

    def test_a_snapshot_and_a_trimmed_trace_keep_arrays_and_objects(self):
        self.emulate("textures", "surfaces")
        fourth = self.dump("--kernel", "mirror")[3]["id"]
        self.rewarp("trim", "t.rwt", "--range", f"{fourth}-", "-o", "trimmed.rwt")
        self.emulate("textures", "surfaces", flags=("--launches", "4-"))
        for trace in ("t.rwt", "trimmed.rwt"):
            with self.subTest(trace):
                self.assertEqual(self.info(trace)["launches"], 3)
                self.assertEqual(self.replay(trace=trace)["outputs"], {"checked": 1, "differing": 0, "rounding": 0})

    def test_a_bad_access_is_a_fault_that_names_its_cause(self):
        for case, words in {
            "overrun": "illegal read of 4 bytes at 0x[0-9a-f]+, 0 bytes past the end of the allocation of 128 bytes",
            "destroyed-texture": "the texture object 64, which was never created or is destroyed",
            "freed-array": "4 bytes into the freed array of 256 bytes",
            "beyond-surface": r"illegal write of 4 bytes at \(256,0,0\) of a surface of 256 bytes by 1 by 1",
        }.items():
            with self.subTest(case):
                self.assertRegex(self.emulate("textures", case, status=2).stderr, words)
                self.assertRegex(self.replay(status=1)["findings"][0]["summary"], words)

    def test_threads_race_on_a_surface(self):
        self.emulate("textures", "thread-race")
        (race,) = self.fuzz("--runs", 5, status=1)["findings"]
        lines = {line_of("textures.cu", words) for words in ("surf1Dread", "surf1Dwrite")}
        self.assertEqual({site["line"] for site in race["sites"]}, lines)

    def test_a_texture_races_with_a_kernel_that_writes_its_memory(self):
        self.emulate("textures", "stream-race")
        (race,) = self.fuzz("--runs", 5, status=1)["findings"]
        self.assertEqual((race["kind"], race["certainty"]), ("race", "confirmed"))
        self.assertEqual({site["kernel"] for site in race["sites"]}, {"setFirst", "fetch"})

    def test_ordered_uses_are_no_race(self):
        self.emulate("textures")
        self.assertEqual(self.fuzz("--runs", 5)["findings"], [])
