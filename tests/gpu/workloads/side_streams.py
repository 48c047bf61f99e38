"""Prefetches on a side stream, replays a captured graph, and sums with float atomics."""

import torch

torch.manual_seed(0)
side = torch.cuda.Stream()
weights = torch.randn(512, 512).cuda()
static = torch.zeros(256, 512, device="cuda")
(static @ weights).tanh()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = torch.nn.functional.dropout((static @ weights).tanh(), 0.1)
torch.cuda.synchronize()  # capturing filled the generator's state on a stream that a replay does not wait for

totals = torch.zeros(4, 512, device="cuda")
rows = torch.randint(4, (256,)).cuda()
copies = []
for _ in range(8):
    with torch.cuda.stream(side):
        batch = torch.randn(256, 512).pin_memory().cuda(non_blocking=True)
    torch.cuda.current_stream().wait_stream(side)
    batch.record_stream(torch.cuda.current_stream())
    static.copy_(batch)
    graph.replay()
    totals.index_add_(0, rows, result.abs())
    copies.append(result.to("cpu", non_blocking=True))
torch.cuda.synchronize()
print(sum(copy.sum().item() for copy in copies), f"{totals.cpu().mean().item():.1f}")
