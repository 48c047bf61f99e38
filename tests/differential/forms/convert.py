import itertools

from form import Form, plain, spell

from .floats import ROUNDINGS

INTEGERS = ["u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"]
FLOATS = ["f16", "bf16", "f32", "f64"]
WHOLE = "rni|rzi|rmi|rpi"


def size(type_):
    return int(type_.lstrip("usbf"))


def holds(to, source):
    """Whether one integer type has every value of another."""
    return size(to) >= size(source) if to[0] == source[0] else to[0] == "s" and size(to) > size(source)


def modifiers(to, source):
    if to in INTEGERS and source in INTEGERS:
        return ["" if holds(to, source) else "|sat"]
    flush = "|ftz" if "f32" in (to, source) else ""
    if to in INTEGERS:
        return [WHOLE, flush]
    saturate = "" if "bf16" in (to, source) else "|sat"
    if to == source:
        return [f"|{WHOLE}", flush, saturate]
    return [ROUNDINGS if source in INTEGERS or size(to) <= size(source) else "", flush, saturate]


def conversion(words, to, source):
    """With bf16, a byte must have a register of its own size."""
    if to == "bf16" and size(source) == 8:
        return Form(words, f".reg .b8 byte; cvt.u8.u16 byte, a0; {words} d0, byte;", [to], [source])
    if source == "bf16" and size(to) == 8:
        return Form(words, f".reg .b8 byte; {words} byte, a0; cvt.u16.u8 d0, byte;", [to], [source])
    return plain(words, to, source)


def forms():
    for to, source in itertools.product(INTEGERS + FLOATS, repeat=2):
        yield from (conversion(words, to, source) for words in spell("cvt", *modifiers(to, source), to, source))
    for words in spell("cvt", "s8.u32|u8.s32|s16.s8|u16.s8|s32.u16|u32.s16|rzi.s16.f32|rzi.u8.f32"):
        source = "f32" if words.endswith("f32") else "b64"
        yield Form(f"{words} in wide registers", f"{words} d0, a0;", ["b64"], [source])

    for words in spell("cvt", "rn|rz", "|relu|satfinite|relu.satfinite", "f16x2|bf16x2", "f32"):
        yield plain(words, "b32", "f32", "f32")
    for words in spell("cvt", "rn|rz", "relu|satfinite|relu.satfinite", "f16|bf16", "f32"):
        yield plain(words, "b16", "f32")
    for words in spell("cvt", "rna|rna.satfinite|rn|rz|rn.relu|rz.relu", "tf32.f32"):
        yield plain(words, "b32", "f32")
    for relu, pair in itertools.product(("", ".relu"), ("e4m3x2", "e5m2x2")):
        yield plain(f"cvt.rn.satfinite{relu}.{pair}.f32", pair, "f32", "f32")
        yield plain(f"cvt.rn.satfinite{relu}.{pair}.f16x2", pair, "f16x2")
        yield plain(f"cvt.rn{relu}.f16x2.{pair}", "f16x2", pair)
    yield from (plain(words, "b32", "s32", "s32") for words in spell("cvt.pack.sat", "u16|s16", "s32"))
    for words in spell("cvt.pack.sat", "u8|s8|u4|s4|u2|s2", "s32.b32"):
        yield plain(words, "b32", "s32", "s32", "b32")
