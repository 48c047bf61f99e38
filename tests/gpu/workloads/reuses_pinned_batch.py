"""Fills one pinned batch again without waiting for its last upload. Give "fixed" to wait."""

import sys
import time

import torch

torch.manual_seed(0)
staging = torch.empty(256, 512).pin_memory()
uploaded = torch.cuda.Event()
total = torch.zeros(256, 512, device="cuda")
for _ in range(4):
    if "fixed" in sys.argv:
        uploaded.synchronize()
    staging.normal_()
    total += staging.cuda(non_blocking=True)  # one side, other side
    uploaded.record()
    time.sleep(0.05)
print(total.abs().sum().item())
