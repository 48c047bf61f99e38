"""info, dump, doctor and recover."""

import re

from case import Case


class Dump(Case):
    def test_a_launch_is_demangled_and_decoded(self):
        self.record("basic")
        allocation = self.dump(kind="allocate")[0]
        pointer = {
            "type": "unsigned int*",
            "value": allocation["details"]["address"],
            "points_to": f"#{allocation['id']}+0",
        }
        launch = self.dump(kind="launch")[0]
        self.assertEqual(launch["details"]["parameters"], [pointer, {"type": "unsigned int", "value": 7}])
        self.assertRegex(
            self.rewarp("dump", "t.rwt", "--kernel", "mix").stdout,
            r"cuLaunchKernelEx +launch mix<<<\[1,1,1\], \[64,1,1\], 0>>>\(0x\w+ <#\d+\+0>, 7\)  from .*scenario\.h:\d+",
        )

    def test_floats_and_globals_are_decoded(self):
        self.record("float-atomics", 500_000)
        self.assertEqual(self.dump(kind="launch")[0]["details"]["parameters"][1], {"type": "float", "value": 0.5})
        self.record("globals")
        self.assertEqual(self.dump("--kernel", "await")[0]["details"]["parameters"][0]["points_to"], "counters+12")

    def test_filters(self):
        self.record("threads")
        everything = self.dump()
        self.assertEqual([op["id"] for op in everything], list(range(1, self.info()["operations"] + 1)))
        self.assertEqual(self.dump("--range", "5-7"), everything[4:7])
        self.assertEqual(self.dump("--range", "5"), everything[4:5])
        self.assertEqual(self.dump("--range", "500-"), everything[499:])
        self.assertEqual(self.dump("--stream", 2), [op for op in everything if op["stream"] == 2])
        launches = [op for op in everything if op["kind"] == "launch" and op["thread"] == 3]
        self.assertEqual((self.dump("--thread", 3, "--kernel", "mi"), len(launches)), (launches, 25))
        self.assertEqual(self.dump("--kernel", "other"), [])

    def test_text_from_a_trace_stays_text(self):
        self.record("ranges")
        self.assertEqual([op["details"]["action"] for op in self.dump(kind="range")], ["push", "pop"])
        self.assertIn(r"step\x1b[2J\x0a", self.rewarp("dump", "t.rwt").stdout)


class Doctor(Case):
    def test_this_machine(self):
        self.assertIn("a test program was recorded", self.rewarp("doctor").stdout)
        self.assertIn("CUDA_ERROR_NO_DEVICE", self.rewarp("doctor", FAKE_GPUS=0).stdout)
        self.assertIn("a test program was recorded", self.rewarp("doctor", FAKE_CUPTI_TAKEN=1).stdout)

    def test_a_whole_trace_passes_where_it_cannot_run(self):
        self.record("basic")
        self.assertIn("GPU 0 fits", self.rewarp("doctor", "t.rwt").stdout)
        self.assertIn("built for compute_75", self.rewarp("doctor", "t.rwt", FAKE_ARCHITECTURE=70).stdout)


class Damage(Case):
    def test_every_verb_gives_status_3_and_the_offset(self):
        self.record("rounds", 3)
        whole = (self.folder / "t.rwt").read_bytes()
        middle = len(whole) // 2
        flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
        for content in (whole[:middle], flipped, whole + b"\0", b"", b"PK\3\4" * 100):
            (self.folder / "bad.rwt").write_bytes(content)
            for verb in ("info", "dump", "doctor", "replay"):
                done = self.rewarp(verb, "bad.rwt", status=3)
                self.assertLessEqual(int(re.search(r"offset (\d+)", done.stderr)[1]), len(content))

    def test_recovery_marks_what_is_lost_and_replay_stops_there(self):
        self.record("rounds", 3)
        content = bytearray((self.folder / "t.rwt").read_bytes())
        content[len(content) * 2 // 3] ^= 1  # in the second round's upload
        (self.folder / "t.rwt").write_bytes(content)
        self.assertIn("1 operation is lost", self.rewarp("recover", "t.rwt", "-o", "whole.rwt").stdout)
        self.assertEqual(len(self.dump(trace="whole.rwt", kind="launch")), 3)
        self.assertIn("lost", self.replay(trace="whole.rwt", status=4)["stopped"])

    def test_recovery_never_destroys_a_file(self):
        self.record("basic")
        (self.folder / "notes.txt").write_text("not a trace")
        self.assertRefused(2, "the trace itself", "recover", "t.rwt", "-o", "./t.rwt")
        self.assertRefused(3, "no whole chunk", "recover", "notes.txt", "-o", "t.rwt")
        self.assertEqual(self.info()["launches"], 1)
