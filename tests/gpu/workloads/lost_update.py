"""Sums rows with Triton. Each program adds its part with a plain load and store, so parts get lost."""

import torch
import triton
import triton.language as tl


@triton.jit
def sum_rows(rows, total, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    tl.store(total + columns, tl.load(total + columns) + tl.load(rows + tl.program_id(0) * WIDTH + columns))


torch.manual_seed(0)
rows = torch.randn(512, 1024, device="cuda")
total = torch.zeros(1024, device="cuda")
sum_rows[(512,)](rows, total, 1024)
print((total - rows.sum(0)).abs().max().item())
