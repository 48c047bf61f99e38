"""split_product.py SIDE [fixed]: a Triton product whose depth is split between programs that lie far apart in the grid.

Each adds its half to the result, and without `fixed` it does so with a plain load and store.
"""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def split_product(left, right, target, side, DEPTH: tl.constexpr, TILE: tl.constexpr, FIXED: tl.constexpr):
    across = side // TILE
    tile, half = tl.program_id(0) % (across * across), tl.program_id(0) // (across * across)
    rows = tile // across * TILE + tl.arange(0, TILE)[:, None]
    columns = tile % across * TILE + tl.arange(0, TILE)[None, :]
    inner = half * (DEPTH // 2) + tl.arange(0, DEPTH // 2)
    part = tl.dot(tl.load(left + rows * DEPTH + inner[None, :]), tl.load(right + inner[:, None] * side + columns))
    place = target + rows * side + columns
    if FIXED:
        tl.atomic_add(place, part)
    else:
        tl.store(place, tl.load(place) + part)  # the race


torch.manual_seed(0)
side, depth, tile = int(sys.argv[1]), 64, 32
# Small whole numbers, so that every order of the sum is exact.
left, right = (torch.randint(-4, 5, shape, device="cuda").half() for shape in ((side, depth), (depth, side)))
target = torch.zeros(side, side, device="cuda")
split_product[(2 * (side // tile) ** 2,)](left, right, target, side, depth, tile, "fixed" in sys.argv)
print((target - left.float() @ right.float()).abs().max().item())
