"""Moves, loads, stores and atomics. Each thread works on a slot of its own."""

import itertools

from form import BLOCK, SLOT, Form, bits_of, spell, vector

TYPES = ["b8", "u8", "s8", "b16", "u16", "s16", "b32", "u32", "s32", "f32", "b64", "u64", "s64", "f64"]
# Statements that leave the slot's address in `at`.
SLOTS = {
    "global": "mov.b64 at, scratch;",
    "shared": f".shared .align {SLOT} .b8 slots[{BLOCK * SLOT}]; mov.u64 at, slots; mov.u32 flag, %tid.x;"
    f"mad.wide.u32 at, flag, {SLOT}, at;",
    "local": f".local .align {SLOT} .b8 slots[{2 * SLOT}]; mov.u64 at, slots; and.b32 flag, row, 1;"
    f"mad.wide.u32 at, flag, {SLOT}, at;",
}
ATOMICS = spell("and|or|xor|exch|cas", "b32|b64") + spell("min|max", "u32|s32|u64|s64") + spell("inc|dec", "u32")
ATOMICS += spell("add", "u32|s32|u64|f32|f64") + spell("add.noftz", "f16|f16x2|bf16|bf16x2") + ["cas.b16"]
VECTOR_ATOMICS = spell("add", "v2|v4", "f32") + spell("add|min|max", "noftz", "v2|v4|v8", "f16|bf16")
VECTOR_ATOMICS += spell("add|min|max", "noftz", "v2|v4", "f16x2|bf16x2")


def values(letter, count, first=0):
    return vector(letter, count, first) if count > 1 else f"{letter}{first}"


def shapes():
    """The last words of an access, its registers' type, how many it has, and the last offset in a slot that fits."""
    for type_, count in itertools.product(TYPES, (1, 2, 4)):
        size = count * int(type_[1:]) // 8
        if size <= SLOT:
            yield f"v{count}.{type_}".removeprefix("v1."), type_, count, SLOT - size


def slot_in(space, generic):
    """Statements for the slot's address, and the words that then name its state space."""
    return (f"{SLOTS[space]} cvta.{space}.u64 at, at;", "") if generic else (SLOTS[space], f".{space}")


def accesses():
    for space, generic in itertools.product(SLOTS, (False, True)):
        find, named = slot_in(space, generic)
        fill, show = f"{find} st{named}.v2.b64 [at], {{a0, a1}};", f"ld{named}.v2.b64 {{d0, d1}}, [at];"
        where = f" in {space}" * generic
        for words, type_, count, offset in shapes():
            if generic and type_[0] != "s":
                continue
            body = f"{fill} ld{named}.{words} {values('d', count)}, [at+{offset}];"
            yield Form(f"ld{named}.{words}{where}", body, [type_] * count, ["b64"] * 2)
            body = f"{fill} st{named}.{words} [at+{offset}], {values('a', count, 2)}; {show}"
            yield Form(f"st{named}.{words}{where}", body, ["b64"] * 2, ["b64"] * 2 + [type_] * count)
        body = f".reg .b128 q; {fill} ld{named}.b128 q, [at]; mov.b128 {{d1, d0}}, q; mov.b128 q, {{d0, d1}};"
        yield Form(f"ld st{named}.b128{where}", f"{body} st{named}.b128 [at], q; {show}", ["b64"] * 2, ["b64"] * 2)

    fill = f"{SLOTS['global']} st.global.v2.b64 [at], {{a0, a0}};"
    for type_, register in itertools.product(("u8", "s8", "u16", "s16", "u32", "s32"), ("b32", "b64")):
        body = f"{fill} ld.global.{type_} d0, [at+4]; st.global.{type_} [at], a1; ld.global.b64 d1, [at];"
        yield Form(f"ld st.global.{type_} in {register}", body, [register, "b64"], ["b64", register])


def tables():
    for opcode in ("ld.const", "ld.param", "ld.global.nc", "ldu.global"):
        # The lanes of ldu must all name one address.
        pick = f"shr.u32 flag, row, {5 * opcode.startswith('ldu')}; and.b32 flag, flag, 3;"
        find = f"mov.u64 at, {opcode.split('.')[1]}_table; {pick} mad.wide.u32 at, flag, {SLOT}, at;"
        for words, type_, count, offset in shapes():
            body = f"{find} {opcode}.{words} {values('d', count)}, [at+{offset}];"
            yield Form(f"{opcode}.{words}", body, [type_] * count, [])


def atomic(opcode, words, space, generic=False):
    """The results are what the slot holds afterwards, and then what `atom` returned."""
    find, named = slot_in(space, generic)
    type_ = words.rpartition(".")[2]
    count = next((size for size in (2, 4, 8) if f".v{size}." in words), 1)
    places = [(index, f"b{bits_of(type_)}", f"[at+{index * bits_of(type_) // 8}]") for index in range(count)]
    operands = "a1, a2" if words.startswith("cas") else values("a", count, count)
    result = f"{values('d', count, count)}, " if opcode == "atom" else ""
    body = find + "".join(f"st{named}.{bits} {place}, a{index};" for index, bits, place in places)
    body += f"{opcode}{named}.{words} {result}[at], {operands};"
    body += "".join(f"ld.volatile{named}.{bits} d{index}, {place};" for index, bits, place in places)
    outputs, inputs = [type_] * count * (1 + bool(result)), [type_] * (2 * count + words.startswith("cas"))
    return Form(f"{opcode}{named}.{words}" + f" in {space}" * generic, body, outputs, inputs)


def atomics():
    for space, generic in itertools.product(("global", "shared"), (False, True)):
        yield from (atomic("atom", words, space, generic) for words in ATOMICS)
        yield from (atomic("red", words, space, generic) for words in ATOMICS if not words.startswith(("cas", "exch")))
    yield from (atomic(opcode, words, "global") for opcode in ("atom", "red") for words in VECTOR_ATOMICS)
    for space, (operation, operands) in itertools.product(("global", "shared"), (("exch", "q1"), ("cas", "q1, q2"))):
        body = f".reg .b128 q<3>; {SLOTS[space]} st.{space}.v2.b64 [at], {{a0, a1}};"
        body += f"mov.b128 q1, {{a2, a3}}; mov.b128 q2, {{a4, a0}}; atom.{space}.{operation}.b128 q0, [at], {operands};"
        body += f"mov.b128 {{d2, d3}}, q0; ld.volatile.{space}.v2.b64 {{d0, d1}}, [at];"
        yield Form(f"atom.{space}.{operation}.b128", body, ["b64"] * 4, ["few64"] * 4 + ["b64"])


def contended():
    """All threads of a block update one word, in ways whose outcome does not depend on their order."""
    for words in spell("red|atom", "shared", "add.u32|add.u64|min.s32|max.u64|xor.b32"):
        type_ = words[-3:]
        body = f".shared .align 8 .b64 word; .reg .{type_} old; st.shared.b64 [word], 0; bar.sync 0;"
        body += f"{words} {'old, ' * words.startswith('atom')}[word], a0; bar.sync 0; ld.shared.{type_} d0, [word];"
        yield Form(f"{words} on one word", body, [type_], [type_])


def qualified():
    """Orders, scopes and hints, which must change no value."""
    scopes, policy = "cta|cluster|gpu|sys", "L2::cache_hint"
    evictions = f"L1::evict_first|L1::evict_last|L1::evict_normal|L1::no_allocate|{policy}"
    loads = spell("ld", "relaxed|acquire", scopes, "global") + spell("ld", "weak|volatile|mmio.relaxed.sys", "global")
    loads += spell("ld.global", f"ca|cg|cs|lu|cv|L2::64B|L2::128B|L2::256B|{evictions}")
    stores = spell("st", "relaxed|release", scopes, "global") + spell("st", "weak|volatile|mmio.relaxed.sys", "global")
    stores += spell("st.global", f"wb|cg|cs|wt|{evictions}")
    updates = spell("atom", "relaxed|acquire|release|acq_rel", scopes, "global.add") + [f"atom.global.add.{policy}"]
    updates += spell("red", "relaxed|release", scopes, "global.add")
    operands = {"ld": "d0, [scratch]", "st": "[scratch], a1", "atom": "d0, [scratch], a1", "red": "[scratch], a1"}
    make_policy = ".reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy, 1.0;"
    statements = {
        words: f"{make_policy} {words}.u32 {operands[words.partition('.')[0]]}{', policy' * (policy in words)};"
        for words in loads + stores + updates
    }
    alone = spell("fence", "sc|acq_rel", scopes) + spell("membar", "cta|gl|sys") + spell("fence.proxy", "alias|async")
    statements |= {words: f"{words};" for words in alone + spell("griddepcontrol", "wait|launch_dependents")}
    statements |= {words: f"{words} [scratch];" for words in spell("prefetch.global", "L1|L2") + ["prefetchu.L1"]}
    statements["nanosleep.u32"] = "nanosleep.u32 100;"
    for words, statement in statements.items():
        body = f"st.global.u32 [scratch], a0; {statement} ld.volatile.global.u32 d1, [scratch];"
        yield Form(f"{words} amid accesses", body, ["b32"] * 2, ["b32"] * 2, rows=BLOCK)


def addresses():
    """Their values are each engine's own, so these show only where they lead."""
    finds = SLOTS | {space: f"mov.u64 at, {space}_table;" for space in ("const", "param")}
    for space, find in finds.items():
        fill = f"st.{space}.b64 [at+8], a0;" * (space in SLOTS)
        # A trip through memory keeps ptxas from knowing the answers.
        hide = f"cvta.{space}.u64 at, at; .shared .b64 hidden[{BLOCK}]; .reg .b64 own; mov.u64 own, hidden;"
        hide += "mov.u32 flag, %tid.x; mad.wide.u32 own, flag, 8, own;"
        hide += "st.volatile.shared.b64 [own], at; ld.volatile.shared.b64 at, [own];"
        body = f"{find} {fill} {hide} ld.b64 d0, [at+8]; cvta.to.{space}.u64 at, at; ld.{space}.b64 d1, [at+8];"
        yield Form(f"cvta.{space}", body, ["b64"] * 2, ["b64"], rows=BLOCK)
        tests = ["global", "shared", "shared::cluster", "local", "const", "param"]
        body = "".join(f"isspacep.{test} d{index}, at;" for index, test in enumerate(tests))
        yield Form(f"isspacep in {space}", f"{find} {hide} {body}", ["pred"] * len(tests), [], rows=BLOCK)
    body = f".reg .b32 narrow; {SLOTS['shared']} cvt.u32.u64 narrow, at; add.u32 narrow, narrow, 64;"
    body += "st.shared.b64 [narrow+-56], a0; ld.volatile.shared.b64 d0, [at+8];"
    yield Form("st.shared by a narrow address", body, ["b64"], ["b64"], rows=BLOCK)


def stacks():
    """The loop would overflow a stack that it did not give back."""
    for type_ in ("u32", "u64"):
        body = f".reg .{type_} saved; .reg .pred more; .reg .b64 kept; alloca.u64 kept, 8, 8; st.local.b32 [kept], a0;"
        body += f"mov.u32 flag, 0; again: stacksave.{type_} saved; alloca.u64 at, 256, 16; st.local.b32 [at+252], flag;"
        body += f"ld.local.b32 a0, [at+252]; add.u32 d0, d0, a0; stackrestore.{type_} saved;"
        body += "add.u32 flag, flag, 1; setp.lt.u32 more, flag, 4096; @more bra again; ld.local.b32 d1, [kept];"
        yield Form(f"alloca stackrestore.{type_}", body, ["b32"] * 2, ["b32"], rows=BLOCK)


def moves():
    for type_ in ["pred", *TYPES[3:]]:
        yield Form(f"mov.{type_}", f"mov.{type_} d0, a0;", [type_], [type_])
    for whole, part, count in (("b32", "b16", 2), ("b64", "b32", 2), ("b64", "b16", 4)):
        yield Form(f"mov.{whole} from {part}", f"mov.{whole} d0, {values('a', count)};", [whole], [part] * count)
        yield Form(f"mov.{whole} to {part}", f"mov.{whole} {values('d', count)}, a0;", [part] * count, [whole])
    yield Form("mov.b64 to a sink", "mov.b64 {_, d0}, a0;", ["b32"], ["b64"])
    body = ".reg .b8 e<4>; mov.b32 {e0, e1, e2, e3}, a0; mov.b32 d0, {e3, e0, e2, e1}; mov.b16 d1, {e2, e0};"
    yield Form("mov of bytes", body, ["b32", "b16"], ["b32"])
    for register in spell("laneid|lanemask_eq|lanemask_le|lanemask_lt|lanemask_ge|lanemask_gt|ntid.x|nctaid.x|tid.y"):
        yield Form(f"mov.u32 {register}", f"mov.u32 d0, %{register};", ["u32"], [])


def forms():
    for family in (moves, accesses, tables, atomics, contended, qualified, addresses, stacks):
        yield from family()
