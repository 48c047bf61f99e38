"""Two processes work on one tensor in turns, through CUDA IPC: `shared_tensor.py STEPS`."""

import os
import sys
import time

import torch


def play(values, pipe, side, steps):
    for turn in range(2 * steps):
        if turn % 2 != side:
            pipe.recv()
            continue
        values.mul_(3).add_(turn).remainder_(10007).sum().item()
        time.sleep(0.01)
        pipe.send(turn)


def guest(pipe, steps):
    play(pipe.recv(), pipe, 1, steps)


if __name__ == "__main__":
    context = torch.multiprocessing.get_context("spawn")
    own, other = context.Pipe()
    os.environ["RANK"] = "1"
    process = context.Process(target=guest, args=(other, int(sys.argv[1])))
    process.start()
    os.environ["RANK"] = "0"
    values = torch.arange(4096).cuda()
    own.send(values)
    play(values, own, 0, int(sys.argv[1]))
    process.join()
