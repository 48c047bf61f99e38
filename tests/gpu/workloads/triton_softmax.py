"""Runs one Triton kernel in two builds that share a name."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(source + at, mask=columns < width, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(target + at, weights / tl.sum(weights), mask=columns < width)


torch.manual_seed(0)
for width in (100, 1000):
    rows = torch.randn(64, width).cuda()
    result = torch.empty_like(rows)
    softmax[(64,)](rows, result, width, BLOCK=triton.next_power_of_2(width))
    print(result.cpu().square().sum().item())
