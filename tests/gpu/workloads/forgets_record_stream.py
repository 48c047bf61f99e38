"""Drops a tensor that a side stream still reads, so the allocator reuses its bytes. Give "fixed" to tell it."""

import sys
import time

import torch

torch.manual_seed(0)
side = torch.cuda.Stream()
for _ in range(3):
    batch = torch.randn(512, 512, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        squares = batch * batch  # one side
    if "fixed" in sys.argv:
        batch.record_stream(side)
    del batch
    time.sleep(0.05)
    mask = torch.ones(512, 512, device="cuda")  # other side
    torch.cuda.current_stream().wait_stream(side)
    print((squares + mask).sum().item())
