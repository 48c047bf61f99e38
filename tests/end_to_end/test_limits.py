"""Small files that ask too much. Memory and processor time are capped, so only a refusal in good time passes."""

import json
import subprocess
import tempfile
from pathlib import Path

from case import BUILD, FROZEN, REWARP, Case

CAPPED = ("prlimit", f"--as={512 << 20}", "--cpu=20", "--core=0", REWARP)
READS = [("info",), ("dump", "--stream", 999_999)]
RUNS = [("doctor",), ("export", "-o", "t.json"), ("replay", "--engine", "cpu"), ("fuzz", "--engine", "cpu")]

# Of the traces that tests/format/container/hostile_traces.cc writes, with the words that name each one's cause.
OVER_A_LIMIT = {
    "many_full_chunks": "bytes of unpacked messages",
    "huge_count": "operations, and may have 1048576",
    "many_operations": "has 1000000000 operations",
    "many_blocks": "has 16384000 events of blocks",
    "long_list": "2000000 entries in lists",
    "long_ending": "the ending has 1100000 entries in lists",
    "many_parameters": "100000 bytes of parameters",
    "large_parameters": "1048576 bytes of parameters",
    "claimed_payload": "bytes of data for its blobs to hold",
    "huge_download": "bytes in one extent",
    "huge_fill": "bytes in one extent",
    "wrapping_copy": "bytes in one extent",
    "huge_graph": "4294967295 graph nodes",
    "huge_module": "bytes of code",
    "huge_kept_download": "kept bytes",
    "many_threads": "262145 host threads",
    "many_streams": "65537 streams alive",
    "many_node_launches": "launched graph nodes or edges",
    "many_edge_launches": "launched graph nodes or edges",
}
ONE_BAD_CHUNK = {
    "large_chunk": "over the limit of 64 MiB",
    "large_notes": "over the limit of 16 MiB",
    "large_blob": "over the limit of 1 MiB",
    "deep_message": "too deeply-nested",
}


class Capped(Case):
    def assertRefusedInTime(self, status, words, *arguments):
        with self.subTest(arguments):
            self.assertIn(words, self.command(*CAPPED, *arguments, status=status).stderr)


class Traces(Capped):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="rewarp-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.traces = Path(folder.name)
        subprocess.run([BUILD / "tests/hostile_traces", cls.traces], check=True)

    def trace(self, name):
        return self.traces / f"{name}.rwt"

    def test_every_verb_names_the_limit(self):
        for name, words in OVER_A_LIMIT.items():
            for verb in [*READS, *RUNS, ("recover", "-o", "whole.rwt"), ("diff", FROZEN / "v1/emulated.rwt")]:
                self.assertRefusedInTime(3, words, *verb, self.trace(name))
        self.assertFalse((self.folder / "whole.rwt").exists())

    def test_a_chunk_that_cannot_be_read_is_damage(self):
        for name, words in ONE_BAD_CHUNK.items():
            for verb in READS + RUNS:
                self.assertRefusedInTime(3, words, *verb, self.trace(name))
            self.assertIn("kept 2 chunks", self.command(*CAPPED, "recover", self.trace(name), "-o", "t.rwt").stdout)
            self.assertEqual(self.info()["losses"], 1)

    def test_recovery_does_not_read_the_same_bytes_again_and_again(self):
        self.assertRefusedInTime(3, "16 times its size", "recover", self.trace("overlapping_chunks"), "-o", "t.rwt")
        start = self.trace("overlapping_chunks").read_bytes()[:32]
        (self.folder / "markers.rwt").write_bytes(start + start[24:] * 4_000_000)
        self.assertRefusedInTime(3, "no whole chunk", "recover", "markers.rwt", "-o", "t.rwt")

    def test_streams_that_all_wait_for_each_other(self):
        for verb in RUNS:
            self.assertRefusedInTime(4, "waits for 29999 streams", *verb, self.trace("tangled_streams"))
        self.assertEqual(self.info(self.trace("tangled_streams"))["streams"], 30_000)

    def test_what_only_looks_large_is_read(self):
        for name in ("huge_ids", "refused_copy"):
            for verb in [("info",), ("dump",), *RUNS]:
                with self.subTest(name=name, verb=verb):
                    self.command(*CAPPED, *verb, self.trace(name))

    def test_a_name_that_would_demangle_to_terabytes_stays_as_it_is(self):
        self.assertIn("demangled=_Z1f1A1B", self.command(*CAPPED, "dump", self.trace("doubling_name")).stdout)

    def test_running_out_of_memory_within_the_limits_is_no_crash(self):
        for verb in RUNS:
            self.assertRefusedInTime(4, "out of memory", *verb, self.trace("large_program"))
        self.assertRefusedInTime(4, "out of memory", "info", self.trace("large_ending"), "--json")


class Schedules(Capped):
    TRACE = FROZEN / "v1/missing_wait.rwt"
    SAVED = json.loads((FROZEN / "v1/missing_wait.schedule.json").read_text())

    def assertScheduleRefused(self, words, text):
        (self.folder / "s.json").write_text(text)
        self.assertRefusedInTime(3, words, "replay", self.TRACE, "--engine", "cpu", "--schedule", "s.json")

    def test_each_limit_is_named(self):
        start = json.dumps({"version": 3, "trace": self.SAVED["trace"], "engine": "cpu"})[:-1]
        self.assertScheduleRefused("nests deeper than 16", start + ', "rules": ' + '[{"a":' * 5_000_000)
        self.assertScheduleRefused("over 1024 values", start + ', "analyses": [' + "[]," * 20_000_000)
        self.assertScheduleRefused("over 1024 values", start + ', "rules": [[' + "{}," * 20_000_000)
        self.assertScheduleRefused("over 8388608 decisions or rules", start + ', "rules": [' + "0," * 20_000_000)
        self.assertScheduleRefused("rule 1:", start + ', "rules": [' + "{}," * 2_000_000 + "{}]}")

    def test_a_large_file_is_not_read(self):
        with open(self.folder / "s.json", "w") as file:
            file.truncate(1 << 30)
        self.assertRefusedInTime(3, "over 256 MiB", "replay", self.TRACE, "--schedule", "s.json")

    def test_a_long_list_takes_little_more_room_than_its_text(self):
        start = json.dumps({"version": 1, "trace": self.SAVED["trace"], "engine": "gpu"})[:-1]
        decisions = '{"step":2,"action":"run","operation":16},' * 1_500_000 + '{"step":1}'
        self.assertScheduleRefused("decision 1500001: steps", f'{start}, "decisions": [{decisions}]}}')
