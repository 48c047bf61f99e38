"""The blocks of PyTorch's allocators and of NVTX's regions, and copies from ended stack frames."""

import json
import sys

from harness import HERE

ALLOCATORS = {"native": "", "expandable": "expandable_segments:True", "async": "backend:cudaMallocAsync"}
FRAMES = {"live_frame": 0, "mended_by_hand": 0, "ended_frame": 1, "ended_frame_in_thread": 1, "built_by_hand": 1}


def blocks_of(bench, trace, *flags):
    return [
        json.loads(line)
        for line in bench.run(bench.rewarp, "dump", trace, "--blocks", "--json", *flags).stdout.splitlines()
    ]


def pytorch_tensors(settings, *words):
    """Each tensor is in the trace as PyTorch itself describes it."""

    def check(bench):
        script = [sys.executable, HERE / "workloads/tensor_kinds.py", *words]
        printed = bench.record("trace.rwt", "env", f"PYTORCH_CUDA_ALLOC_CONF={settings}", *script).stdout
        blocks = blocks_of(bench, "trace.rwt")
        by_address = {block["address"]: block for block in blocks}
        tensors = [json.loads(line) for line in printed.splitlines()]
        for tensor in tensors:
            block = by_address[tensor["address"]]
            line = tensor.pop("line")
            assert line is None or f"tensor_kinds.py:{line})" in block["made"]["python"], (line, block)
            if "type" in tensor:
                assert {name: block[name] for name in tensor} == tensor, (tensor, block)
            else:
                assert block["type"] is None and block["size"] >= tensor["size"], (tensor, block)
            assert block["graph_pool"] == (tensor is tensors[-1]), block
        assert any(block["freed"] and "python" in block["freed"] for block in blocks)
        info = bench.info("trace.rwt")
        assert not [remark for remark in info["remarks"] if "PyTorch" in remark], info["remarks"]
        assert bench.replay("trace.rwt")["outputs"]["differing"] == 0
        return f"{len(tensors)} as PyTorch has them; {info['tensors']} of {info['blocks']} blocks have a shape"

    return check


def nvtx_regions(bench):
    """Hooks, CUPTI and the emulator record the same."""
    program = bench.build("self_checking_pools", "-cudart=shared")
    found = []
    for flags in ([], ["--capture", "cupti"], ["--engine", "cpu"]):
        bench.record("trace.rwt", program, "regions", flags=flags)
        found.append([(block["description"], bool(block["freed"])) for block in blocks_of(bench, "trace.rwt")])
    assert found[0] and found[0] == found[1] == found[2], found
    return f"{len(found[0])} regions"


def stack_copies(bench):
    program = bench.build("self_checking_pools")
    for flags in ([], ["--capture", "cupti"]):
        for case, count in FRAMES.items():
            bench.record("trace.rwt", program, case, flags=flags)
            done = bench.run(bench.rewarp, "check", "trace.rwt", "--json", "--checks", "lifetime", status=count)
            kinds = [finding["kind"] for finding in json.loads(done.stdout)["findings"]]
            assert kinds == ["lifetime"] * count, (case, kinds)
    return f"{len(FRAMES)} cases"


CHECKS = {f"tensors_{name}": pytorch_tensors(settings) for name, settings in ALLOCATORS.items()}
CHECKS |= {
    "tensors_compiled": pytorch_tensors("", "compiled"),
    "tensors_nvtx": nvtx_regions,
    "stack_copies": stack_copies,
}
