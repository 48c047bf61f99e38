"""Scans floats. CUB adds up the sums of whichever blocks have ended, so the last digits vary."""

import torch

torch.manual_seed(0)
for dtype in torch.float32, torch.float64, torch.bfloat16:
    for _ in range(2):
        print(torch.randn(1 << 22, device="cuda", dtype=dtype).cumsum(0).double().sum().item())
