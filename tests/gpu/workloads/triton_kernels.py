"""Triton kernels that use the matrix unit, asynchronous copies, scans, atomics and random numbers."""

import torch
import triton
import triton.language as tl


@triton.jit
def product(left, right, target, depth, SIDE: tl.constexpr):
    side = tl.arange(0, SIDE)
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, depth, SIDE):
        rows = tl.load(left + side[:, None] * depth + start + side[None, :])
        columns = tl.load(right + (start + side[:, None]) * SIDE + side[None, :])
        total += tl.dot(rows, columns)
    tl.store(target + side[:, None] * SIDE + side[None, :], total)


@triton.jit
def tally(source, target, bins, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + at)
    tl.atomic_add(bins + values % 16, 1)
    tl.store(target + at, tl.cumsum(tl.sort(values)) + tl.randint(7, at).to(tl.int32) + tl.argmax(values, 0))


torch.manual_seed(0)
for kind in (torch.float16, torch.bfloat16, torch.float32):
    # Small whole numbers, so that every order of the sum is exact.
    left, right = (torch.randint(-4, 5, shape).to(kind).cuda() for shape in ((32, 128), (128, 32)))
    result = torch.empty(32, 32, device="cuda")
    product[(1,)](left, right, result, 128, SIDE=32, num_stages=3)
    print(result.cpu().square().sum().item())

numbers = torch.randint(0, 1000, (1024,), dtype=torch.int32).cuda()
sums, bins = torch.empty_like(numbers), torch.zeros(16, dtype=torch.int32).cuda()
tally[(4,)](numbers, sums, bins, BLOCK=256)
print(sums.cpu().sum().item(), bins.cpu().max().item())
