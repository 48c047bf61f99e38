"""Multiplies on a side stream, and uses the product on the main one without waiting. Give "fixed" to wait."""

import sys
import time

import torch

torch.manual_seed(0)
side = torch.cuda.Stream()
weights = torch.randn(1024, 1024, device="cuda", dtype=torch.bfloat16)
for _ in range(3):
    batch = torch.randn(512, 1024, device="cuda", dtype=torch.bfloat16)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        hidden = batch @ weights  # one side
    time.sleep(0.05)
    if "fixed" in sys.argv:
        torch.cuda.current_stream().wait_stream(side)
    print((hidden @ weights).float().abs().mean().item())  # other side
    torch.cuda.synchronize()
