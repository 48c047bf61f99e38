"""`rewarp diff`: what it names, and what it must not take for a difference."""

import json
import shutil

from case import FROZEN, SCENARIO, Case
from emulated import PROGRAMS, Emulated, line_of


class Diffing:
    """For a `Case`."""

    def diff(self, status, a="a.rwt", b="b.rwt", **options):
        return json.loads(self.rewarp("diff", a, b, "--json", status=status, **options).stdout)

    def difference(self, **options):
        [finding] = self.diff(1, **options)["findings"]
        self.assertEqual(finding["kind"], "difference")
        return finding


class TwoRuns(Diffing, Emulated):
    def keep(self, trace, words, program="two_runs", flags=(), status=0):
        command = [PROGRAMS / program, *words.split()]
        self.rewarp("record", "--engine", "cpu", "-o", trace, *flags, "--", *command, status=status)

    def both(self, a, b):
        self.keep("a.rwt", a)
        self.keep("b.rwt", b)

    def launches(self, kernel, trace):
        return [launch["id"] for launch in self.dump("--kernel", kernel, trace=trace, kind="launch")]


class OnTheCpuEngine(TwoRuns):
    def test_addresses_leftovers_polls_and_repeats_are_no_difference(self):
        self.both("", "timing")
        for a, b in ("a.rwt", "b.rwt"), ("b.rwt", "a.rwt"):
            report = self.diff(0, a, b)
            self.assertEqual(report["outputs"], {"checked": 5, "differing": 0, "rounding": 0})
            self.assertEqual((report["findings"], report["not_checked"]), ([], []))
            self.assertEqual([trace["trace"] for trace in report["traces"]], [a, b])
            self.assertRegex("\n".join(report["notes"]), r"repeats work 2 more times(.|\n)*5 uploads have other bytes")
        self.assertTrue(self.rewarp("diff", "a.rwt", "b.rwt").stdout.endswith("no difference\n"))

    def test_a_kernel_that_varies_is_named_and_is_no_difference(self):
        self.both("drift", "drift timing")
        report = self.diff(0)
        self.assertGreater(report["outputs"]["rounding"], 0)
        self.assertEqual(report["not_checked"], [])
        [note] = [note for note in report["notes"] if "varies by itself" in note]
        self.assertRegex(note, "accumulate.*adds floats in no fixed order")

    def test_nor_is_what_the_host_makes_of_its_results(self):
        self.both("drift host", "drift host timing")
        self.assertRegex("".join(self.diff(0)["not_checked"]), "numbers from the host.*update")

    def test_each_change_is_named_with_and_without_drift(self):
        changes = {
            "constant": (
                "forward",
                "arguments of forward differ: parameter 3 .* at byte 16, read as f32, is 1.25 in A and 1.5 in B",
            ),
            "rate": ("update", r"parameter 2 \(double\) is 0.01 in A and 0.02 in B"),
            "shape": ("subtract", r"launch shape of subtract differs: <<<\[8,1,1\].* in A and <<<\[16,1,1\]"),
            "kernel": ("subtract", "the kernel differs: subtract in A and add in B"),
            "swapped": (
                "subtract",
                "arguments of subtract differ: parameter 0 .* is a pointer to 0 bytes .* 12288 bytes",
            ),
            "slice": (
                "subtract",
                "arguments of subtract differ: parameter 1 .* is a pointer to 12288 bytes .* 0 bytes",
            ),
            "batch": ("", "the upload differs in 3 of 1024 elements of f32"),
            "symbol": ("", "the upload differs in 1 of 1 element, read as f32"),
            "fill": ("", "the fill differs: its words are 0x00000000 in A and 0x3f3f3f3f in B"),
        }
        for base in "", "drift":
            self.keep("a.rwt", base)
            for change, (kernel, summary) in changes.items():
                with self.subTest(base=base, change=change):
                    self.keep("b.rwt", f"{base} timing {change}")
                    finding = self.difference()
                    self.assertRegex(finding["summary"], summary)
                    self.assertEqual(finding["certainty"], "confirmed")
                    site = finding["sites"][0]
                    self.assertEqual(site["kernel"], kernel)
                    forward = self.launches("forward", "a.rwt")
                    if kernel:
                        self.assertEqual(site["operation"], self.launches(kernel, "a.rwt")[3])
                    else:
                        self.assertIn(site["operation"], range(forward[2], forward[3]))

    def test_an_upload_comes_with_its_lines_its_values_and_its_effect(self):
        self.both("", "timing batch rate")
        finding = self.difference()
        line = line_of("two_runs.cu", "// the batch")
        self.assertEqual(
            [(site["line"], site["description"][:2]) for site in finding["sites"]], [(line, "A:"), (line, "B:")]
        )
        old = [((3 * 7919 + i * 104729) % 1999 - 999) / 731 for i in (100, 101, 102)]
        first, largest, effect = finding["facts"][:3]
        self.assertRegex(first, rf"first: element 100 is {str(old[0])[:6]}\d* in A and 4 in B")
        relative = max((4 - value) / 4 for value in old)
        self.assertEqual(largest, f"largest difference: {4 - min(old):.3g} absolute, {relative:.3g} relative")
        self.assertRegex(
            effect, r"given B's bytes, A's operation \d+ \(\w+ forward\).* another result, at 40\d bytes into"
        )
        self.assertEqual(finding["bytes"]["size"], 12)

    def test_work_that_only_one_has(self):
        self.both("", "timing extra")
        self.assertEqual(self.difference()["summary"], "only B has a launch of scale")
        self.assertEqual(self.difference(a="b.rwt", b="a.rwt")["summary"], "only A has a launch of scale")

    def test_a_rebuilt_kernel(self):
        self.keep("a.rwt", "")
        self.keep("b.rwt", "timing", "two_runs_rebuilt")
        finding = self.difference()
        self.assertRegex(finding["summary"], r"the code of the kernel update differs, and its result in \d+ of 1024")
        self.keep("a.rwt", "drift")
        self.keep("b.rwt", "drift timing", "two_runs_rebuilt")
        finding = self.difference()
        self.assertEqual((finding["sites"][0]["kernel"], finding["certainty"]), ("update", "possible"))

    def test_one_may_be_longer_unless_the_other_then_downloads(self):
        self.both("", "timing longer")
        self.assertIn("B is longer: it goes on with", "".join(self.diff(0)["notes"]))
        self.both("finish", "longer finish")
        report = self.diff(1)
        self.assertIn("only B has an upload", report["findings"][0]["summary"])
        self.assertEqual(report["notes"], [])

    def test_the_very_first_work_may_be_what_one_lacks(self):
        self.both("", "cleared")
        self.assertEqual(self.difference()["summary"], "only B has a fill")
        self.assertEqual(self.difference(a="b.rwt", b="a.rwt")["summary"], "only A has a fill")

    def test_a_window_is_lined_up_with_a_whole_recording(self):
        window = ["--launches", "12-"]
        for base in "", "drift":
            with self.subTest(base):
                self.keep("a.rwt", base)
                self.keep("b.rwt", f"{base} timing", flags=window)
                self.assertIn("B starts later", "".join(self.diff(0)["notes"]))
                self.diff(0, "b.rwt", "a.rwt")
                self.keep("b.rwt", f"{base} timing rate", flags=window)
                self.assertEqual(self.difference()["sites"][0]["operation"], self.launches("update", "a.rwt")[3])

    def test_what_differed_before_a_window_is_its_snapshot(self):
        self.keep("a.rwt", "")
        self.keep("b.rwt", "rate", flags=["--launches", "21-"])
        self.assertIn("as the snapshot has it", "".join(self.difference()["facts"]))
        self.keep("a.rwt", "", flags=["--launches", "2-4"])
        self.assertRefused(2, "do not overlap", "diff", "a.rwt", "b.rwt")

    def test_threads_go_together_by_what_they_do(self):
        self.both("threads", "threads timing")
        self.assertEqual(self.diff(0)["outputs"]["checked"], 4)
        self.keep("b.rwt", "threads timing constant")
        finding = self.difference()
        self.assertIn("parameter 1 (float) is 3 in A and 5 in B", finding["summary"])
        launches = self.launches("scale", "a.rwt")[5], self.launches("scale", "b.rwt")[8]
        self.assertEqual(tuple(site["operation"] for site in finding["sites"]), launches)

    def test_a_fault_is_traced_to_the_upload_that_causes_it(self):
        self.keep("a.rwt", "lookup")
        self.keep("b.rwt", "lookup wild", status=None)
        for a, b, values in ("a.rwt", "b.rwt", "17 in A and 1073741824"), ("b.rwt", "a.rwt", "1073741824 in A and 17"):
            finding = self.difference(a=a, b=b)
            self.assertEqual(finding["summary"], "the upload differs in 1 of 1024 elements of i32")
            self.assertRegex("\n".join(finding["facts"]), f"element 17 is {values}(.|\n)*gather.* faults")

    def test_what_the_host_writes_to_managed_memory(self):
        self.both("managed", "managed batch")
        finding = self.difference()
        self.assertIn("what the host writes differs in 1 of", finding["summary"])
        self.assertIn("first: element 9 is 1 in A and 7 in B", finding["facts"])

    def test_results_are_saved_and_may_be_suppressed(self):
        self.both("", "constant")
        self.rewarp("diff", "a.rwt", "b.rwt", "--out", "out", status=1)
        self.assertIn("the arguments of forward differ", self.rewarp("report", "out", status=None).stdout)
        (self.folder / "known").write_text("difference:forward\n")
        self.assertIn("1 suppressed", self.rewarp("diff", "a.rwt", "b.rwt", "--suppressions", "known").stdout)

    def test_it_goes_on_behind_a_suppressed_difference(self):
        for known, kernel in ("constant", "forward"), ("shape", "subtract"):
            with self.subTest(known):
                (self.folder / "known").write_text(f"difference:{kernel}\n")
                self.both("", f"{known} rate")
                done = self.rewarp("diff", "a.rwt", "b.rwt", "--suppressions", "known", "--json", status=1)
                report = json.loads(done.stdout)
                self.assertEqual(report["findings"][0]["sites"][0]["operation"], self.launches("update", "a.rwt")[3])
                self.assertEqual([one["sites"][0]["kernel"] for one in report["suppressed_findings"]], [kernel])


class BadInput(TwoRuns):
    def test_what_is_no_trace_is_refused(self):
        self.keep("a.rwt", "lookup")
        (self.folder / "text.rwt").write_text("no trace\n" * 20)
        self.assertRefused(2, "missing.rwt", "diff", "a.rwt", "missing.rwt")
        self.assertRefused(2, ". is a folder", "diff", ".", "a.rwt")
        self.assertRefused(3, "text.rwt", "diff", "a.rwt", "text.rwt")
        self.assertRefused(2, "B", "diff", "a.rwt")

    def test_one_recording_twice_and_unrelated_programs(self):
        self.both("lookup", "threads")
        shutil.copy(self.folder / "a.rwt", self.folder / "copy.rwt")
        for same in "a.rwt", "copy.rwt":
            self.assertIn("are one recording", self.diff(0, b=same)["notes"][0])
        report = self.diff(1)
        self.assertEqual(report["findings"][0]["summary"], "the kernel differs: gather in A and scale in B")
        self.assertIn("no kernel in common", report["notes"][0])


class Frozen(Diffing, Emulated):
    def test_a_gpus_recording_lines_up_with_its_own_second_half(self):
        for name, outputs in {"heap_and_pointers": 3, "triton_kernels": 3, "pipelines/cutlass_pingpong": 1}.items():
            with self.subTest(name):
                trace = FROZEN / f"v1/{name}.rwt"
                self.rewarp("trim", trace, "--range", f"{self.info(trace)['operations'] // 2}-", "-o", "b.rwt")
                self.assertEqual(self.diff(0, a=trace)["outputs"], {"checked": outputs, "differing": 0, "rounding": 0})


class OnTheFakeGpu(Diffing, Case):
    def both(self, a, b):
        for trace, scenario in ("a.rwt", a), ("b.rwt", b):
            self.rewarp("record", "-o", trace, "--", SCENARIO, *scenario.split())

    def test_two_recordings_of_one_program(self):
        self.both("events 1", "events 1")
        report = self.diff(0)
        self.assertEqual((report["engine"], report["outputs"]["differing"]), ("gpu", 0))
        self.assertGreater(report["steps"], 2)

    def test_pointers_to_variables_move_with_each_worker(self):
        self.both("globals", "globals")
        self.assertEqual(self.diff(0)["outputs"], {"checked": 2, "differing": 0, "rounding": 0})

    def test_a_kernel_that_varies_with_no_atomics_is_named(self):
        self.both("varying-kernel", "varying-kernel")
        self.assertRegex("".join(self.diff(0)["notes"]), r"jitter\).* varies by itself")

    def test_drift_is_no_difference(self):
        self.both("drift-before-race 1", "drift-before-race 1")
        self.assertEqual(self.diff(0)["outputs"], {"checked": 1, "differing": 0, "rounding": 1})
