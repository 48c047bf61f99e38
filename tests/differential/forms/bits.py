from form import Form, plain, same_type, spell

TYPES = "b16|b32|b64"


def forms():
    yield from same_type(2, "and|or|xor", f"pred|{TYPES}")
    yield from same_type(1, "not", f"pred|{TYPES}")
    yield from same_type(1, "cnot", TYPES)
    yield from same_type(1, "brev", "b32|b64")
    for words in spell("shl", TYPES) + spell("shr", f"{TYPES}|u16|s16|u32|s32|u64|s64"):
        yield plain(words, words[-3:], words[-3:], "count")
    for words in spell("popc|clz", "b32|b64") + spell("bfind", "|shiftamt", "u32|s32|u64|s64"):
        yield plain(words, "u32", words[-3:])
    for words in spell("bfe", "u32|s32|u64|s64"):
        yield plain(words, words[-3:], words[-3:], "byte", "byte")
    for type_ in ("b32", "b64"):
        yield plain(f"bfi.{type_}", type_, type_, type_, "byte", "byte")
    for limit in ("clamp", "wrap"):
        yield from (plain(words, "b32", "b32", "b32", "count") for words in spell("shf", "l|r", limit, "b32"))
        yield from (plain(words, "b32", "b32", "count") for words in spell("szext", limit, "u32|s32"))
        yield plain(f"bmsk.{limit}.b32", "b32", "count", "count")
    yield from (plain(words, *["b32"] * 4) for words in spell("prmt.b32", "|f4e|b4e|rc8|ecl|ecr|rc16"))
    yield plain("fns.b32", "b32", "b32", "bit", "offset")
    for table in (0, 255, 0x96, 0xE8, 0xCA, 0x1E, *(1 << bit for bit in range(8))):
        yield Form(f"lop3.b32 {table}", f"lop3.b32 d0, a0, a1, a2, {table};", ["b32"], ["b32"] * 3)
    for words in spell("lop3", "and|or", "b32"):
        yield Form(words, f"{words} d0|d1, a0, a1, a2, 0x80, a3;", ["b32", "pred"], ["b32", "b32", "b32", "pred"])
