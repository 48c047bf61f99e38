"""The operands of the forms: a column of values for each kind and position, with a row for each thread.

The first rows hold every pair of edge values in positions 0 and 1, the next every triple of the first few, and the rest
are drawn from a fixed seed. An instruction with one operand has no need of pairs, and gets a "lone" kind.
"""

import functools
import math
import random
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

ROWS = 4096
PAIRED = 40
TRIPLED = 8


@dataclass(frozen=True)
class Kind:
    bits: int
    draw: Callable[[random.Random], int]
    edges: tuple[int, ...] = ()
    run: int = 1  # so many rows in turn are often equal
    first: Sequence[int] = ()  # the first rows of a kind without edges
    by_block: Sequence["Kind"] = ()  # each 128 rows in turn are of one of these


@dataclass(frozen=True)
class Format:
    exponent: int
    fraction: int

    @property
    def bits(self):
        return 1 + self.exponent + self.fraction

    @property
    def bias(self):
        return 2 ** (self.exponent - 1) - 1

    @property
    def infinity(self):
        return (2**self.exponent - 1) << self.fraction

    def power(self, exponent):
        return min(max(exponent + self.bias, 0) << self.fraction, self.infinity)

    def value(self, bits):
        magnitude = bits % 2 ** (self.bits - 1)
        if magnitude >= self.infinity:
            size = math.inf if magnitude == self.infinity else math.nan
        else:
            size = (magnitude % 2**self.fraction + (magnitude >> self.fraction > 0) * 2**self.fraction) * self.ulp(bits)
        return size if bits == magnitude else -size

    def ulp(self, bits):
        return math.ldexp(1, max((bits & self.infinity) >> self.fraction, 1) - self.bias - self.fraction)


FORMATS = {"f16": Format(5, 10), "bf16": Format(8, 7), "f32": Format(8, 23), "f64": Format(11, 52)}


def near_a_tie(rng, bits):
    """Random high bits, then a pattern that puts a rounding at that place on an edge."""
    low = rng.randint(1, bits)
    return ((rng.getrandbits(bits) >> low << low) + rng.choice((0, 1 << low - 1)) + rng.randint(-1, 1)) % 2**bits


def integers(bits):
    top = 2 ** (bits - 1)
    edges = [0, 1, -1, top, top - 1, 2, -2, top + 1, 3, 7, -7, 10, top // 2, (2**bits - 1) // 3]
    edges += [2**width + step for width in (7, 8, 15, 16, 23, 24, 31, 32) for step in (-1, 0)]
    edges += [-(2**width) + step for width in (7, 15, 23, 31) for step in (-1, 0)] + [65519, 65520]

    def draw(rng):
        width = rng.choice((bits, rng.randint(1, bits)))
        return rng.choice((1, -1)) * rng.choice((rng.getrandbits(width), near_a_tie(rng, width))) % 2**bits

    return Kind(bits, draw, tuple(edge % 2**bits for edge in edges))


def floats(of):
    sign, one, half, normal = 2 ** (of.bits - 1), of.power(0), 2 ** (of.fraction - 1), 2**of.fraction
    edges = [0, sign, one, of.infinity, sign + of.infinity, of.infinity + half + 5, sign + of.infinity + 3, 1]
    sizes = [normal - 1, normal, normal + 1, of.infinity - 1, one - 1, one - 2, one + 1, one + half, of.power(-1)]
    sizes += [of.power(1) + half // 2, of.power(-of.fraction - 1), of.power(31), of.power(of.bias)]
    edges += [size + side for size in sizes for side in (0, sign)]
    edges += [sign + one, sign + 1, sign - 1, of.infinity + 9, sign + of.infinity + half, of.power(63)]
    # Where some integer or floating-point type ends.
    limits = (-149, -133, -126, -63, -24, -14, -9, -6, 7, 8, 15, 16, 23, 31, 32, 52, 63, 64, 127, -of.bias, of.bias)

    def draw(rng):
        exponent = rng.choice((rng.choice(limits), rng.choice(limits), 0, 0, rng.randint(-of.bias, of.bias)))
        exponent = min(max(exponent + rng.randint(-2, 1), -of.bias), of.bias)
        fraction = rng.choice((rng.getrandbits(of.fraction), near_a_tie(rng, of.fraction)))
        return rng.choice((0, sign)) + of.power(exponent) + fraction

    return Kind(of.bits, draw, tuple(edges))


def lone(of):
    """Each edge once, then the values around which a shorter format underflows or overflows."""
    kind, borders = floats(of), []
    for exponent, kept in ((-126, 24), (128, 24), (-126, 11), (128, 11), (-126, 8), (128, 8), (-14, 11), (16, 11)):
        quarter = 2 ** (of.fraction + 1) >> kept + 2  # of the last place that is kept
        borders += [of.power(exponent) - step * quarter + nudge for step in range(9) for nudge in (-1, 0, 1)]
    first = [*kind.edges, *(size + side for size in dict.fromkeys(borders) for side in (0, 2 ** (of.bits - 1)))]
    return Kind(of.bits, kind.draw, first=first)


def bands(of):
    """For matrices, where one NaN among edge values would hide all else. Each band has a range of exponents."""

    def band(least, most, zeros=1 / 16, edges=0):
        def draw(rng):
            if rng.random() < edges:
                return rng.choice(floats(of).edges)
            size = of.power(rng.randint(least, most)) | rng.getrandbits(of.fraction)
            return rng.getrandbits(1) << of.bits - 1 | size * (rng.random() > zeros)

        return Kind(of.bits, draw)

    return {
        "moderate": band(-5, 1),
        "sparse": band(-10, 6, zeros=3 / 4),
        "special": band(-5, 1, edges=1 / 8),
        "tiny": band(-of.bias - 1, -of.bias + 1, zeros=1 / 2),
        "small": band(-of.bias // 2 - 10, -of.bias // 2 - 1, zeros=1 / 2),
        "large": band(of.bias // 2 - 3, of.bias // 2),
        "huge": band(of.bias - 3, of.bias),
        "wide": band(-min(of.bias, 30), min(of.bias, 30)),
        "zero": band(0, 0, zeros=1),
    }


def coordinates(least, most, steps):
    """Floats for a texture. Half of them lie at or beside a multiple of one of the steps, where a rounding turns."""

    def draw(rng):
        value, step = rng.uniform(least, most), rng.choice(steps)
        bits = struct.unpack("2I", struct.pack("2f", value, round(value / step) * step))
        return rng.choice((bits[0], (bits[1] + rng.choice((0, 0, 1, -1, 9, -9))) % 2**32))

    return Kind(32, draw, first=floats(FORMATS["f32"]).edges[:9])


def packed(kind):
    highs = kind.edges[5:] + kind.edges[:5]
    edges = tuple(high << kind.bits | low for low, high in zip(kind.edges, highs, strict=True))
    return Kind(2 * kind.bits, lambda rng: kind.draw(rng) << kind.bits | kind.draw(rng), edges)


KINDS = {f"b{bits}": integers(bits) for bits in (16, 32, 64)}
KINDS |= {name: floats(of) for name, of in FORMATS.items()}
KINDS |= {f"{band}_{name}": kind for name, of in FORMATS.items() for band, kind in bands(of).items()}
KINDS |= {f"{name}x2": packed(kind) for name, kind in KINDS.items() if kind.bits == 16}
KINDS |= {f"lone_{name}": lone(FORMATS[name]) for name in ("f32", "f64")}
KINDS |= {f"lone_{name}": Kind(KINDS[name].bits, KINDS[name].draw, first=KINDS[name].edges) for name in ("b32", "b64")}
KINDS |= {
    "every16": Kind(16, KINDS["b16"].draw, first=range(2**16)),
    "pred": Kind(8, lambda rng: rng.getrandbits(1), (0, 1)),
    "vote": Kind(8, lambda rng: rng.getrandbits(1), run=128),
    "few32": Kind(32, lambda rng: rng.choice((0, 1, 7, 2**31, 2**32 - 1)), run=32),
    "few64": Kind(64, lambda rng: rng.choice((0, 1, 2**32, 2**32 + 1, 2**63)), run=32),
    "count": Kind(
        32, lambda rng: rng.randrange(70), (0, 1, 31, 32, 33, 63, 64, 255, 8, 15, 16, 17, 65, 256, 257, 2**32 - 1)
    ),
    "byte": Kind(32, lambda rng: rng.randrange(70), (0, 1, 31, 32, 33, 63, 64, 255, 8, 15, 16, 17, 65, 128)),
    "bit": Kind(32, lambda rng: rng.randrange(32)),
    "offset": Kind(32, lambda rng: rng.choice((rng.randint(-3, 3), rng.randint(-34, 34))) % 2**32),
}


# The bands of a, b and c, for each block of a form of products.py.
PRODUCT_BANDS = [
    ("moderate", "moderate", "moderate"),
    ("sparse", "sparse", "sparse"),
    ("special", "special", "special"),
    ("tiny", "huge", "moderate"),
    ("small", "small", "tiny"),
    ("large", "large", "huge"),
    ("tiny", "tiny", "tiny"),
    ("tiny", "moderate", "sparse"),
    ("zero", "moderate", "tiny"),
    ("wide", "wide", "wide"),
]


def in_a_word(bits: int, draw: Callable[[random.Random], int]) -> Kind:
    return Kind(max(bits, 32), lambda rng: sum(draw(rng) << at for at in range(0, max(bits, 32), bits)))


def product_kinds() -> dict[str, Kind]:
    kinds = {}
    for name, of in (FORMATS | {"e4m3": Format(4, 3), "e5m2": Format(5, 2)}).items():
        words = {band: in_a_word(of.bits, kind.draw) for band, kind in bands(of).items()}
        for role, chosen in zip(("left", "right", "addend"), zip(*PRODUCT_BANDS, strict=True), strict=True):
            kinds[f"{role}_{name}"] = replace(words["moderate"], by_block=[words[band] for band in chosen])
    anything = Kind(32, lambda rng: rng.getrandbits(32))
    extreme = in_a_word(8, lambda rng: rng.choice((0x7F, 0x80, 0xFF, 0x77, 0x88)))
    near_overflow = Kind(32, lambda rng: 2**31 + rng.choice((1, -1)) * rng.getrandbits(rng.randint(1, 20)))
    kinds["left_integer"] = kinds["right_integer"] = replace(anything, by_block=[anything, anything, extreme])
    kinds["addend_integer"] = replace(anything, by_block=[anything, near_overflow])
    # Four bits name two of four places, which must differ.
    for name, valid in (("", "1234679bcde8"), ("_ordered", "489cde"), ("_tf32", "4e")):
        kinds[f"metadata{name}"] = in_a_word(4, functools.partial(random_digit, valid))
    return kinds


def random_digit(digits: str, rng: random.Random) -> int:
    return int(rng.choice(digits), 16)


KINDS |= product_kinds()
KINDS |= {
    "coordinate": coordinates(-2, 9, (1, 1 / 512)),
    "normalized": coordinates(-1.25, 2.25, (1 / 7, 1 / 5, 1 / 3584)),
    "level": coordinates(-0.5, 4, (1 / 2, 1 / 256)),
    "direction": Kind(32, lambda rng: FORMATS["f32"].power(rng.randint(-2, 0)) | rng.getrandbits(32) & 0x807FFFFF),
    "gradient": Kind(32, lambda rng: FORMATS["f32"].power(rng.randint(-8, -2)) | rng.getrandbits(32) & 0x807FFFFF),
    "index": Kind(32, lambda rng: rng.choice((rng.randint(0, 2), rng.randint(-2, 8))) % 2**32),
    "layer": Kind(32, lambda rng: rng.choice((0, 1, 2, 0, 1, 2, 3, 65536, 2**32 - 1))),
    "shift": Kind(32, lambda rng: rng.choice((rng.randint(-1, 1), rng.randint(-8, 7))) % 2**32),
}


def kind_name(name):
    """Operands of a type are those of its size, unless it has a kind of its own."""
    if name in KINDS:
        return name
    return {"32": "b32", "64": "b64", "16x2": "b16x2"}.get(name[1:], "b16")


@functools.cache
def column(name, position, rows=ROWS):
    kind = KINDS[name]
    rng = random.Random(f"{name} {position}")
    if kind.by_block:
        return [kind.by_block[row // 128 % len(kind.by_block)].draw(rng) for row in range(rows)]
    values = list(kind.first)
    for size, places in ((PAIRED, 2), (TRIPLED, 3)) if kind.edges else ():
        for row in range(size**places):
            index = row // size**position % size if position < places else rng.randrange(size)
            values.append(kind.edges[index % len(kind.edges)])
    while len(values) < rows:
        values += [kind.draw(rng)] * kind.run if rng.getrandbits(1) else [kind.draw(rng) for _ in range(kind.run)]
    return values[:rows]
