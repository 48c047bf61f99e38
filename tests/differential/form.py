"""A form is a few statements of PTX. This wraps each in a kernel that loads its operands and stores its results."""

import itertools
import re
from dataclasses import dataclass

from images import Image
from operands import KINDS, ROWS, column, kind_name

BLOCK = 128
SLOT = 16  # bytes of each state space that a thread has to itself
TABLE = bytes((index * 167 + 91) % 256 for index in range(4 * SLOT))


@dataclass(frozen=True)
class Bound:
    """A result is right within `ulps` of the GPU's, or within `absolute`."""

    ulps: float
    absolute: float = 0


@dataclass
class Form:
    """`body` reads a0, a1... and writes d0, d1..., which start as 0.

    It may use the thread's `row`, the addresses `operands` and `results`, and `scratch`, its slot in global memory.
    With `&a0` it gets the offset of a0's whole column in `operands`.
    """

    label: str
    body: str
    outputs: list[str]
    inputs: list[str]
    bound: Bound | None = None
    rows: int = ROWS
    cluster: int = 0  # blocks
    image: Image | None = None  # its handle takes the place of `scratch`, as the parameter p2
    target: str = "sm_90"

    @property
    def name(self):
        return re.sub(r"\W+", "_", self.label)

    def columns(self):
        return [(kind_name(kind), position) for position, kind in enumerate(self.inputs)]

    def offsets(self):
        """Where the results of each output start, and where the last end."""
        return [0, *itertools.accumulate(self.rows * bits_of(kind) // 8 for kind in self.outputs)]


def bits_of(kind):
    return KINDS[kind_name(kind)].bits


def names(letter, count, first=0):
    return ", ".join(f"{letter}{index}" for index in range(first, first + count))


def vector(letter, count, first=0):
    return f"{{{names(letter, count, first)}}}"


def plain(words, output, *inputs, **options):
    if len(inputs) == 1 and bits_of(inputs[0]) == 16:
        inputs, options = ["every16"], options | {"rows": 2**16}
    elif len(inputs) == 1 and f"lone_{kind_name(inputs[0])}" in KINDS:
        inputs = [f"lone_{kind_name(inputs[0])}"]
    return Form(words, f"{words} d0, {names('a', len(inputs))};", [output], list(inputs), **options)


def spell(*parts):
    """Every way to choose from each part: "add", "|ftz", "f32" gives add.f32 and add.ftz.f32."""
    return [".".join(filter(None, words)) for words in itertools.product(*(part.split("|") for part in parts))]


def same_type(count, *parts, **options):
    """Forms whose result and `count` operands all have the last word as their type."""
    return [plain(words, *[words.rpartition(".")[2]] * (count + 1), **options) for words in spell(*parts)]


class Module:
    """The PTX of some forms, and the bytes of all their operands."""

    def __init__(self, forms):
        assert len({form.name for form in forms}) == len(forms), "two forms have one name"
        self.operands = bytearray()
        self.places = {}
        lengths = sorted(
            (place, ROWS if "&a" in form.body else form.rows) for form in forms for place in form.columns()
        )
        for (kind, position), rows in dict(lengths).items():
            self.places[kind, position] = len(self.operands)
            for value in column(kind, position, rows):
                self.operands += value.to_bytes(bits_of(kind) // 8, "little")
        self.ptx = f".version 8.8\n.target {max(form.target for form in forms)}\n.address_size 64\n"
        for space in ("const", "global"):
            self.ptx += f".{space} .align {SLOT} .b8 {space}_table[{len(TABLE)}] = {{{str(list(TABLE))[1:-1]}}};\n"
        self.ptx += "".join(map(self.kernel, forms))

    def kernel(self, form):
        offsets = {f"a{index}": self.places[place] for index, place in enumerate(form.columns())}
        offsets |= {f"d{index}": offset for index, offset in enumerate(form.offsets())}
        before, after = [], []
        for register, kind in zip(offsets, form.inputs + form.outputs, strict=False):
            bits, is_input = bits_of(kind), register[0] == "a"
            address = f"mad.wide.u32 at, row, {bits // 8}, {'operands' if is_input else 'results'};"
            place = f"[at+{offsets[register]}]"
            type_ = "pred" if bits == 8 else f"b{bits}"
            before.append(f".reg .{type_} {register};")
            if is_input and bits == 8:
                before.append(f"{address} ld.global.u8 flag, {place}; setp.ne.u32 {register}, flag, 0;")
            elif is_input:
                before.append(f"{address} ld.global.{type_} {register}, {place};")
            elif bits == 8:
                after.append(f"{address} selp.u32 flag, 1, 0, {register}; st.global.u8 {place}, flag;")
            else:
                after.append(f"{address} st.global.{type_} {place}, {register};")
            if not is_input:
                before.append(f"mov.{type_} {register}, 0;")
        body = re.sub(r"&(\w+)", lambda match: str(offsets[match[1]]), form.body)
        if "scratch" in body:
            before.append(f"ld.param.u64 scratch, [p2]; mad.wide.u32 scratch, row, {SLOT}, scratch;")
        lines = [
            f".entry {form.name}(.param .u64 p0, .param .u64 p1, .param .u64 p2, "
            f".param .align {SLOT} .b8 param_table[{len(TABLE)}])",
            f".reqnctapercluster {form.cluster} {{" if form.cluster else "{",
            ".reg .b64 operands, results, scratch, at; .reg .b32 row, flag;",
            "ld.param.u64 operands, [p0]; ld.param.u64 results, [p1];",
            f"mov.u32 row, %ctaid.x; mov.u32 flag, %tid.x; mad.lo.u32 row, row, {BLOCK}, flag;",
        ]
        return "\n".join([*lines, *before, body, *after, "ret;\n}\n"])
