"""Seeded tensor maps, each with a place from which to copy a box."""

import math
from dataclasses import dataclass, field

# In the order of CUtensorMapDataType, with the bytes of each.
ELEMENTS = {"u8": 1, "u16": 2, "u32": 4, "s32": 4, "u64": 8, "s64": 8, "f16": 2, "f32": 4, "f64": 8, "bf16": 2}
ELEMENTS |= {"f32_ftz": 4, "tf32": 4, "tf32_ftz": 4}
TENSOR_BYTES = 24 * 1024
BOX_BYTES = 8 * 1024
SHARED_BYTES = BOX_BYTES + 2 * 1024  # a box may start up to 1 KiB in, and its swizzle may reach past its end


@dataclass
class Case:
    """A map is of im2col if it has `pixels`. Its channels are then `box[0]`."""

    element: str
    sizes: list[int]
    strides: list[int]
    box: list[int]
    steps: list[int]
    start: list[int]
    interleave: int = 0
    swizzle: int = 0
    promotion: int = 0
    fills_with_nan: bool = False
    pixels: int = 0
    lower: list[int] = field(default_factory=list)
    upper: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    in_tensor: int = 0  # bytes from the start of the buffer
    in_shared: int = 0
    ranks: int = 0  # of a multicast
    values: str = ""  # a kind of operand, in place of random bytes

    def unit(self):
        return 16 * self.interleave or ELEMENTS[self.element]

    def shape(self):
        """The units of a row, and the number of rows."""
        if self.pixels:
            return 1 if self.interleave else self.box[0], self.pixels
        counts = [-(-size // step) for size, step in zip(self.box, self.steps, strict=True)]
        if self.interleave:
            return counts[0], math.prod(counts[1:-2]) * counts[-1]
        return self.box[0], math.prod(counts[1:])

    def bytes(self):
        """What a load completes on its barrier."""
        return math.prod(self.shape()) * self.unit()

    def fits(self):
        units, rows = self.shape()
        reach = self.sizes[-1] * [self.unit(), *self.strides][-1]
        return max(units * self.unit(), 16 << self.swizzle) * rows <= BOX_BYTES and reach + 256 <= TENSOR_BYTES


def draw_tile(rng, rank, stores, interleave, elements):
    element = rng.choice(elements)
    granule = 16 // ELEMENTS[element]
    swizzle = rng.randrange(4)
    granules = rng.choice([1 << swizzle, rng.randint(1, 1 << swizzle)]) if swizzle else rng.randint(1, 16)
    box = [granule * (rng.randint(1, 2) if interleave else granules)]
    box += [rng.randint(1, (0, 0, 24, 7, 4, 3)[rank]) for _ in range(rank - 1)]
    sizes = [rng.randint(1, 2 * box[0])] + [rng.randint(1, size + 3) for size in box[1:]]
    start = [rng.choice([0, rng.randint(0 if stores else -2, 2)]) for _ in box]
    start[0] *= 1 if interleave else granule
    steps = [rng.choice([1, 1, 1, 2, rng.randint(3, 8)]) for _ in box]
    case = Case(element, sizes, [], box, steps, start, interleave, swizzle, rng.randrange(4))
    alignment, reach = max(case.unit(), 16), case.unit()
    for size in sizes[:-1]:
        reach = (-(-reach * size // alignment) + rng.randint(0, 2)) * alignment
        case.strides.append(reach)
    case.fills_with_nan = "f" in element and rng.random() < 0.5
    case.in_tensor = alignment * rng.randrange(4)
    case.in_shared = 128 * rng.choice([0, rng.randrange(8)])
    return case


def add_pixels(rng, case, stores):
    """False if the bounding box is empty."""
    case.pixels = rng.randint(1, 48)
    case.box = case.box[:1]
    first = 0 if case.interleave else 1
    for axis in range(first, first + len(case.sizes) - 2):
        case.lower.append(rng.randint(0, 1) if stores else rng.randint(-2, 1))
        case.upper.append(rng.randint(-1, 0) if stores else rng.randint(-2, 2))
        if case.lower[-1] >= case.sizes[axis] + case.upper[-1]:
            return False
        case.start[axis] = rng.randrange(case.lower[-1], case.sizes[axis] + case.upper[-1])
        case.offsets.append(rng.choice([0, 0, 0, 0, 1, 1, 2, 2, 32, 256]))
    return True


def draw(rng, rank, stores, im2col=False, interleave=0, elements=tuple(ELEMENTS)):
    while True:
        case = draw_tile(rng, rank, stores, interleave, elements)
        if (not im2col or add_pixels(rng, case, stores)) and case.fits():
            return case


def of_values(element):
    """A whole box of edge values."""
    row = 128 // ELEMENTS[element]
    rows = BOX_BYTES // 128
    kind = element.removesuffix("_ftz").replace("tf", "f")
    return Case(element, [row, rows], [128], [row, rows], [1, 1], [0, 0], values=kind)
