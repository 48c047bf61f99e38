"""One of several processes that a launcher starts on one GPU."""

import os

import torch

print((torch.arange(100).cuda() * (1 + int(os.environ["RANK"]))).sum().item())
