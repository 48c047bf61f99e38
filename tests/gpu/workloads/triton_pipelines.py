"""Triton's pipelined product and attention: triton_pipelines.py product|attention pointers|descriptors|device

`descriptors` are tensor maps from the host, and `device` makes them in the kernel. No other kernel runs, so the CPU
engine can replay the whole trace.
"""

import sys

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

TILE = tl.constexpr(64)


@triton.jit
def tiles_of(tensor, rows, columns, HOW: tl.constexpr):
    if HOW == "device":
        return tl.make_tensor_descriptor(tensor, [rows, columns], [columns, 1], [TILE, TILE])
    else:
        return tensor


@triton.jit
def places(tensor, row, column, columns):
    side = tl.arange(0, TILE)
    return tensor + (row + side[:, None]) * columns + column + side[None, :]


@triton.jit
def load(tensor, row, column, columns, HOW: tl.constexpr):
    if HOW == "pointers":
        return tl.load(places(tensor, row, column, columns))
    else:
        return tensor.load([row, column])


@triton.jit
def store(tensor, row, column, columns, tile, HOW: tl.constexpr):
    if HOW == "pointers":
        tl.store(places(tensor, row, column, columns), tile.to(tl.float16))
    else:
        tensor.store([row, column], tile.to(tl.float16))


@triton.jit
def product(left, right, target, side, depth, HOW: tl.constexpr):
    lefts = tiles_of(left, side, depth, HOW)
    rights = tiles_of(right, depth, side, HOW)
    targets = tiles_of(target, side, side, HOW)
    row = tl.program_id(0) * TILE
    column = tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, depth, TILE):
        total = tl.dot(load(lefts, row, start, depth, HOW), load(rights, start, column, side, HOW), total)
    store(targets, row, column, side, total, HOW)


@triton.jit
def attention(query, key, value, target, length, HOW: tl.constexpr):
    queries = tiles_of(query, length, TILE, HOW)
    keys = tiles_of(key, length, TILE, HOW)
    values = tiles_of(value, length, TILE, HOW)
    targets = tiles_of(target, length, TILE, HOW)
    row = tl.program_id(0) * TILE
    asked = load(queries, row, 0, TILE, HOW)
    largest = tl.full((TILE,), float("-inf"), tl.float32)
    weight = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, length, TILE):
        scores = tl.dot(asked, load(keys, start, 0, TILE, HOW).T) * 0.125
        larger = tl.maximum(largest, tl.max(scores, 1))
        shares = tl.exp(scores - larger[:, None])
        shrunk = tl.exp(largest - larger)
        weight = weight * shrunk + tl.sum(shares, 1)
        total = tl.dot(shares.to(tl.float16), load(values, start, 0, TILE, HOW), total * shrunk[:, None])
        largest = larger
    store(targets, row, 0, TILE, total / weight[:, None], HOW)


def main(kernel, how):
    triton.set_allocator(lambda size, _alignment, _stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    torch.manual_seed(0)
    shapes = [(64, 320), (320, 64)] if kernel == "product" else [(256, 64)] * 3
    inputs = [(torch.randint(-8, 9, shape) / 4).half() for shape in shapes]
    exact = [tensor.float() for tensor in inputs]
    expected = exact[0] @ exact[1] if kernel == "product" else (exact[0] @ exact[1].T / 8).softmax(1) @ exact[2]
    result = torch.empty(expected.shape, dtype=torch.float16, device="cuda")
    tensors = [*(tensor.cuda() for tensor in inputs), result]
    if how == "descriptors":
        tensors = [TensorDescriptor.from_tensor(tensor, [TILE.value] * 2) for tensor in tensors]
    if kernel == "product":
        product[(1, 1)](*tensors, 64, 320, how, num_stages=3)
    else:
        attention[(4,)](*tensors, 256, how, num_stages=3)
    torch.testing.assert_close(result.cpu().float(), expected, rtol=0.01, atol=0.05)
    print(kernel, how, "right")


if __name__ == "__main__":
    main(*sys.argv[1:])
