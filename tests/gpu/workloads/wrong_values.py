"""usage: wrong_values.py CASE [fixed]. Values that are wrong in every order. A comment marks each wrong line."""

import sys

import torch
import triton
import triton.language as tl

FIXED = "fixed" in sys.argv


@triton.jit
def shift(source, target, count, LOADS: tl.constexpr, STORES: tl.constexpr, TILE: tl.constexpr):
    index = tl.program_id(0) * TILE + tl.arange(0, TILE)
    values = tl.load(source + index, mask=index < count + LOADS, other=0)  # loads
    tl.store(target + index, values + tl.sum(values), mask=index < count + STORES)  # stores


def shifted(count, loads=0, stores=0):
    source = torch.ones(count, device="cuda")
    target = torch.empty(count, device="cuda")
    neighbour = torch.zeros(1000, device="cuda")
    shift[(triton.cdiv(count + 1, 256),)](source, target, count, 0 if FIXED else loads, 0 if FIXED else stores, 256)
    return target.sum() + neighbour.sum()


def into_parameter():
    """The two tensors lie side by side with no gap."""
    target, source = torch.empty(128, device="cuda"), torch.ones(128, device="cuda")
    shift[(1,)](source, target, 128, 0, 0 if FIXED else 8, 256)
    return target.sum()


def empty_sum():
    total = torch.zeros(300, device="cuda") if FIXED else torch.empty(300, device="cuda")
    for _ in range(3):
        total += torch.rand(300, device="cuda")  # sums
    return total.sum()


def empty_index_add():
    """It drifts, so that no output is the same twice."""
    total = torch.zeros(64, device="cuda") if FIXED else torch.empty(64, device="cuda")
    rows = torch.randint(64, (1 << 18,), device="cuda")
    total.index_add_(0, rows, torch.rand(1 << 18, device="cuda"))  # adds
    return total.square().mean()


def unwritten_rows():
    """A library's product without PTX reads them."""
    padded = torch.empty(256, 512, device="cuda", dtype=torch.bfloat16)
    padded[: 256 if FIXED else 250] = 1
    return (padded.T @ padded).float().mean()  # multiplies


def stale_graph():
    scratch, result = torch.zeros(5000, device="cuda"), torch.zeros(5000, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scratch.fill_(3)  # captured
        result.copy_(scratch.exp() * 2)
    if not FIXED:
        del scratch
    newcomer = torch.ones(5000, device="cuda")
    graph.replay()
    return result.sum() + newcomer.sum()


CASES = {
    "one_past": lambda: shifted(1001, stores=1),
    "long_overrun": lambda: shifted(1024, stores=256),
    "used_read": lambda: shifted(1001, loads=5),
    "into_parameter": into_parameter,
    "empty_sum": empty_sum,
    "empty_index_add": empty_index_add,
    "unwritten_rows": unwritten_rows,
    "stale_graph": stale_graph,
}
torch.manual_seed(0)
for name in CASES if sys.argv[1] == "all" else [sys.argv[1]]:
    print(CASES[name]().item())
