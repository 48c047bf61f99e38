"""Capture by hooks: against CUPTI, beside a profiler, and however a program finds the driver."""

import json
import sys

from case import BUILD, SCENARIO, Case

DRIVER = BUILD / "tests/libcuda.so.1"
SCENARIOS = [
    ("basic",),
    ("callbacks",),
    ("events", 1),
    ("graph",),
    ("stream-values",),
    ("per-thread-stream",),
    ("reset",),
    ("unsupported",),
    ("nested-ranges",),
    ("modules", 1),
]
LOOKS_UP = """
import ctypes, sys
assert not hasattr(ctypes.CDLL(None), "cuInit")
cuda = ctypes.CDLL(sys.argv[1])

def find(name, *types):
    found = ctypes.c_void_p()
    assert ask(name.encode(), ctypes.byref(found), 13000, 0, None) == 0
    return found.value and ctypes.CFUNCTYPE(ctypes.c_int, *types)(found.value)

ask = cuda.cuGetProcAddress_v2
ask = find("cuGetProcAddress", ctypes.c_char_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_long, ctypes.c_void_p)
assert not find("cuMissing") and not hasattr(cuda, "cuMissing") and not hasattr(cuda, "cuGLInit")
word = ctypes.c_long()
find("cuInit", ctypes.c_int)(0)
find("cuMemAlloc", ctypes.c_void_p, ctypes.c_long)(ctypes.byref(word), 64)
cuda.cuMemsetD32_v2(word, 7, ctypes.c_long(16))
cuda.cuSomethingNew(ctypes.byref(word), ctypes.c_float(2))
print(word.value & 0xffffffff)
find("cuStreamDestroy", ctypes.c_void_p)(None)
"""
STARTS_PAST_HOOKS = """
import ctypes, os, sys
ctypes.CDLL(sys.argv[2], os.RTLD_DEEPBIND).start()
cuda = ctypes.CDLL(sys.argv[1])
word = ctypes.c_long()
cuda.cuInit(0)
cuda.cuMemAlloc_v2(ctypes.byref(word), ctypes.c_long(64))
cuda.cuMemsetD32_v2(word, 7, ctypes.c_long(16))
"""


class Hooks(Case):
    def operations(self):
        """But for what differs from run to run."""
        shown = "kind", "call", "thread", "stream", "result", "site", "kernel", "payload_bytes"
        return [[op.get(field) for field in shown] for op in self.dump()]

    def test_they_record_what_cupti_does(self):
        for scenario in SCENARIOS:
            with self.subTest(scenario):
                seen = {}
                for capture in ("hooks", "cupti"):
                    self.record(*scenario, flags=["--capture", capture, "--device-order", "always"])
                    info = self.info()
                    self.assertEqual(info["capture"], capture)
                    seen[capture] = self.operations(), info["kernels_run"]
                self.assertEqual(seen["hooks"], seen["cupti"])

    def test_a_copy_leaves_no_host_address_for_a_kernels_unset_parameters(self):
        self.assertEqual(self.record("stale-pointers").stdout, "0\n")

    def test_only_a_reset_ends_the_primary_context(self):
        self.record("reset")
        calls = [op["call"] for op in self.dump(kind="context_destroy")]
        self.assertEqual(calls, ["cuDevicePrimaryCtxReset_v2"] * 2)
        self.assertEqual(self.replay()["outputs"], {"checked": 2, "differing": 0, "rounding": 0})

    def test_a_program_that_looks_functions_up_is_seen_and_finds_no_others(self):
        done = self.rewarp(
            "record", "--engine=gpu", "-o", "t.rwt", sys.executable, "-c", LOOKS_UP, DRIVER, LD_PRELOAD=""
        )
        self.assertEqual(done.stdout, "42\n")
        calls = [op["call"] for op in self.dump() if op["kind"] in ("allocate", "fill")]
        self.assertEqual(calls, ["cuMemAlloc_v2", "cuMemsetD32_v2"])
        unsupported = [call["call"] for call in self.info()["unsupported"]]
        self.assertEqual(unsupported, ["cuSomethingNew", "cuStreamDestroy_unknown"])

    def test_cupti_takes_over_where_a_script_replaces_the_preloads(self):
        self.rewarp("record", "-o", "t.rwt", "--", "env", f"LD_PRELOAD={DRIVER}", SCENARIO, "rounds", 3)
        self.assertEqual((self.info()["capture"], self.info()["launches"]), ("cupti", 3))

    def test_cupti_takes_over_from_a_library_that_passes_the_hooks_unless_it_is_the_drivers_own(self):
        (self.folder / "start.c").write_text("int cuInit(int); int start(void) { return cuInit(0) != 0; }")
        for library, capture in ("libplugin.so", "cupti"), ("libnvidia-ml.so.1", "hooks"):
            self.command("cc", "-shared", "-fPIC", "start.c", DRIVER, "-o", library)
            self.rewarp("record", "-o", "t.rwt", sys.executable, "-c", STARTS_PAST_HOOKS, DRIVER, f"./{library}")
            info = self.info()
            self.assertEqual((info["capture"], len(self.dump(kind="fill"))), (capture, 1))
            self.assertEqual(f"{library} started CUDA past the hooks" in str(info["remarks"]), capture == "cupti")

    def test_another_tool_may_be_injected_and_hold_cupti(self):
        said = self.record("events", 1, CUDA_INJECTION64_PATH="tool.so", FAKE_CUPTI_TAKEN=1).stderr
        self.assertIn("the device order is missing, wholly or in part: another tool holds CUPTI", said)
        self.assertEqual(self.replay()["outputs"]["differing"], 0)

    def test_the_device_order_yields_to_a_profiler_and_the_trace_says_so(self):
        for starts_first, timed in (0, 4), (1, None):
            with self.subTest(starts_first=starts_first):
                printed = self.command(SCENARIO, "profiled", starts_first).stdout
                self.assertIn("10 launches" if starts_first else "6 launches", printed)
                self.assertEqual(self.record("profiled", starts_first).stdout, printed)
                info = self.info()
                self.assertEqual((info["launches"], info["kernels_run"]), (10, timed))
                self.assertIn("the program started a profiler", info["remarks"][0])
                report = self.replay()
                self.assertEqual(report["outputs"], {"checked": 1, "differing": 0, "rounding": 0})
                self.assertIn("the program started a profiler", json.dumps(report["notes"]))
