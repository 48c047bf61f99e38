"""The blocks of pooling allocators: PyTorch's, here a fake with its symbols, and those that NVTX is told of."""

import json
import sys

from case import BUILD, ROOT, Case
from emulated import Emulated, line_of

SCRIPT = ROOT / "tests/fake_pytorch/script.py"


def at(words):
    return f"script.py:{line_of('../fake_pytorch/script.py', words)}"


def tensor_of(block):
    return block["type"], block["shape"], block["strides"], block["size"], block["room"]


class Blocks(Case):
    def blocks(self, *flags, trace="t.rwt"):
        return list(map(json.loads, self.rewarp("dump", trace, "--blocks", "--json", *flags).stdout.splitlines()))

    def script(self, case, *flags, before=(), output="t.rwt", **options):
        command = [*before, sys.executable, SCRIPT, BUILD / "tests/libc10_cuda.so", case]
        return self.rewarp("record", "-o", output, *flags, "--", *command, **options)


class PyTorch(Blocks):
    def test_each_tensor_has_its_type_shape_and_size(self):
        for flags in ((), ("--capture", "cupti"), ("--host-sync", "off")):
            with self.subTest(flags):
                self.assertEqual(self.script("shapes", *flags).stdout, "2560\n")  # PyTorch still hears of each
                self.assertEqual(
                    [tensor_of(block) for block in self.blocks()],
                    [
                        ("bf16", [8, 100], None, 1600, 2048),
                        ("f32", [], None, 4, 512),
                        ("f32", [3, 5], [1, 4], 76, 512),
                        ("f32", [3, 1, 5], None, 60, 512),
                        ("u8", [2, 3, 4, 5], [60, 1, 15, 3], 120, 512),
                        ("i64", [7, 2], None, 112, 512),
                    ],
                )
                info = self.info()
                self.assertEqual((info["blocks"], info["tensors"], info["remarks"]), (6, 6, []))

    def test_a_block_has_its_lines_and_its_place_among_the_operations(self):
        self.script("shapes")
        [fill] = self.dump(kind="fill")
        first, *others = self.blocks()
        self.assertEqual((first["made"]["before"] <= fill["id"], first["freed"]["before"]), (True, fill["id"] + 1))
        self.assertEqual([block["freed"] for block in others], [None] * 5)
        made, freed = at("torch.makeTensor(longs"), at("torch.freeBlock(first)")
        self.assertIn(
            f"the bf16 tensor [8, 100] made at {made}, freed at {freed}\n",
            self.rewarp("dump", "t.rwt", "--blocks").stdout,
        )
        self.assertEqual(self.blocks("--range", f"{fill['id'] + 1}-"), others)
        self.assertRefused(2, "do not go with --blocks", "dump", "t.rwt", "--blocks", "--stream", 1)

    def test_no_block_gets_a_shape_that_is_not_its_own(self):
        self.script("shapeless")
        self.assertEqual([tensor_of(block) for block in self.blocks()], [(None, None, None, 512, 512)] * 6)

    def test_blocks_are_no_operations(self):
        calls = []
        for setting, count in (("on", 6), ("off", 0)):
            self.script("shapes", "--tensors", setting)
            calls.append([(operation["id"], operation["call"]) for operation in self.dump()])
            self.assertEqual((self.info()["blocks"], self.info()["remarks"]), (count, []))
        self.assertEqual(calls[0], calls[1])

    def test_the_allocator_that_leaves_pooling_to_cuda(self):
        self.script("shapes", PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
        blocks = self.blocks()
        self.assertEqual((len(blocks), tensor_of(blocks[0])), (6, ("bf16", [8, 100], None, 1600, 1600)))
        self.assertEqual([bool(block["freed"]) for block in blocks], [True] + [False] * 5)

    def test_what_is_missing_is_remarked(self):
        self.script("shapes", FAKE_TORCH_3=1)
        self.assertEqual({(block["type"], block["size"] - block["room"]) for block in self.blocks()}, {(None, 0)})
        [remark] = self.info()["remarks"]
        self.assertIn("this version is newer", remark)
        self.script("shapes", before=["env", f"LD_PRELOAD={BUILD / 'tests/libcuda.so.1'}"])
        self.assertIn("PyTorch's tensors are not recorded: LD_PRELOAD was replaced", self.info()["remarks"])

    def test_many_blocks_take_little_room_and_outlast_a_cut(self):
        self.script("churn")
        self.assertEqual(self.info()["tensors"], 40_001)
        whole = (self.folder / "t.rwt").read_bytes()
        self.assertLess(len(whole), 200_000)
        (self.folder / "cut.rwt").write_bytes(whole[:-300])
        self.rewarp("recover", "cut.rwt", "-o", "mended.rwt")
        self.assertEqual(self.info("mended.rwt")["tensors"], 40_001)


class Findings(Blocks, Emulated):
    def race(self, *flags, trace="t.rwt"):
        [race] = self.fuzz("--checks", "none", "--runs", 4, *flags, trace=trace, status=1)["findings"]
        return race

    def test_a_race_names_both_tensors_and_the_element_of_each(self):
        self.script("race", "--engine", "cpu")
        made, freed = at("torch.makeTensor(longs"), at("torch.freeBlock(old)")
        first = self.dump(kind="fill")[0]["id"]
        words = (
            f"element [3, 2] of the f32 tensor [16, 8] made at {made}; "
            f"for operation {first}, element [1, 6] of the bf16 tensor [4, 64] made at {made} and freed at {freed}"
        )
        self.assertEqual(self.race()["bytes"]["allocation"], words)
        self.assertEqual(self.race("--save-footprints", "kept.rwt")["bytes"]["allocation"], words)
        self.assertEqual(self.blocks(trace="kept.rwt"), self.blocks())

    def assertGraphMeansItsScratch(self, trace, *flags):
        race = self.race(*flags, trace=trace)
        self.assertRegex(
            race["bytes"]["allocation"],
            rf"^element \[0, 0\] of the i64 tensor \[2, 32\] .*node 2, element \[0\] of the f32 tensor \[128\] .* "
            rf"freed at {at('torch.freeBlock(scratch)')}$",
        )
        self.assertEqual(race["sites"][0]["python"]["line"], line_of("../fake_pytorch/script.py", "getattr(cuda"))

    def test_a_node_means_the_block_of_its_capture(self):
        self.script("graph", "--engine", "cpu")
        self.assertGraphMeansItsScratch("t.rwt")
        pooled = [(block["type"], block["shape"]) for block in self.blocks() if block["graph_pool"]]
        self.assertEqual(pooled, [("u8", [200]), ("bf16", [200]), ("u8", [2000])])

        self.rewarp("trim", "t.rwt", "--range", f"{self.dump(kind='graph_launch')[-1]['id']}-", "-o", "short.rwt")
        self.assertGraphMeansItsScratch("short.rwt")
        kept = [block["shape"] for block in self.blocks(trace="short.rwt")]
        self.assertEqual(kept, [[128], [200], [200], [2000], [2, 32], [5000]])

    def windowHasTheRace(self):
        """By chance, its latest snapshot may fall between the two sides."""
        self.script("graph", "--engine", "cpu", "--window", 0.1)
        latest = self.info()["latest_snapshot"]
        return latest is not None and latest["first_operation"] <= self.dump(kind="graph_launch")[-1]["id"]

    def test_a_window_keeps_the_blocks_of_a_capture_before_it(self):
        self.assertTrue(any(self.windowHasTheRace() for _ in range(10)))
        self.assertGreater(self.info()["first_operation"], 1)
        self.assertNotIn([99], [block["shape"] for block in self.blocks()])
        self.assertGraphMeansItsScratch("t.rwt")
        self.assertGraphMeansItsScratch("t.rwt", "--from", "latest")
        self.script("graph", "--engine", "cpu", "--launches", "20-")
        self.assertGraphMeansItsScratch("t.rwt")

    def test_a_joint_trace_has_the_tensors_of_each_process(self):
        (self.folder / "job").mkdir()
        self.script("owner", "--engine", "cpu", output="job/t.rwt")
        self.rewarp("trim", "job", "--range", "1-", "-o", "joint.rwt")
        self.assertEqual([block["shape"] for block in self.blocks(trace="joint.rwt")], [[4, 64], [9]])
        fills = self.dump(kind="fill", trace="joint.rwt")
        [guests] = self.blocks("--range", fills[1]["id"], trace="joint.rwt")[1:]
        self.assertEqual(guests["address"], fills[1]["details"]["to"]["address"])
        self.assertEqual(len(self.blocks("--range", fills[0]["id"], trace="joint.rwt")), 1)


class Nvtx(Blocks, Emulated):
    def test_each_region_lives_until_it_or_its_heap_or_its_memory_goes(self):
        self.emulate("pools", "regions")
        first, second, third = (fill["id"] for fill in self.dump(kind="fill"))
        blocks = self.blocks()
        self.assertEqual(
            [(block["size"], block["freed"]["before"], block["resized"]) for block in blocks],
            [
                (100, first + 1, False),
                (101, first + 1, False),
                (102, first + 1, True),
                (203, third + 1, False),
                (104, second + 1, False),
                (105, second + 1, False),
                (106, third + 1, False),
                (107, self.dump(kind="free")[0]["id"], False),
            ],
        )
        lines = line_of("../../kernels/nvtx_pool.h", "nvtxMemRegionsRegister("), line_of("pools.cu", "(0, 100)")
        self.assertIn(
            'the block "weights" of 100 bytes made at nvtx_pool.h:{} from pools.cu:{}'.format(*lines),
            blocks[0]["description"],
        )
        self.emulate("pools", "regions", flags=["--tensors", "off"])
        self.assertEqual(self.blocks(), [])

    def test_a_race_names_the_regions(self):
        self.emulate("pools", "reuse")
        [race] = self.fuzz("--checks", "none", "--runs", 4, status=1)["findings"]
        self.assertRegex(
            race["bytes"]["allocation"],
            "^byte 8 of the block of 512 bytes .*byte 8 of the block of 256 bytes .* freed at",
        )


class StackCopies(Emulated):
    def findings(self, case, status):
        self.emulate("pools", case)
        return self.check("--checks", "lifetime", status=status)["findings"]

    def test_a_frame_that_has_ended(self):
        for case, words, line, count in (
            ("ended_frame", "from a local variable of copyLocal", "uploads ? device", 3),
            ("ended_frame_in_thread", "from a local variable of copyLocal", "uploads ? device", 3),
            ("into_ended_frame", "into a local variable of copyLocal", "uploads ? device", 3),
            ("built_by_hand", "from a local variable of addLocal", "cudaGraphAddMemcpyNode1D", 1),
        ):
            with self.subTest(case):
                [finding] = self.findings(case, 1)
                self.assertEqual((finding["kind"], finding["count"]), ("lifetime", count))
                self.assertIn(words, finding["summary"])
                self.assertEqual(finding["sites"][0]["line"], line_of("pools.cu", line))

    def test_a_frame_that_lasts(self):
        for case in ("live_frame", "mended_by_hand"):
            with self.subTest(case):
                self.assertEqual(self.findings(case, 0), [])

    def test_a_shorter_trace_still_knows(self):
        self.emulate("pools", "ended_frame")
        self.rewarp("trim", "t.rwt", "--range", f"{self.dump(kind='graph_launch')[-1]['id']}-", "-o", "short.rwt")
        [finding] = self.check("--checks", "lifetime", trace="short.rwt", status=1)["findings"]
        self.assertIn("copyLocal", finding["summary"])
