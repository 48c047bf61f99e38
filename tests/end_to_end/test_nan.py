"""`check --checks nan` on the CPU engine, and on the fake GPU."""

from case import BUILD
from jobs import Jobs
from nan_cases import CASES, Expected, compare, line_of

NAN = ("--checks", "nan")


class FirstNan(Jobs):
    def test_each_case_gets_its_verdict(self):
        for case, expected in CASES.items():
            with self.subTest(case):
                self.emulate("nans", case)
                compare(self.check(*NAN, status=int(bool(expected.findings))), expected)

    def test_a_gpu_gives_the_same_verdicts_from_whole_cache_lines(self):
        """The fake has the kernels of these cases. It takes every thread for one of block 0."""
        cases = {name: CASES[name] for name in ("mask", "wholeRowMasked", "upload", "pinned", "filled", "sharedLine")}
        cases["steps"] = Expected([("root makes a NaN", "element 100 of", "through 3 more")])
        for case, expected in cases.items():
            with self.subTest(case):
                self.emulate("nans", case)
                report = self.check(*NAN, "--engine", "gpu", status=None, LD_PRELOAD=BUILD / "tests/libcuda.so.1")
                report["findings"] = [finding for finding in report["findings"] if finding["kind"] != "divergence"]
                compare(report, expected)

    def test_the_sites_are_the_thread_and_the_output(self):
        self.emulate("nans", "steps")
        [finding] = self.check(*NAN, status=1)["findings"]
        maker, output = finding["sites"]
        self.assertEqual((maker["kernel"], maker["line"]), ("root", line_of("the root")))
        self.assertIn("block (3,0,0), thread (4,0,0)", self.rewarp("check", "t.rwt", *NAN, status=1).stdout)
        roots = [op["id"] for op in self.dump(kind="launch") if op["kernel"].startswith("root")]
        self.assertEqual(maker["operation"], roots[1])
        self.assertTrue(roots[1] < output["operation"] < roots[2])

    def test_it_is_not_among_the_default_checks(self):
        self.emulate("nans", "steps")
        self.assertEqual(self.check()["findings"], [])

    def test_a_nan_from_before_the_trace_is_said_to_be_in_its_snapshot(self):
        self.emulate("nans", "steps", flags=("--launches", "9-12"))
        compare(self.check(*NAN, status=1), Expected([("a NaN is in the snapshot", "element 100 of")]))

    def test_bytes_of_no_known_type_are_a_gap(self):
        self.emulate("nans", "untypedAndFinite")
        self.assertIn("no known type, which 1 output holds", self.rewarp("check", "t.rwt", *NAN).stdout)

    def test_tensors_give_types_and_indices(self):
        self.emulate("nan_tensors", "typed")
        words = ("root makes a NaN", "element [3, 17] of the f32 tensor [4, 32]", "1 NaN in the bf16 tensor [4, 32]")
        compare(self.check(*NAN, status=1), Expected([words]))

    def test_one_bad_input_is_one_finding(self):
        self.emulate("nan_tensors", "twice")
        compare(self.check(*NAN, status=1), Expected([("root makes a NaN", "also: logarithm makes a NaN")]))

    def test_leftovers_count_only_if_a_kernel_uses_them(self):
        self.emulate("nan_tensors", "leftovers", 0)
        compare(self.check(*NAN), Expected(notes=["not blamed, as leftovers"]))
        self.emulate("nan_tensors", "leftovers", 1)
        words = ("root reads a NaN from memory that nothing wrote", "element [1, 0]")
        compare(self.check(*NAN, status=1), Expected([words]))

    def test_the_rank_that_makes_it_is_named(self):
        self.record_job("nan_tensors", "ranks")
        report = self.check(*NAN, trace="job", status=1)
        compare(report, Expected([("root makes a NaN", "(rank 1)", "through 1 more operation")]))
        self.rewarp("trim", "job", "--rank", 0, "-o", "t.rwt")
        compare(self.check(*NAN, status=1), Expected([("a NaN comes out of a collective", "element [3, 17]")]))
