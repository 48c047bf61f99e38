"""Trains in bf16 through index_add_, whose float atomics make each run drift. Give "racy" to forget a wait as well."""

import sys
import time

import torch

torch.manual_seed(0)
points = torch.randn(4096, 64, device="cuda")
cells = torch.randint(0, 128, (4096,), device="cuda")
labels = torch.randint(0, 10, (128,), device="cuda")
embed, classify = torch.nn.Linear(64, 256).cuda(), torch.nn.Linear(256, 10).cuda()
weights = [*embed.parameters(), *classify.parameters()]
side = torch.cuda.Stream()
for step in range(8):
    with torch.autocast("cuda", torch.bfloat16):
        hidden = embed(points)
        scores = classify(hidden.new_zeros(128, 256).index_add_(0, cells, hidden).relu())
        loss = torch.nn.functional.cross_entropy(scores, labels)
    gradients = torch.autograd.grad(loss, weights)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch._foreach_mul_(gradients, 0.01)  # one side
    time.sleep(0.05)
    if "racy" not in sys.argv:
        torch.cuda.current_stream().wait_stream(side)
    with torch.no_grad():
        torch._foreach_sub_(weights, gradients)  # other side
    torch.cuda.synchronize()
    print(step, loss.item(), (scores.argmax(1) == labels).sum().item())
