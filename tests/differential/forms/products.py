"""wgmma, sparse products, and mma and wmma of integers, bits, fp8 and f64.

Each block of a form draws its matrices from other bands. To keep the operands few, all forms take the same columns.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from form import BLOCK, Form, spell, vector
from operands import PRODUCT_BANDS

from .matrix import in_shared, show_shared

BITS = {"f16": 16, "bf16": 16, "tf32": 32, "e4m3": 8, "e5m2": 8, "s8": 8, "u8": 8, "s4": 4, "u4": 4, "b1": 1}
BITS |= {"f32": 32, "f64": 64, "s32": 32}
FP8 = list(itertools.product(("e4m3", "e5m2"), repeat=2))
INT8 = list(itertools.product(("s8", "u8"), repeat=2))
INT4 = list(itertools.product(("s4", "u4"), repeat=2))
# The types of d, a and b.
HALVES = [("f32", "f16", "f16"), ("f16", "f16", "f16"), ("f32", "bf16", "bf16")]
WIDE_FLOATS = [*HALVES, ("f32", "tf32", "tf32")]
ALL_BANDS = len(PRODUCT_BANDS) * BLOCK

Types = tuple[str, str, str]


def is_integer(type_: str) -> bool:
    return type_[0] in "su" or type_ == "b1"


def word_of(type_: str) -> str:
    return "f64" if type_ == "f64" else "b32"


def operands_of(types: Types, each: int = 4) -> list[str]:
    """So many columns for each of a, b and c."""
    d, a, b = ("f32" if type_ == "tf32" else "integer" if is_integer(type_) else type_ for type_ in types)
    return [f"left_{a}"] * each + [f"right_{b}"] * each + [f"addend_{d}"] * each


def cycled(count: int, first: int, each: int = 4) -> str:
    """A vector of `count` operands from the `each` that start at `first`."""
    return f"{{{', '.join(f'a{first + index % each}' for index in range(count))}}}"


def registers_of(elements: int, type_: str) -> int:
    return elements * BITS[type_] // (32 * max(BITS[type_], 32))


def tile_depth(type_: str) -> int:
    return 4 if type_ == "f64" else 128 // BITS[type_]


def selectors(type_: str, tiles: int) -> range:
    return range(4 // tiles if BITS[type_] >= 16 else 2 // tiles)


def metadata_of(type_: str, is_ordered: bool) -> str:
    return "metadata_tf32" if type_ == "tf32" else "metadata_ordered" if is_ordered else "metadata"


def in_registers(words: str, shape: tuple[int, int, int], types: Types, selector: int | None = None) -> Form:
    """mma or wmma.mma. `words` has {} for the shape."""
    (m, n, k), (d, a, b) = shape, types
    words = words.format(f"m{m}n{n}k{k}")
    sums = registers_of(m * n, d)
    counts = [registers_of(m * k, a) // (1 if selector is None else 2), registers_of(k * n, b), sums]
    body = f"{words} {vector('d', sums)}, {', '.join(map(cycled, counts, (0, 4, 8)))}"
    inputs = operands_of(types)
    if counts[0] > 4:  # the second half of A has the columns of B in another order
        body = body.replace(cycled(counts[0], 0), "{a0, a1, a2, a3, a7, a6, a5, a4}")
    if selector is not None:
        words, body = f"{words} {selector}", f"{body}, a12, {selector}"
        inputs.append(metadata_of(a, "ordered" in words))
    return Form(words, f"{body};", [word_of(d)] * sums, inputs, rows=ALL_BANDS)


def dense_mma() -> Iterator[Form]:
    def mma(m: int, tiles: int, types: Types, before: str = "", after: str = "") -> Form:
        words = f"mma.sync.aligned.{{}}.row.col{before}.{'.'.join(types)}.{types[0]}{after}"
        return in_registers(words, (m, 8, tiles * tile_depth(types[1])), types)

    for m, tiles in ((8, 1), (16, 1), (16, 2)):
        for (a, b), clamp in itertools.product(INT8 + INT4, ("", ".satfinite")):
            yield mma(m, tiles, ("s32", a, b), before=clamp)
        for operation in ("and", "xor"):
            yield mma(m, tiles, ("s32", "b1", "b1"), after=f".{operation}.popc")
    for tiles, d, (a, b) in itertools.product((1, 2), ("f32", "f16"), FP8):
        yield mma(16, tiles, (d, a, b))
    for (m, tiles), rounding in itertools.product(((8, 1), (16, 1), (16, 2), (16, 4)), ("", ".rz", ".rm", ".rp")):
        yield mma(m, tiles, ("f64",) * 3, after=rounding)


def sparse_mma() -> Iterator[Form]:
    choices = [(types, "", tiles) for types in WIDE_FLOATS for tiles in (1, 2)]
    choices += [(("f32", a, b), "", 2) for a, b in FP8]
    choices += itertools.product([("s32", a, b) for a, b in INT8 + INT4], ("", ".satfinite"), (1, 2))
    for (types, clamp, tiles), variant in itertools.product(choices, ("sp", "sp::ordered_metadata")):
        words = f"mma.{variant}.sync.aligned.{{}}.row.col{clamp}.{'.'.join(types)}.{types[0]}"
        for selector in selectors(types[1], tiles)[: None if variant == "sp" else 1]:
            yield in_registers(words, (16, 8, 2 * tiles * tile_depth(types[1])), types, selector)


WMMA_SHAPES = {"s8": [(16, 16, 16), (32, 8, 16), (8, 32, 16)], "s4": [(8, 8, 32)], "b1": [(8, 8, 128)]}
WMMA_SHAPES |= {"u8": WMMA_SHAPES["s8"], "u4": WMMA_SHAPES["s4"], "f64": [(8, 8, 4)]}


def wmma_products() -> Iterator[Form]:
    for type_, shapes in WMMA_SHAPES.items():
        types = ("f64" if type_ == "f64" else "s32", type_, type_)
        named = f"{'.'.join(types)}.{types[0]}"
        layouts = "row.col" if BITS[type_] < 8 else "row.col|col.row"
        if type_ == "b1":
            spellings = spell("wmma.mma", "and|xor", "popc.sync.aligned", layouts, "{}", named)
        elif type_ == "f64":
            spellings = spell("wmma.mma.sync.aligned", layouts, "{}", "|rn|rz|rm|rp", named)
        else:
            spellings = spell("wmma.mma.sync.aligned", layouts, "{}", named, "|satfinite")
        yield from (in_registers(words, shape, types) for words in spellings for shape in shapes)


def wmma_moves() -> Iterator[Form]:
    """Through a kilobyte of shared memory for each warp, or four with a stride."""
    matrices = set()
    for type_, shapes in WMMA_SHAPES.items():
        matrices |= set(itertools.product(shapes, "ab", [type_]))
        matrices |= set(itertools.product(shapes, "cd", ["f64" if type_ == "f64" else "s32"]))
    for ((m, n, k), matrix, type_), layout, has_stride in itertools.product(sorted(matrices), ("row", "col"), (0, 1)):
        if BITS[type_] < 8 and layout != {"a": "row", "b": "col"}[matrix]:
            continue
        count = registers_of({"a": m * k, "b": k * n}.get(matrix, m * n), type_)
        action = "store" if matrix == "d" else "load"
        words = f"wmma.{action}.{matrix}.sync.aligned.{layout}.m{m}n{n}k{k}.shared.{type_}"
        stride = f", {max(32, 384 // BITS[type_])}" * has_stride
        label, size = f"{words}{stride}", 32 if has_stride else 8
        if matrix == "d":
            body = f"{in_shared(size, 'row')} {words} [at], {vector('a', count)}{stride}; {show_shared(size)}"
            yield Form(label, body, ["b32"] * size, [f"moderate_f{BITS[type_]}"] * count, rows=BLOCK)
        else:
            body = f"{in_shared(size)} {words} {vector('d', count)}, [at]{stride};"
            yield Form(label, body, [word_of(type_)] * count, ["moderate_f32"] * size, rows=BLOCK)


def fill(name: str, size: int, first: int) -> str:
    """Statements that fill shared memory with words of the four columns from `first` on, picked by a hash."""
    return f"""
        .shared .align 16 .b8 {name}_pool[{16 * BLOCK}]; .shared .align 1024 .b8 {name}[{size}];
        mov.u32 pool, {name}_pool; mov.u32 index, %tid.x; mad.lo.u32 to, index, 16, pool;
        st.shared.v4.b32 [to], {cycled(4, first)}; bar.sync 0;
        fill_{name}: add.u32 word, index, 77; mul.lo.u32 word, word, word; mul.lo.u32 word, word, 0x9e3779b1;
        shr.u32 word, word, 23; mad.lo.u32 word, word, 4, pool; ld.shared.b32 word, [word];
        mov.u32 to, {name}; mad.lo.u32 to, index, 4, to; st.shared.b32 [to], word;
        add.u32 index, index, {BLOCK}; setp.lt.u32 holds, index, {size // 4}; @holds bra fill_{name};"""


@dataclass(frozen=True)
class Layout:
    """How a factor lies in shared memory."""

    width: int = 16  # of a row, in bytes; more than 16 is a swizzle
    is_transposed: bool = False
    is_random: bool = False  # each block has other offsets, which need not be aligned

    def __str__(self) -> str:
        return f"{self.width}{'t' * self.is_transposed}{'r' * self.is_random}"

    def describe(self, name: str, lines: int, tiles: int) -> tuple[str, int]:
        """Statements that make the descriptor `of_NAME`, and the bytes that it needs."""
        atom, in_row = 8 * self.width, self.width // 16
        across = self.is_transposed and in_row > 1
        leading, stride = (tiles * atom, atom) if across else (atom, -(-tiles // in_row) * atom)
        size = -(-lines // 8 // in_row) * leading if across else lines // 8 * stride
        fields = leading // 16 << 16 | stride // 16 << 32
        made = f"mov.u32 word, {name}; shr.u32 word, word, 4; cvt.u64.u32 of_{name}, word;"
        if self.is_random:
            # The start, the leading offset and the stride are each under 2 KiB. The base offset is anything.
            fields, size = 0, 2048 * (2 + tiles + lines // 8)
            made += f"""mov.u32 word, %ctaid.x; add.u32 word, word, {lines}; cvt.u64.u32 at, word;
                mul.lo.u64 at, at, 0x9e3779b97f4a7c15; mul.lo.u64 at, at, at; shr.u64 at, at, 9;
                and.b64 at, at, 0x000e007f007f007f; add.u64 of_{name}, of_{name}, at;"""
        fields |= {16: 0, 32: 3, 64: 2, 128: 1}[self.width] << 62
        return f"{made} or.b64 of_{name}, of_{name}, {fields:#x};", -(-size // 512) * 512


@dataclass(frozen=True)
class Wgmma:
    types: Types
    n: int = 8
    a: Layout | None = None  # None is in registers
    b: Layout = Layout()
    selector: int | None = None  # None is dense
    suffix: str = ""
    scales: str = "1, 1"
    scale_d: str = "1"
    rows: int = BLOCK
    times: int = 1  # without a wait between them

    def statement(self, sums: int) -> str:
        is_sparse, factor = self.selector is not None, self.types[1]
        k = tile_depth(factor) * (4 if is_sparse else 2)
        words = f"wgmma.mma_async{'.sp' * is_sparse}.sync.aligned.m64n{self.n}k{k}.{'.'.join(self.types)}{self.suffix}"
        operands = [vector("d", sums), "of_left" if self.a else cycled(4, 0), "of_right"]
        operands += [f"a12, {self.selector}"] * is_sparse + [self.scale_d] + [self.scales] * (not is_integer(factor))
        if BITS[factor] == 16:
            operands += [str(int(layout.is_transposed)) for layout in (self.a, self.b) if layout]
        return f"{words} {', '.join(operands)};"

    def form(self) -> Form:
        is_sparse, sums = self.selector is not None, registers_of(16 * self.n, self.types[0])
        body = ".reg .b32 pool, index, to, word; .reg .pred holds; .reg .b64 of_left, of_right;"
        for name, layout, lines, first in (("left", self.a, 64, 0), ("right", self.b, self.n, 4)):
            if layout:
                made, size = layout.describe(name, lines, 4 if is_sparse and name == "right" else 2)
                body += fill(name, size, first) + made
        body += "".join(f"mov.b32 d{index}, a{8 + (index + index // 4) % 4};" for index in range(sums))
        body += "mov.u32 word, %ctaid.x; setp.ne.u32 holds, word, 1; fence.proxy.async; bar.sync 0;"
        statement = self.statement(sums) * self.times
        body += f"wgmma.fence.sync.aligned; {statement} "
        body += "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
        label = f"{statement.split()[0]} a {self.a} b {self.b} selector {self.selector}"
        label += f" scales {self.scale_d} {self.scales.replace('-', 'minus')} rows {self.rows} times {self.times}"
        inputs = operands_of(self.types) + [metadata_of(self.types[1], False)] * is_sparse
        return Form(label, body, ["b32"] * sums, inputs, rows=self.rows, target="sm_90a")


def wgmma_arithmetic() -> Iterator[Wgmma]:
    all_types = [Wgmma(types, 16, rows=ALL_BANDS) for types in WIDE_FLOATS]
    all_types += [Wgmma((d, a, b), 16, rows=ALL_BANDS) for d in ("f32", "f16") for a, b in FP8]
    all_types += [Wgmma(("s32", a, b), 16, suffix=end, rows=ALL_BANDS) for a, b in INT8 for end in ("", ".satfinite")]
    all_types.append(Wgmma(("s32", "b1", "b1"), 16, suffix=".and.popc", rows=ALL_BANDS))
    for product in all_types:
        factor = product.types[1]
        sparse = () if factor == "b1" else selectors(factor, 2)
        for selector, a in itertools.product([None, *sparse], (None, Layout())):
            yield replace(product, selector=selector, a=a)
        if factor == product.types[2]:
            yield replace(product, times=3)
            yield replace(product, scale_d="0")
            yield replace(product, scale_d="holds", a=Layout(), rows=2 * BLOCK)
            for scales in () if is_integer(factor) else ("-1, 1", "1, -1", "-1, -1"):
                yield replace(product, scales=scales, a=Layout() if scales == "-1, 1" else None)


def wgmma_layouts() -> Iterator[Wgmma]:
    kinds = [HALVES[0], WIDE_FLOATS[-1], ("f32", "e4m3", "e4m3"), ("s32", "s8", "s8")]
    for types, width, selector in itertools.product(kinds, (16, 32, 64, 128), (None, 0)):
        for of_a, of_b in itertools.product((False, True)[: 2 if types == HALVES[0] else 1], repeat=2):
            product = Wgmma(types, 96, Layout(width, of_a), Layout(width, of_b), selector)
            yield product
            if types == HALVES[0]:
                a, b = Layout(width, of_a), Layout(width, of_b, is_random=True)
                yield replace(product, n=24, a=replace(a, is_random=True), b=b, rows=ALL_BANDS)
                if not of_a:
                    yield replace(product, n=80, a=None, b=b, rows=ALL_BANDS)


def wgmma_shapes() -> Iterator[Wgmma]:
    """Every n for one type, and the largest for the others."""
    for n in range(8, 257, 8):
        yield Wgmma(HALVES[0], n, b=Layout(16 << n // 8 % 4, n // 32 % 2 == 1))
    others = [*WIDE_FLOATS[1:], ("f16", "e5m2", "e4m3"), ("s32", "u8", "s8")]
    for types, selector in itertools.product(others, (None, 0)):
        yield Wgmma(types, 256, Layout(64), Layout(128), selector)
    yield Wgmma(("s32", "b1", "b1"), 256, Layout(32), Layout(64), suffix=".and.popc")


def forms() -> Iterator[Form]:
    for family in (dense_mma, sparse_mma, wmma_products, wmma_moves):
        yield from family()
    for products in (wgmma_arithmetic, wgmma_layouts, wgmma_shapes):
        yield from map(Wgmma.form, products())
    body = "setmaxnreg.dec.sync.aligned.u32 24; mov.b32 d0, a0; bar.sync 0; setmaxnreg.inc.sync.aligned.u32 24;"
    yield Form("setmaxnreg", body, ["b32"], ["moderate_f32"], rows=BLOCK, target="sm_90a")
