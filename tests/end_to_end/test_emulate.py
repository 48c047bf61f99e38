"""record --engine cpu: the runtime API, what goes wrong in it, and a machine with no GPU."""

import re
import shutil
import sys

from case import BUILD, GALLERY, REWARP, ROOT
from emulated import PROGRAMS, Emulated, line_of

GPU_PAGE = 2 << 20
# Each runtime needs a process of its own, or NVIDIA's would find the emulated driver.
PRINT_ERRORS = """
import ctypes, sys
runtime = ctypes.CDLL(sys.argv[1])
runtime.cudaGetErrorName.restype = runtime.cudaGetErrorString.restype = ctypes.c_char_p
for code in map(int, sys.argv[2:]):
    print(runtime.cudaGetErrorName(code), runtime.cudaGetErrorString(code))
"""


class RuntimeApi(Emulated):
    def test_memory(self):
        self.assertRightAndReplayed("memory", 11)

    def test_streams(self):
        for program in ("streams", "streams_per_thread"):
            with self.subTest(program):
                self.assertRightAndReplayed(program, 6)

    def test_graphs(self):
        self.assertRightAndReplayed("graphs", 4)

    def test_queries_and_errors(self):
        self.assertRightAndReplayed("errors", 9)
        self.assertIn("cudaMemcpy2D", {op["call"] for op in self.dump(kind="failed")})

    def test_errors_have_the_names_and_messages_of_nvidias_runtime(self):
        returned = (0, 1, 2, 3, 9, 12, 13, 21, 52, 98, 101, 201, 215, 400, 401, 500, 600, 700, 701, 709, 710)
        codes = (*returned, *range(712, 717), 719, 720, 800, 801, *range(900, 909), 910, 912, 12345)
        ours, theirs = (
            self.command(sys.executable, "-c", PRINT_ERRORS, folder / "libcudart.so.13", *codes, LD_PRELOAD="").stdout
            for folder in (BUILD / "lib/rewarp/emulation", GALLERY)
        )
        self.assertIn("cudaErrorInvalidValue", ours)
        self.assertEqual(ours.splitlines(), theirs.splitlines())

    def test_relocatable_device_code(self):
        self.assertRightAndReplayed("linked", 1)

    def test_each_thread_has_a_default_stream_only_when_built_so(self):
        for program, streams in (("streams", 1), ("streams_per_thread", 8)):
            self.emulate(program, "threads")
            self.assertEqual(len({op["stream"] for op in self.dump(kind="fill")}), streams)

    def test_what_kernels_store_to_managed_memory_is_not_recorded_as_input(self):
        self.emulate("memory", "managed")
        values = self.dump(kind="allocate")[0]["details"]["address"]
        writes = [op for op in self.dump(kind="host_write") if op["details"]["address"] == values]
        self.assertEqual((len(writes), self.dump(kind="shared_change")), (2, []))

    def test_host_and_device_memory_never_share_a_page_of_a_gpu(self):
        self.emulate("memory")
        pages = {True: set(), False: set()}
        for allocation in (op["details"] for op in self.dump(kind="allocate")):
            first = int(allocation["address"], 16)
            touched = range(first // GPU_PAGE, (first + allocation["size"]) // GPU_PAGE + 1)
            pages[allocation["kind"] in ("pinned", "registered")].update(touched)
        self.assertTrue(pages[True] and pages[False] and pages[True].isdisjoint(pages[False]))


class Failures(Emulated):
    def assertFaults(self, case, error, *words):
        """The program gets a sticky error, and both the recording and its replay say why."""
        done = self.emulate("failures", case, status=3)
        self.assertEqual((done.stdout, self.info()["ending"]), (f"sticky {error}\n", "fault"))
        (finding,) = self.replay("--engine", "cpu", status=1)["findings"]
        self.assertEqual(finding["kind"], "fault")
        for pattern in words:
            self.assertRegex(done.stderr, pattern)
            self.assertRegex(finding["summary"], pattern)

    def test_a_store_out_of_bounds(self):
        self.assertFaults(
            "out-of-bounds",
            "cudaErrorIllegalAddress",
            "overrun",
            "at 0x[0-9a-f]+, 0 bytes past the end of the allocation of 400 bytes",
            re.escape("block (1,0,0), thread (36,0,0)"),
            f"failures.cu:{line_of('failures.cu', 'the store that faults')}",
        )

    def test_a_use_after_free(self):
        self.assertFaults("use-after-free", "cudaErrorIllegalAddress", "into the freed allocation")

    def test_a_misaligned_store(self):
        self.assertFaults("misaligned", "cudaErrorMisalignedAddress", "misaligned write of 4 bytes")

    def test_a_failed_assert(self):
        self.assertFaults("assert", "cudaErrorAssert", "insist", "threadIdx.x != 5", re.escape("thread (5,0,0)"))

    def test_a_deadlock_ends_the_program(self):
        self.assertRegex(self.emulate("failures", "deadlock", status=124).stderr, "meetApart.*failures.cu")
        self.assertEqual(self.info()["ending"], "hang")
        self.assertEqual(self.replay("--engine", "cpu", status=1)["findings"][0]["kind"], "hang")

    def test_an_instruction_that_the_engine_lacks(self):
        self.assertRegex(
            self.emulate("failures", "missing-instruction", status=4).stderr, r"broadcast.*multimem\.st.*--engine gpu"
        )

    def test_a_kernel_with_no_ptx(self):
        self.assertRegex(self.emulate("failures_without_ptx", "assert", status=4).stderr, "insist.*no PTX")

    def test_a_missing_function_is_named(self):
        self.assertIn(
            "lacks cudaGraphicsUnregisterResource", self.emulate("failures", "missing-function", status=4).stderr
        )
        self.assertEqual(self.info()["unsupported"][0]["call"], "cudaGraphicsUnregisterResource")


class WithNoGpu(Emulated):
    def test_record_and_replay_choose_the_cpu_engine(self):
        self.assertIn("no GPU here", self.rewarp("record", "-o", "t.rwt", "--", PROGRAMS / "linked").stderr)
        self.assertEqual(self.replay()["engine"], "cpu")
        self.assertRegex(self.rewarp("doctor", "t.rwt").stdout, "CPU engine +ok")

    def test_doctor_says_that_emulation_works(self):
        self.assertRegex(self.rewarp("doctor").stdout, "(?s)driver +no.*emulation +ok.*use the CPU engine")

    def test_a_tree_whose_path_has_a_space(self):
        tree = self.folder / "my tools"
        shutil.copytree(REWARP.parent, tree / "bin")
        shutil.copytree(BUILD / "lib", tree / "lib", symlinks=True)
        self.assertIn(": right", self.command(tree / "bin/rewarp", "record", "--", PROGRAMS / "linked").stdout)

    def test_the_demo_shows_a_schedule_that_breaks_its_program(self):
        shown = self.command(ROOT / "tools/demo.sh", BUILD).stdout
        self.assertRegex(shown, "(?s)0 of 1024 values are wrong")
        self.assertRegex(shown, r"(?s)rewarp fuzz bug.rwt.*race \(confirmed\).*missing_wait.cu.*0 findings")
        self.assertRegex(shown, r"\n +100 digest \w+\n$")
