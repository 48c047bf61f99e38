"""A GPU, here the fake one, hands the launches that have PTX to the CPU engine."""

import functools
import json
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from case import NVCC, ROOT, SCENARIO, Case
from debugging import Debugging, line_in, thread_in, value_of

SOURCE = ROOT / "tests/scenarios/hand_over.cu"
RACY_LINE = next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if "// the race" in line)


@functools.cache
def ptx():
    with tempfile.NamedTemporaryFile() as built:
        subprocess.run([NVCC, "-std=c++17", "-arch=sm_90", "-lineinfo", "-ptx", SOURCE, "-o", built.name], check=True)
        return Path(built.name).read_bytes()


def checks_in(report):
    return {check["kernel"]: check for check in report["hand_over"]}


class HandingOver(Case):
    def setUp(self):
        super().setUp()
        (self.folder / "kernels.ptx").write_bytes(ptx())

    def record(self, *scenario):
        return super().record(*scenario, FAKE_MULTIPROCESSORS=16)  # each holds one block

    def assertNamesTheRace(self, finding):
        self.assertEqual((finding["kind"], finding["certainty"]), ("race", "confirmed"))
        self.assertEqual([(site["file"], site["line"]) for site in finding["sites"]], [(str(SOURCE), RACY_LINE)] * 2)

    def hand(self, handed, version=4):
        schedule = {"version": version, "trace": self.info()["trace_id"], "engine": "cpu", "hand_over": [handed]}
        (self.folder / "s.json").write_text(json.dumps(schedule))
        return "s.json"

    def schedule_in(self, finding):
        return json.loads((self.folder / finding["schedule"]).read_text())


class Fuzzing(HandingOver):
    def test_a_race_is_confirmed_among_kernels_without_ptx_and_its_schedule_replays(self):
        self.record("add-rows", 4)
        report = self.fuzz("--runs", 5, status=1)
        [finding] = report["findings"]
        self.assertNamesTheRace(finding)
        # Only the period that the GPU left in the pool and in the variable makes these two meet.
        self.assertEqual({site["gpu_block"][0] for site in finding["sites"]}, {0, 3})
        checks = checks_in(report)
        self.assertEqual(
            [checks["addRows"][name] for name in ("launches", "blocks", "blocks_run", "shortfall")], [2, 4, 4, None]
        )
        self.assertEqual((checks["mix"]["blocks_run"], checks["mix"]["shortfall"]), (0, "it has no PTX for this GPU"))
        self.assertRegex(str(report["not_checked"]), "races inside mix, accumulate .* no PTX")
        self.assertEqual(self.schedule_in(finding)["hand_over"], [{"operation": checks["addRows"]["operation"]}])
        [again, _] = self.replay("--schedule", finding["schedule"], "--runs", 3, status=1)["findings"]
        self.assertNamesTheRace(again)
        self.assertEqual(again["repeats"], {"shown": 3, "tries": 3})

    def test_textures_come_along_with_the_texels_that_the_gpu_has(self):
        self.record("scatter", 63)
        self.assertIsNone(checks_in(self.fuzz("--runs", 5))["scatter"]["shortfall"])
        self.record("scatter", 7)
        [finding] = self.fuzz("--runs", 5, status=1)["findings"]
        self.assertEqual({site["gpu_thread"][0] for site in finding["sites"]}, {7, 63})

    def test_the_fixed_twin_is_clean_and_the_text_says_how_far_it_was_checked(self):
        self.record("add-rows-atomically", 4)
        printed = self.rewarp("fuzz", "t.rwt", "--runs", 5).stdout
        expected = (
            r"CPU engine: addRowsAtomically, operation \d+, for 2 launches of its shape: all 4 blocks, in 5 orders"
        )
        self.assertRegex(printed, expected)

    def test_a_sample_of_a_large_grid_has_the_block_that_shares_bytes_with_the_first(self):
        self.record("add-rows", 20000)  # far more than even a fast machine runs in the time for a hand-over
        report = self.fuzz("--runs", 5, status=1)
        [finding] = report["findings"]
        self.assertNamesTheRace(finding)
        [sample] = self.schedule_in(finding)["hand_over"]
        self.assertLessEqual({0, 15000, 19999}, set(sample["blocks"]))
        self.assertEqual(checks_in(report)["addRows"]["blocks_run"], len(sample["blocks"]))
        self.assertNamesTheRace(self.replay("--schedule", finding["schedule"], status=1)["findings"][0])

    def test_a_sample_that_waits_for_a_block_outside_it_gives_way_to_the_first_blocks(self):
        self.record("await-middle", 1_000_000)
        check = checks_in(self.fuzz("--runs", 5))["awaitMiddle"]
        self.assertEqual((check["shortfall"], check["orders"]), (None, 5))
        # Nor is it a hang in a schedule.
        handed = {"operation": check["operation"], "blocks": [0, 999_999]}
        self.assertIn("perhaps for blocks that were left out", self.replay("--schedule", self.hand(handed))["notes"][0])

    def test_threads_that_store_the_same_value_get_only_a_note(self):
        self.record("store-alike", 2)
        self.assertRegex(self.fuzz("--runs", 2)["notes"][0], "not reported: .* the same value, in storeAlike")

    def test_the_loads_of_a_spare_warp_count_only_if_it_stores(self):
        self.record("spare-warp-idles", 3)
        self.assertRegex(self.fuzz("--runs", 2)["notes"][0], "not reported: .* nothing afterwards, in spareWarpIdles")
        self.assertEqual(self.check()["notes"], [])
        self.record("spare-warp-stores", 3)
        self.assertEqual([finding["kind"] for finding in self.fuzz("--runs", 2, status=1)["findings"]], ["race"])

    def test_a_launch_that_outlasts_the_budget_is_checked_as_far_as_it_gets(self):
        self.record("race-and-spin", 1)
        report = self.fuzz("--time", 3, "--runs", 3, status=1)
        [finding] = report["findings"]
        self.assertEqual((finding["kind"], finding["certainty"]), ("race", "unordered"))
        self.assertEqual(checks_in(report)["raceAndSpin"]["shortfall"], "its share of the time ran out")
        [again] = self.replay("--schedule", finding["schedule"], status=1)["findings"]
        self.assertEqual(again["sites"], finding["sites"])

    def test_one_access_may_span_two_pieces_of_fetched_memory(self):
        self.record("copy-across", 1)
        check = checks_in(self.fuzz("--runs", 2))["copyAcross"]
        self.assertEqual((check["blocks_run"], check["shortfall"]), (1, None))

    def test_flags_limit_it(self):
        self.record("add-rows", 4)
        for flags in ["--no-hand-over"], ["--levels", "streams"]:
            self.assertEqual(self.fuzz("--runs", 2, *flags)["hand_over"], [])
        checks = checks_in(self.fuzz("--runs", 2, "--kernels", "mix"))
        self.assertEqual(checks["addRows"]["shortfall"], "--kernels leaves it out")
        self.assertNamesTheRace(self.fuzz("--runs", 2, "--no-patches", status=1)["findings"][0])

    def test_a_librarys_kernel_is_left_alone_unless_it_is_named(self):
        library = shutil.copy(SCENARIO, self.folder / "libcublas.so.13")
        self.rewarp(
            "record",
            "-o",
            "t.rwt",
            "--",
            library,
            "add-rows",
            4,
            FAKE_MULTIPROCESSORS=16,
            LD_LIBRARY_PATH=SCENARIO.parent,
        )
        self.assertIn("it is a library's", checks_in(self.fuzz("--runs", 2))["addRows"]["shortfall"])
        self.assertNamesTheRace(self.fuzz("--runs", 2, "--kernels", "addRows", status=1)["findings"][0])

    def test_a_resumed_campaign_keeps_what_the_cpu_engine_found(self):
        self.record("add-rows", 4)
        first = self.fuzz("--runs", 2, "--resume", status=1)
        later = self.fuzz("--runs", 4, "--resume", status=1)
        self.assertEqual(
            (later["runs"], later["findings"], later["hand_over"]), (4, first["findings"], first["hand_over"])
        )

    def test_a_schedule_that_hands_over_what_it_cannot_is_refused(self):
        self.record("add-rows", 4)
        mix, rows = (self.dump("--kernel", name)[0]["id"] for name in ("mix", "addRows"))
        for status, words, version, handed in [
            (3, "no launch of this trace", 4, {"operation": 1}),
            (3, "no block 4", 4, {"operation": rows, "blocks": [4]}),
            (3, "whole numbers", 4, {"operation": rows, "blocks": [-1]}),
            (3, 'needs "version": 4', 3, {"operation": rows}),
            (4, "it has no PTX", 4, {"operation": mix}),
        ]:
            self.assertRefused(status, words, "replay", "t.rwt", "--schedule", self.hand(handed, version))

    def test_without_a_gpu_the_refusal_names_a_trim_that_works(self):
        self.record("add-rows", 4)
        refusal = self.rewarp("fuzz", "t.rwt", status=4, FAKE_GPUS=0).stderr
        self.rewarp(*shlex.split(re.search(r"`rewarp (trim --kernel addRows [^`]*)`", refusal)[1]))
        self.assertNamesTheRace(self.fuzz("--runs", 5, trace="kernel.rwt", status=1, FAKE_GPUS=0)["findings"][0])


class Stepping(Debugging, HandingOver):
    def setUp(self):
        super().setUp()
        self.record("add-rows", 4)

    def test_a_step_goes_into_a_launch_and_the_gpu_goes_on_with_its_result(self):
        commands = ["break addRows", "run", "step", "focus block 3 thread 5", "step", "print counter[1]", "delete"]
        _, before, inside, _, moved, variable, *_, end = self.debug(*commands, "break divergence", "continue")
        self.assertIn("Before operation", before)
        self.assertEqual((thread_in(inside), thread_in(moved), value_of(variable)), ((0, 0), (3, 5), 1))
        self.assertNotIn("is hit", end)

    def test_a_line_stops_there_and_going_back_finds_the_thread_that_wrote(self):
        stop = f"break hand_over.cu:{RACY_LINE}"
        commands = [
            stop,
            "run",
            "when",
            "delete",
            "nextop",
            "print ((unsigned*)$arg1)[2]",
            "who-wrote (unsigned*)$arg1+2",
        ]
        _, at_line, _, _, _, total, writer = self.debug(*commands)
        self.assertEqual((line_in(at_line), value_of(total), thread_in(writer)), (RACY_LINE, 5, (3, 2)))

    def test_the_schedule_of_a_race_starts_at_its_first_access(self):
        flags = self.schedule_of_finding("--runs", 3)
        [second] = self.debug("second", flags=flags)
        stops = [self.opening, second]
        self.assertEqual([line_in(stop) for stop in stops], [RACY_LINE] * 2)
        self.assertEqual({thread_in(stop)[0] for stop in stops}, {0, 3})
