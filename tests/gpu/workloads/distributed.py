"""Jobs for torchrun: `distributed.py CASE STEPS`."""

import sys
import time

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor

WIDTH = 256


def layers():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU(), torch.nn.Linear(WIDTH, WIDTH)).cuda()


def batch(step):
    time.sleep(0.2)  # so that a few steps move a window
    return torch.randn(32, WIDTH, generator=torch.Generator().manual_seed(step * 8 + dist.get_rank())).cuda()


def train(model, steps):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(steps):
        loss = model(batch(step)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
    for weights in model.parameters():
        (weights.to_local() if isinstance(weights, DTensor) else weights).cpu()


def ddp(steps):
    train(torch.nn.parallel.DistributedDataParallel(layers()), steps)


def fsdp(steps):
    model = layers()
    fully_shard(model[0])
    train(fully_shard(model), steps)


@torch.no_grad()
def pipeline(steps):
    stage, rank = layers(), dist.get_rank()
    for step in range(steps):
        values = batch(step)
        if rank > 0:
            dist.recv(values, rank - 1)
        values = stage(values)
        if rank + 1 < dist.get_world_size():
            dist.send(values, rank + 1)
        values.sum().item()


def graphed(steps):
    stage, values = layers().requires_grad_(False), batch(0)
    dist.all_reduce(stage(values))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = stage(values)
        dist.all_reduce(result)
        result.tanh_()
    for step in range(steps):
        values.copy_(batch(step))
        graph.replay()
        result.cpu()


def reductions(steps):
    """Sizes that NCCL gives each protocol, alone and in a group. Run it with NCCL_ALGO=Ring."""
    torch.manual_seed(dist.get_rank())
    size = dist.get_world_size()
    for dtype in torch.float32, torch.bfloat16, torch.float16, torch.float64:
        for count in 3, 1001, 20_000, 300_001, 3_000_001:
            dist.all_reduce(values := torch.randn(count, dtype=dtype, device="cuda"))
            values.cpu()
        values = torch.randn(size, 5000, dtype=dtype, device="cuda")
        dist.reduce_scatter_tensor(part := torch.empty_like(values[0]), values.flatten())
        dist.reduce(values[0], 1)
        dist.all_reduce(values[1], dist.ReduceOp.MAX)
        dist.all_to_all_single(swapped := torch.empty_like(values), values)
        torch.cat([part, swapped.flatten()]).cpu()
    group = [torch.randn(count, device="cuda") for count in (30_000, 9000, 100)]
    with dist._coalescing_manager():
        for values in group:
            dist.all_reduce(values)
    torch.cat(group).cpu()


def plain_sums(steps):
    """With no kernel of its own, so that the CPU engine can replay it. `tests/traces/v1/ring` has three ranks of it."""
    torch.manual_seed(dist.get_rank())
    for count, dtype in (1001, torch.float32), (8200, torch.float32), (501, torch.bfloat16):
        dist.all_reduce(values := torch.randn(count).to(dtype).cuda())
        values.cpu()
    part = torch.empty(100, device="cuda")
    dist.reduce_scatter_tensor(part, torch.randn(100 * dist.get_world_size()).cuda())
    part.cpu()


def drifting(steps):
    """Only the first rank adds floats atomically."""
    for step in range(steps):
        sums = batch(step)[:2]
        if dist.get_rank() == 0:
            sums.index_add_(0, torch.arange(1 << 16, device="cuda") % 2, torch.rand(1 << 16, WIDTH, device="cuda"))
        dist.broadcast(sums, 0)
        sums.cpu()
        (sums.view(torch.int32) % 7).cpu()


def large(steps):
    """Each rank in turn holds over a quarter of the card, so their peaks do not fit it together."""
    for step in range(steps):
        count = torch.cuda.mem_get_info()[1] // 15 if step == dist.get_rank() else 1 << 20
        held = torch.full((count,), step, dtype=torch.int32, device="cuda")
        for _ in range(2):
            dist.all_reduce(held[-1000:].add_(1))
        held[::999].sum().item()
        del held
        torch.cuda.empty_cache()
        dist.barrier()


def unawaited(steps):
    for step in range(steps):
        gradients = batch(step)
        work = dist.all_reduce(gradients, async_op=True)  # sums
        update = gradients * 0.01  # steps
        work.wait()
        update.sum().item()


def leftovers(steps):
    for step in range(steps):
        gradients = (torch.empty if dist.get_rank() == 1 else torch.zeros)(32, WIDTH, device="cuda")
        gradients += batch(step)  # accumulates
        dist.all_reduce(gradients)
        gradients.sum().item()


def late(steps):
    for step in range(steps):
        gradients = batch(step)
        if step == 2 and dist.get_rank() == 1:
            time.sleep(12)  # late
        dist.all_reduce(gradients)  # awaited
        gradients.sum().item()


torch.cuda.set_device(0)
dist.init_process_group("nccl")
globals()[sys.argv[1]](int(sys.argv[2]))
dist.destroy_process_group()
