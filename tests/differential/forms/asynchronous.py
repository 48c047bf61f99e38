"""Barriers in memory, asynchronous copies and clusters. Each thread has a barrier and two slots of its own."""

import itertools

from form import BLOCK, SLOT, Form, spell

ROWS = 4 * BLOCK
# Leaves the shared addresses `own`, `other` and `gate`, and fills the first slot and the global one.
PREPARE = (
    f".shared .align {SLOT} .b8 slots[{BLOCK * 3 * SLOT}]; .reg .b64 own, other, gate, state; .reg .pred passed, early;"
    f"mov.u64 own, slots; mov.u32 flag, %tid.x; mad.wide.u32 own, flag, {3 * SLOT}, own;"
    f"add.u64 other, own, {SLOT}; add.u64 gate, other, {SLOT};"
)
FILL = (
    f"{PREPARE} .reg .b64 first, second; mov.b64 first, {{a0, a1}}; mov.b64 second, {{a2, a3}};"
    "st.shared.v2.b64 [own], {first, second}; st.shared.v2.b64 [other], {second, first};"
    "st.global.v2.b64 [scratch], {second, second}; mbarrier.init.shared.b64 [gate], 1;"
    "fence.mbarrier_init.release.cluster; fence.proxy.async;"
)
# Gives up after a tenth of a second.
WAIT = (
    ".reg .b64 limit, now; mov.u64 limit, %globaltimer; add.u64 limit, limit, 100000000;"
    "again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 passed, [gate], 0; mov.u64 now, %globaltimer;"
    "setp.lt.and.u64 early, now, limit, !passed; @early bra again;"
)
MEET = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"
# Sets `far` and `far_gate` to the first slot and the barrier of the like thread in the other block.
ACROSS = (
    ".reg .b64 far, far_gate; mov.u32 flag, %cluster_ctarank; xor.b32 flag, flag, 1;"
    f"mapa.shared::cluster.u64 far, own, flag; mapa.shared::cluster.u64 far_gate, gate, flag; {MEET}"
)
SIGNAL = "mbarrier::complete_tx::bytes"
INTEGER_UPDATES = spell("and|or|xor", "b32") + spell("add|min|max", "u32|s32") + spell("inc|dec", "u32") + ["add.u64"]


def barrier(label, statements):
    """The barrier expects 3 to 6 arrivals. Each bit of d2 is its phase after one more."""
    body = f"{PREPARE} and.b32 a0, a0, 3; add.u32 a0, a0, 3; and.b32 a1, a1, 48; mbarrier.init.shared.b64 [gate], a0;"
    body += f"cvta.shared.u64 at, gate; {statements}"
    for bit in range(12):
        body += f"mbarrier.test_wait.parity.shared.b64 passed, [gate], 0; @passed or.b32 d2, d2, {1 << bit};"
        body += "mbarrier.arrive.shared.b64 _, [gate];"
    return Form(label, body, ["b32", "pred", "b32"], ["bit", "count"], rows=ROWS)


def barriers():
    for space, gate in ((".shared", "[gate]"), (".shared::cta", "[gate]"), ("", "[at]")):
        test = f"mbarrier.test_wait{space}.b64 d1, {gate}, state;"
        land = f"mbarrier.complete_tx{space}.b64 {gate}, a1;"
        rests = {
            "init": f"{gate}, 2;",
            "inval": f"{gate}; mbarrier.init.shared.b64 [gate], 1;",
            "expect_tx": f"{gate}, a1; mbarrier.arrive.shared.b64 state, [gate], a0; {test} {land}",
        }
        for arrive in ("arrive", "arrive_drop"):
            rests[arrive] = f"state, {gate}; {test}"
            rests[f"{arrive}.release.cluster"] = f"state, {gate}, 2; {test}"
            rests[f"{arrive}.noComplete"] = f"state, {gate}, 2; mbarrier.pending_count.b64 d0, state;"
            rests[f"{arrive}.expect_tx"] = f"state, {gate}, a1; {test} {land}"
        for words, rest in rests.items():
            yield barrier(f"mbarrier.{words}{space}", f"mbarrier.{words}{space}.b64 {rest}")
        for words in spell("mbarrier", "test_wait|try_wait", "|parity"):
            phase = "0" if "parity" in words else "state"
            arrive = "mbarrier.arrive.shared.b64 state, [gate], a0;"
            yield barrier(words + space, f"{arrive} {words}{space}.b64 d1, {gate}, {phase};")


def transfer(label, statements, place="shared", type_="b32", **options):
    """Shows the first slot or the global one."""
    show = (
        "ld.volatile.shared.v2.b64 {d0, d1}, [own];"
        if place == "shared"
        else "ld.volatile.global.v2.b64 {d0, d1}, [scratch];"
    )
    return Form(label, f"{FILL} {statements} {show}", ["b64"] * 2, [type_] * 4, **{"rows": ROWS} | options)


def small_copies():
    source = "mad.wide.u32 at, row, 16, operands; add.u64 at, at, &a0;"
    wait = "cp.async.commit_group; cp.async.wait_group 0;"
    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16), ("cg.L2::128B", 16)):
        words = f"cp.async.{cache[:2]}.shared.global{cache[2:]}"
        choose = f"{source} and.b32 flag, row, {size - 1}; setp.eq.u32 early, flag, 1;"
        for extra in ("", ", flag", ", early"):
            yield transfer(f"{words} {size}{extra}", f"{choose} {words} [own], [at], {size}{extra}; {wait}")
    copy = f"{source} cp.async.ca.shared.global [own+8], [at+8], 8;"
    yield transfer("cp.async.wait_all", f"{copy} cp.async.wait_all;")
    for words, arrive in (("arrive", "mbarrier.arrive.shared.b64 _, [gate];"), ("arrive.noinc", "")):
        words = f"cp.async.mbarrier.{words}.shared.b64"
        yield transfer(words, f"{copy} {words} [gate]; {arrive} {WAIT}")


def expecting(size):
    return f"mbarrier.arrive.expect_tx.shared.b64 _, [gate], {size};"


def bulk_copies():
    for space in ("cluster", "cta"):
        words = f"cp.async.bulk.shared::{space}.global.{SIGNAL}"
        yield transfer(words, f"{expecting(16)} {words} [own], [scratch], 16, [gate]; {WAIT}")
    wait = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; fence.proxy.async;"
    words = "cp.async.bulk.global.shared::cta.bulk_group"
    yield transfer(
        words, f"cp.async.bulk.prefetch.L2.global [scratch], 16; {words} [scratch], [own], 16; {wait}", "global"
    )
    updates = INTEGER_UPDATES + spell("and|or|xor", "b64") + spell("min|max", "u64|s64") + spell("add", "f32|f64")
    for update in updates + spell("add.noftz|min|max", "f16|bf16"):
        words = f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{update}"
        type_ = {"f32": "f32", "f16": "f16x2", "bf16": "bf16x2"}.get(update.rpartition(".")[2], "b32")
        yield transfer(words, f"{words} [scratch], [own], 16; {wait}", "global", type_, rows=8 * ROWS)


def clusters():
    def across(label, statements):
        return transfer(label, f"{ACROSS} {statements} {MEET}", cluster=2)

    def landing(words, operands, size):
        return across(words, f"{expecting(size)} {words} [far], {operands}, [far_gate]; {WAIT}")

    yield across("st.shared::cluster", "st.shared::cluster.b64 [far], second;")
    yield across("ld.shared::cluster", f"ld.shared::cluster.b64 first, [far+{SLOT}]; st.shared.b64 [own], first;")
    yield across("atom.shared::cluster", "atom.shared::cluster.add.u32 a0, [far], a2; st.shared.b32 [own+8], a0;")
    yield across("mapa", "cvta.shared.u64 at, own; mapa.u64 at, at, flag; st.b64 [at], second;")
    yield across("cvta.shared::cluster", "cvta.shared::cluster.u64 at, far; st.b64 [at], second;")
    ranks = "getctarank.shared::cluster.u64 a0, far; cvta.shared.u64 at, own; getctarank.u64 a1, at;"
    yield across("getctarank", f"{ranks} st.shared.v2.b32 [own], {{a0, a1}};")
    arrive = "st.shared::cluster.b64 [far], second; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [far_gate];"
    yield across(
        "mbarrier.arrive.shared::cluster", f"{arrive} {WAIT} selp.b32 a0, 1, 0, passed; st.shared.b32 [own+8], a0;"
    )
    for words, value, size in (("b32", "a3", 4), ("b64", "second", 8), ("v4.b32", "{a3, a2, a1, a0}", 16)):
        yield landing(f"st.async.shared::cluster.{SIGNAL}.{words}", value, size)
    yield landing(f"cp.async.bulk.shared::cluster.shared::cta.{SIGNAL}", "[other], 16", 16)
    for update in INTEGER_UPDATES:
        value, size = ("second", 8) if update.endswith("64") else ("a3", 4)
        yield landing(f"red.async.relaxed.cluster.shared::cluster.{SIGNAL}.{update}", value, size)
        yield landing(f"cp.reduce.async.bulk.shared::cluster.shared::cta.{SIGNAL}.{update}", "[other], 16", 16)
    words = f"cp.async.bulk.shared::cluster.global.{SIGNAL}.multicast::cluster"
    send = "setp.eq.u32 early, flag, 0; .reg .b16 both; mov.b16 both, 3; "
    send += f"@early {words} [own], [scratch], 16, [gate], both;"
    yield across(words, f"{expecting(16)} {send} {WAIT}")
    registers = spell("clusterid|nclusterid|cluster_ctaid|cluster_nctaid", "x|y") + [
        "cluster_ctarank",
        "cluster_nctarank",
    ]
    for register, blocks in itertools.product(registers, (0, 2)):
        yield Form(f"mov.u32 {register} {blocks}", f"mov.u32 d0, %{register};", ["u32"], [], rows=ROWS, cluster=blocks)


def forms():
    for family in (barriers, small_copies, bulk_copies, clusters):
        yield from family()
