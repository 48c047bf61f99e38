"""Jobs for torchrun: `distributed.py CASE STEPS`."""

import sys
import time

import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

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


def unawaited(steps):
    for step in range(steps):
        gradients = batch(step)
        work = dist.all_reduce(gradients, async_op=True)  # sums
        update = gradients * 0.01  # steps
        work.wait()
        update.sum().item()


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
