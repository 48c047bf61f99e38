from form import Form, plain, same_type, spell

TYPES = "u16|s16|u32|s32|u64|s64"
LONG = "u32|s32|u64|s64"


def carry_chains():
    """Each link between one that sets the carry and one that shows it, whether those add or subtract."""
    links = (
        spell("add|sub", "cc") + spell("addc|subc", "|cc") + spell("mad", "lo|hi", "cc") + spell("madc", "lo|hi", "|cc")
    )
    for words in spell("|".join(links), LONG):
        type_ = words[-3:]
        inputs = [type_] * 3 if words.startswith("mad") else [type_] * 2
        operands = "a0, a1, a2" if words.startswith("mad") else "a0, a1"
        for ends in ("add", "sub"):
            body = f"selp.u32 flag, -1, 0, a{len(inputs)}; {ends}.cc.u32 flag, flag, 1;"
            body += f"{words} d0, {operands}; {ends}c.u32 d1, 0, 0;"
            yield Form(f"{words} amid {ends}", body, [type_, "u32"], [*inputs, "pred"])


def forms():
    yield from same_type(2, "add|sub|mul.lo|mul.hi|div|rem|min|max", TYPES)
    yield from same_type(3, "mad.lo|mad.hi|sad", TYPES)
    yield from same_type(1, "abs|neg", "s16|s32|s64")
    yield from same_type(2, "add.sat|sub.sat|min.relu|max.relu", "s32")
    yield from same_type(2, "add|min|max", "u16x2|s16x2")
    yield from same_type(2, "min|max", "relu", "s16x2")
    yield from same_type(2, "mul24", "lo|hi", "u32|s32")
    yield from same_type(3, "mad24", "lo|hi", "u32|s32")
    yield from same_type(3, "mad|mad24", "hi.sat.s32")
    for type_, wide in (("u16", "u32"), ("s16", "s32"), ("u32", "u64"), ("s32", "s64")):
        yield plain(f"mul.wide.{type_}", wide, type_, type_)
        yield plain(f"mad.wide.{type_}", wide, type_, type_, wide)
    yield from same_type(3, "dp4a|dp2a.lo|dp2a.hi", "u32|s32", "u32|s32")
    for words in spell("vadd|vsub|vavrg|vabsdiff|vmin|vmax", "u32|s32", "u32|s32", "u32|s32", "|sat|add"):
        for lanes in "24":
            yield plain(words.replace(".", f"{lanes}.", 1), *["b16x2"] * 4)
    yield from carry_chains()

    yield Form("add.s16 number", "add.s16 d0, a0, -3;", ["s16"], ["s16"])
    yield Form("mul.wide.s32 number", "mul.wide.s32 d0, a0, -12;", ["s64"], ["s32"])
    yield Form("mad.lo.u64 numbers", "mad.lo.u64 d0, a0, 0x123456789abcdefU, 077;", ["u64"], ["u64"])
    for type_ in ("s32", "s64"):
        body = f"mov.{type_} d0, a0; @a2 add.{type_} d0, d0, a1; @!a2 sub.{type_} d0, a1, d0;"
        yield Form(f"add.{type_} guarded", body, [type_], [type_, type_, "pred"])
