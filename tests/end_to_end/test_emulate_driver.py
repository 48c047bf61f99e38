"""record --engine cpu: programs of the driver API and NVRTC, and those that need a GPU after all."""

import ctypes
import re

from case import BUILD, NVCC, ROOT
from emulated import PROGRAMS, Emulated, line_of


class DriverApi(Emulated):
    def test_each_family_records_and_replays(self):
        for program in ("driver_api", "driver_api_per_thread"):
            with self.subTest(program):
                self.assertRightAndReplayed(program, 8)
                self.assertEqual(self.fuzz("--runs", 10)["findings"], [])

    def test_the_trace_names_the_calls_that_the_program_made(self):
        self.emulate("driver_races")
        calls = {op["kind"]: op["call"] for op in self.dump()}
        self.assertEqual((calls["launch"], calls["allocate"]), ("cuLaunchKernel", "cuMemAlloc_v2"))

    def test_a_missing_wait_is_found_and_its_fix_is_clean(self):
        self.emulate("driver_races", "wait")
        [race] = self.fuzz(status=1)["findings"]
        self.assertEqual((race["kind"], race["certainty"]), ("race", "confirmed"))
        self.assertEqual([site["kernel"] for site in race["sites"]], ["produce", "reverse"])
        self.assertIn(
            f"driver_races.cu:{line_of('driver_races.cu', 'cuLaunchKernel')}",
            self.rewarp("fuzz", "t.rwt", status=1).stdout,
        )
        self.assertEqual(self.emulate("driver_races").stdout, "0\n")
        self.assertEqual(self.fuzz()["findings"], [])

    def test_a_race_in_a_kernel_that_nvrtc_compiled_has_its_lines(self):
        self.emulate("driver_races", "barrier")
        self.assertRegex(
            self.rewarp("fuzz", "t.rwt", status=1).stdout, r"(?s)read: .*compiled.cu:6.*write: .*compiled.cu:4"
        )

    def test_a_wait_that_nobody_answers_ends_the_program(self):
        self.assertIn("can never go on", self.emulate("driver_races", "write", status=124).stderr)
        self.assertEqual(self.replay(status=1)["findings"][0]["cause"], "unanswered-wait")

    def test_flags_that_streams_store_in_pinned_memory_order_them(self):
        self.assertEqual(self.emulate("stream_flags").stdout, "6\n")
        self.assertEqual(self.dump(kind="shared_change"), [])
        self.assertEqual(self.fuzz()["findings"], [])

    def test_a_race_is_described_by_a_pair_that_no_flag_orders(self):
        self.emulate("stream_flags", "no-wait-for-consumer")
        for strategy in ("mix", "random"):
            with self.subTest(strategy):
                [race] = self.fuzz("--strategy", strategy, status=1)["findings"]
                sides = [(site["kernel"], site["access"]) for site in race["sites"]]
                self.assertEqual(sides, [("consume", "read"), ("produce", "write")])
                self.assertEqual(race["sites"][0]["line"], line_of("stream_flags.cu", "void consume"))

    def test_every_function_of_the_table_is_exported(self):
        driver = ctypes.CDLL(BUILD / "lib/rewarp/emulation/libcuda.so.1")
        rows = re.findall(r"X\((cu\w+), \d+, (\w+)", (ROOT / "driver/functions.h").read_text())
        names = [name if twin == "None" else f"{name}_{twin.lower()}" for name, twin in rows]
        self.assertGreater(len(names), 300)
        self.assertEqual([name for name in names if not hasattr(driver, name)], [])


class NeedsAGpu(Emulated):
    def test_a_missing_function_is_named(self):
        said = self.emulate("driver_races", "missing-function", status=4).stderr
        self.assertIn("the emulated driver lacks cuGraphicsUnregisterResource", said)

    def test_cublas_is_named(self):
        cublas = next(NVCC.parent.parent.glob("lib*/libcublas.so.13"), None)
        if cublas is None:
            self.skipTest("the toolkit has no cuBLAS")
        said = self.emulate("driver_races", "library", cublas, "cublasCreate_v2", status=4).stderr
        self.assertRegex(said, r"it uses libcublas\w*.so.13, which needs a GPU")

    def test_a_stripped_runtime_is_refused_only_once_it_is_called(self):
        self.emulate("driver_races", "runtime")
        self.command("strip", PROGRAMS / "driver_races", "-o", "stripped")
        self.assertIn("lacks cuGraphics", self.emulate(self.folder / "stripped", "missing-function", status=4).stderr)
        self.assertIn("Do not strip it", self.emulate(self.folder / "stripped", "runtime", status=125).stderr)
