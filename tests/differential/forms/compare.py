from form import Form, plain, spell

ORDERED = "eq|ne|lt|le|gt|ge"
FLOATING = f"{ORDERED}|equ|neu|ltu|leu|gtu|geu|num|nan"
RELATIONS = {
    "b16|b32|b64": "eq|ne",
    "s16|s32|s64": ORDERED,
    "u16|u32|u64": f"{ORDERED}|lo|ls|hi|hs",
    "f32|ftz.f32|f64|f16|ftz.f16|bf16|f16x2|ftz.f16x2|bf16x2": FLOATING,
}
# The types of set: results, and operands.
SETS = {
    "u32|s32|f32|f16|bf16": "b16|u16|s16|b32|u32|s32|b64|u64|s64|f32|f64",
    "u16|s16|u32|s32|f16|bf16": "f16",
    "u16|s16|u32|s32|bf16": "bf16",
    "u32|s32|f16x2": "f16x2",
    "u32|s32|bf16x2": "bf16x2",
}
VALUES = "b16|u16|s16|b32|u32|s32|f32|b64|u64|s64|f64"


def predicates():
    for types, relations in RELATIONS.items():
        for words in spell("setp", relations, types):
            type_ = words.rpartition(".")[2]
            if type_.endswith("x2"):
                yield Form(words, f"{words} d0|d1, a0, a1;", ["pred"] * 2, [type_] * 2)
            else:
                yield plain(words, "pred", type_, type_)
    for words in spell("setp.lt", "and|or|xor", "s32|u64|f32|f64|f16x2"):
        type_ = words.rpartition(".")[2]
        yield Form(words, f"{words} d0|d1, a0, a1, !a2;", ["pred"] * 2, [type_, type_, "pred"])
    yield plain("setp.geu.or.f16", "pred", "f16", "f16", "pred")
    yield Form("setp.gt.f32 pair", "setp.gt.f32 d0|d1, a0, a1;", ["pred"] * 2, ["f32"] * 2)
    body = "mov.pred d0, a2; @d0 setp.lt.and.s32 d0|d1, a0, a1, d0;"
    yield Form("setp over its guard", body, ["pred"] * 2, ["s32", "s32", "pred"])


def sets():
    spellings = [words for types in SETS.items() for words in spell("set.ne", *types)]
    spellings += spell("set", FLOATING, "u32.f32|f16x2.f16x2")
    spellings += spell("set.lt.ftz", "f32.f32|f16.f32|f16.f16|u32.f16x2") + spell(
        "set.le", "and|or|xor", "f32.s32|u32.f16x2"
    )
    for words in dict.fromkeys(spellings):
        result, type_ = words.split(".")[-2:]
        joined = ["pred"] if words.split(".")[2] in ("and", "or", "xor") else []
        yield plain(words, result, type_, type_, *joined)


def forms():
    yield from predicates()
    yield from sets()
    for type_ in VALUES.split("|"):
        yield plain(f"selp.{type_}", type_, type_, type_, "pred")
        for words in (f"slct.{type_}.s32", f"slct.{type_}.f32", f"slct.ftz.{type_}.f32"):
            yield plain(words, type_, type_, type_, words[-3:])
    yield Form("selp.f32 numbers", "selp.f32 d0, 0f3F800000, -2.5, a0;", ["f32"], ["pred"])
    yield Form("selp.f64 numbers", "selp.f64 d0, 0d3FF0000000000001, 1e-3, a0;", ["f64"], ["pred"])
    for words in spell("testp", "finite|infinite|number|notanumber|normal|subnormal", "f32|f64"):
        yield plain(words, "pred", words[-3:])
