"""What the lanes of a warp, or the threads of a block, compute together."""

from form import BLOCK, Form, spell

# Statements that set `members`. In "some", the other lanes skip the instruction.
MEMBERS = {
    "all": "mov.b32 members, -1;",
    "halves": "and.b32 flag, row, 16; shl.b32 members, 0xffff, flag;",
    "alternate": "and.b32 flag, row, 1; shl.b32 members, 0x55555555, flag;",
    "some": ".reg .pred out; mov.b32 members, 0x0ff0f0c6; mov.u32 flag, %lanemask_eq; and.b32 flag, flag, members;"
    "setp.eq.u32 out, flag, 0; @out bra done;",
}


def among(members, words, operands, outputs, inputs, before=""):
    body = f".reg .b32 members; {MEMBERS[members]} {before} {words} {operands}, members; done:"
    return Form(f"{words} {operands.count('!') * 'not '}among {members}", body, outputs, inputs)


def shuffles():
    """A lane may read only from a member."""
    for words in spell("shfl.sync", "up|down|bfly|idx", "b32"):
        yield among("all", words, "d0|d1, a0, a1, a2", ["b32", "pred"], ["b32", "count", "b32"])
        segment = 0x1000 if ".up" in words else 0x101F
        yield among(
            "halves", words, f"d0|d1, a0, a1, {segment}", ["b32", "pred"], ["b32", "bit"], "and.b32 a1, a1, 15;"
        )
    yield among("alternate", "shfl.sync.bfly.b32", "d0, a0, 6, 31", ["b32"], ["b32"])
    yield among("some", "shfl.sync.idx.b32", "d0, a0, 13, 31", ["b32"], ["b32"])


def forms():
    yield from shuffles()
    for members in MEMBERS:
        for words in spell("vote.sync", "all.pred|any.pred|uni.pred|ballot.b32"):
            for operands in ("d0, a0", "d0, !a0"):
                yield among(members, words, operands, [words.rpartition(".")[2]], ["vote"])
        for bits in (32, 64):
            yield among(members, f"match.any.sync.b{bits}", "d0, a0", ["b32"], [f"few{bits}"])
            yield among(members, f"match.all.sync.b{bits}", "d0|d1, a0", ["b32", "pred"], [f"few{bits}"])
        for words in spell("redux.sync", "add|min|max", "u32|s32") + spell("redux.sync", "and|or|xor", "b32"):
            yield among(members, words, "d0, a0", ["b32"], ["b32"])
    for members in ("all", "some"):
        yield among(members, "elect.sync", "d0|d1", ["b32", "pred"], [])
    body = ".reg .pred first; .shared .b32 passed[64]; mov.u32 flag, %tid.x; setp.lt.u32 first, flag, 64;"
    body += "and.b32 flag, flag, 63; mov.u64 at, passed; mad.wide.u32 at, flag, 4, at; @first st.shared.b32 [at], a0;"
    body += f"@first bar.arrive 1, {BLOCK}; @!first bar.sync 1, {BLOCK}; @!first ld.shared.b32 d0, [at];"
    yield Form("bar.arrive", body, ["b32"], ["b32"])
    body = "ways: .branchtargets zero, one, two, one; and.b32 flag, a0, 3; brx.idx flag, ways;"
    body += "zero: add.u32 d0, d0, 1; one: add.u32 d0, d0, a1; two: bar.warp.sync -1;"
    yield Form("brx.idx", body, ["b32"], ["b32"] * 2)
    yield Form("activemask.b32", "@a0 activemask.b32 d0;", ["b32"], ["vote"])
    for words in spell("bar|barrier", "red", "popc.u32|and.pred|or.pred"):
        result = words.rpartition(".")[2]
        yield Form(words, f"{words} d0, 0, a0;", [result], ["vote"])
        body = f"mov.u32 flag, %tid.x; shr.u32 flag, flag, 6; {words} d0, flag, {BLOCK // 2}, !a0;"
        yield Form(f"{words} in halves", body, [result], ["vote"])
