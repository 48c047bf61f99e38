"""A kernel for each form of tensor copy, and the cases that it runs."""

import itertools
import random
import re
from dataclasses import dataclass, field, replace

from tensor_cases import ELEMENTS, SHARED_BYTES, TENSOR_BYTES, Case, draw, of_values

THREADS = 128
CLUSTER = 4
MAP_BYTES = 128
# The 32-bit words of a kernel's last parameter.
NUMBERS = ["x0", "x1", "x2", "x3", "x4", "o0", "o1", "o2", "box", "bytes", "ranks"]
# A block's results after a load: its shared memory, and whether the barrier's phase ended.
LOADED_BYTES = SHARED_BYTES + 16
PLAIN_WORDS = ("u32", "s32", "u64")
ORDERED = (*PLAIN_WORDS, "s64", "f16", "bf16")
REDUCTIONS = {"add": (*PLAIN_WORDS, *(name for name in ELEMENTS if "f" in name)), "min": ORDERED, "max": ORDERED}
REDUCTIONS |= {"inc": ("u32",), "dec": ("u32",), "and": PLAIN_WORDS, "or": PLAIN_WORDS, "xor": PLAIN_WORDS}
# In the order of tensormap.replace.
PTX_ELEMENTS = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32_ftz", "f64", "bf16", "tf32", "tf32_ftz"]
SIGNAL = "mbarrier::complete_tx::bytes"
ACQUIRE = "fence.proxy.tensormap::generic.acquire.gpu [map], 128;"
# The first warp runs these. Each leaves the generic address `map`.
MAP_PLACES = {
    "param": "mov.u64 map, given; cvta.param.u64 map, map;",
    "const": f"cvta.const.u64 map, const_map; {ACQUIRE}",
    "global": f"mov.u64 map, slot; {ACQUIRE} prefetch.tensormap [map];",
}
PUBLISH = (
    "bar.warp.sync -1; tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
    f" [slot], [staged], 128; mov.u64 map, slot; {ACQUIRE}"
)
# Gives up after a tenth of a second.
WAIT = (
    "mov.u64 limit, %globaltimer; add.u64 limit, limit, 100000000;"
    "again: mbarrier.try_wait.parity.shared.b64 passed, [gate], 0; mov.u64 now, %globaltimer;"
    "setp.lt.and.u64 more, now, limit, !passed; @more bra again;"
)
MEET = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;"


@dataclass
class TensorForm:
    """`body` may use the addresses `tensor`, `filler`, `results` and `slot`, and `NUMBERS`. It stores to `results`."""

    label: str
    body: str
    result_bytes: int
    cases: list[Case] = field(default_factory=list)
    stores: bool = False
    blocks: int = 1

    @property
    def name(self):
        return re.sub(r"\W+", "_", self.label)

    def kernel(self):
        # A map behind a small parameter lies elsewhere on a GPU than its alignment alone would put it.
        pointers = ("filler", "results", "slot")
        parameters = [".param .u64 p_tensor", f".param .align 64 .b8 given[{MAP_BYTES}]"]
        parameters += [*(f".param .u64 p_{name}" for name in pointers), f".param .align 4 .b8 n[{4 * len(NUMBERS)}]"]
        lines = [
            f".entry {self.name}({', '.join(parameters)})",
            f".reqnctapercluster {self.blocks} {{" if self.blocks > 1 else "{",
            f".shared .align 1024 .b8 tile[{SHARED_BYTES}]; .shared .align 128 .b8 staged[{MAP_BYTES}];",
            ".shared .align 8 .b64 gate; .reg .pred passed, more, first, leads; .reg .b16 h<4>;",
            ".reg .b64 tensor, filler, results, slot, map, area, at, from, to, limit, now, policy, low, high;",
            f".reg .b32 thread, word, {', '.join(NUMBERS)};",
            *(f"ld.param.u64 {name}, [p_{name}];" for name in ("tensor", *pointers)),
            *(f"ld.param.u32 {name}, [n+{4 * index}];" for index, name in enumerate(NUMBERS)),
            "cvt.u16.u32 h0, o0; cvt.u16.u32 h1, o1; cvt.u16.u32 h2, o2; cvt.u16.u32 h3, ranks;",
            "mov.u32 thread, %tid.x; setp.eq.u32 first, thread, 0; cvta.shared.u64 area, tile;",
            "mov.u32 word, tile; add.u32 box, box, word; createpolicy.fractional.L2::evict_last.b64 policy, 1.0;",
        ]
        return "\n".join([*lines, self.body, "ret;\n}\n"])


def move(to, source, size):
    """By all threads."""
    return (
        f"{{ mul.wide.u32 at, thread, 16; next: add.u64 from, {source}, at; add.u64 to, {to}, at;"
        f"ld.v2.b64 {{low, high}}, [from]; st.v2.b64 [to], {{low, high}}; add.u64 at, at, {16 * THREADS};"
        f"setp.lt.u64 more, at, {size}; @more bra next; }}"
    )


def in_first_warp(statements):
    return f"{{ setp.ge.u32 more, thread, 32; @more bra done; {statements} done: }}"


def place(rank):
    return f"[map, {{{', '.join(NUMBERS[:rank])}}}]"


def load(rank, words, cases, find_map=MAP_PLACES["param"], note=""):
    words = f"cp.async.bulk.tensor.{rank}d.{words}"
    offsets = f", {{{', '.join(f'h{axis}' for axis in range(rank - 2))}}}" if "im2col" in words else ""
    multicasts = "multicast" in words
    rest = offsets + ", h3" * multicasts + ", policy" * ("cache_hint" in words)
    prefetch = f"cp.async.bulk.prefetch.tensor.{rank}d.L2.global{'.im2col' * bool(offsets)} {place(rank)}{offsets};"
    body = move("area", "filler", SHARED_BYTES) + "mov.u32 word, %ctaid.x; setp.eq.and.u32 leads, word, 0, first;"
    if multicasts:
        body += f"mad.wide.u32 results, word, {LOADED_BYTES}, results; bfe.u32 word, ranks, word, 1;"
        body += "mul.lo.u32 bytes, bytes, word;"
    body += "@first mbarrier.init.shared.b64 [gate], 1; @first mbarrier.arrive.expect_tx.shared.b64 _, [gate], bytes;"
    body += f"fence.mbarrier_init.release.cluster; fence.proxy.async; {MEET if multicasts else 'bar.sync 0;'}"
    body += in_first_warp(f"{find_map} @leads {prefetch} @leads {words} [box], {place(rank)}, [gate]{rest};")
    body += WAIT + move("results", "area", SHARED_BYTES)
    body += f"selp.u64 low, 1, 0, passed; @first st.v2.b64 [results+{SHARED_BYTES}], {{low, low}}; {MEET * multicasts}"
    blocks = CLUSTER if multicasts else 1
    return TensorForm(words + note, body, blocks * LOADED_BYTES, cases, blocks=blocks)


def store(rank, words, cases, reduction="", find_map=MAP_PLACES["param"], note=""):
    words = ".".join(filter(None, ["global.shared::cta", reduction, words]))
    words = f"cp{'.reduce' * bool(reduction)}.async.bulk.tensor.{rank}d.{words}"
    body = move("area", "filler", SHARED_BYTES) + move("results", "tensor", TENSOR_BYTES)
    body += "fence.proxy.async; bar.sync 0;"
    body += in_first_warp(f"{find_map} @first {words} {place(rank)}, [box]{', policy' * ('cache_hint' in words)};")
    body += "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
    return TensorForm(words + note, body, TENSOR_BYTES, cases, stores=True)


def shapes(rng):
    for rank, im2col in itertools.product(range(1, 6), (False, True)):
        if im2col and rank < 3:
            continue

        def cases(stores, count, rank=rank, im2col=im2col, **options):
            layouts = (0, 0, 1, 2) if rank > 2 else (0,)
            return [draw(rng, rank, stores, im2col, layouts[i % len(layouts)], **options) for i in range(count)]

        loading, storing = ("im2col", "im2col_no_offs") if im2col else ("tile", "tile")
        yield load(rank, f"shared::cluster.global.{loading}.{SIGNAL}", cases(False, 60))
        yield load(rank, f"shared::cta.global.{loading}.{SIGNAL}.L2::cache_hint", cases(False, 4))
        spread = [replace(case, ranks=rng.randrange(1, 1 << CLUSTER)) for case in cases(False, 6)]
        yield load(rank, f"shared::cluster.global.{loading}.{SIGNAL}.multicast::cluster.L2::cache_hint", spread)
        yield store(rank, f"{storing}.bulk_group", cases(True, 48))
        yield store(rank, f"{storing}.bulk_group.L2::cache_hint", cases(True, 8, elements=REDUCTIONS["add"]), "add")


def values():
    whole = [of_values(element) for element in ELEMENTS if ELEMENTS[element] > 1 and element != "u16"]
    far = [replace(whole[0], start=start) for start in ([2**31 - 16, 2**31 - 2], [-(2**31), -(2**31)])]
    overlapping = [replace(whole[0], strides=[stride]) for stride in (0, 16)]
    yield load(2, f"shared::cluster.global.{SIGNAL}", whole + far + overlapping)
    yield store(2, "bulk_group", whole + far[:1])
    for reduction, elements in REDUCTIONS.items():
        yield store(2, "bulk_group", list(map(of_values, elements)), reduction)


def replacing(name, operands, target="[staged]", space=".shared::cta"):
    bits = 64 if name in ("global_address", "global_stride") else 32
    return f"@first tensormap.replace.tile.{name}{space}.b1024.b{bits} {target}, {operands};"


def stage(fill):
    """Each lane of the first warp stores a `word` of the map."""
    return (
        f"mul.wide.u32 at, thread, 4; {fill} mov.u64 to, staged; add.u64 to, to, at; st.shared.b32 [to], word;"
        "bar.warp.sync -1;"
    )


def built(case):
    """From zeros, as Triton does it. Only the address is taken from the driver's map."""
    fields = [("global_address", "low"), ("rank", len(case.sizes) - 1), ("elemtype", PTX_ELEMENTS.index(case.element))]
    fields += [("interleave_layout", case.interleave), ("swizzle_mode", case.swizzle)]
    fields += [("fill_mode", int(case.fills_with_nan))]
    lists = {"box_dim": case.box, "global_dim": case.sizes, "global_stride": case.strides, "element_stride": case.steps}
    fields += [(name, f"{axis}, {value}") for name, numbers in lists.items() for axis, value in enumerate(numbers)]
    return f"{stage('mov.u32 word, 0;')} ld.param.u64 low, [given]; {''.join(replacing(*f) for f in fields)} {PUBLISH}"


def places(rng):
    fetch = f"{MAP_PLACES['param']} add.u64 from, map, at; ld.b32 word, [from];"
    moved = f"{stage(fetch)} ld.param.u64 low, [given]; add.u64 low, low, 32; {replacing('global_address', 'low')}"
    for name, find_map in (*MAP_PLACES.items(), ("shared", moved + PUBLISH)):
        # One address of constant memory serves each case, so one case is enough there.
        count = 1 if name == "const" else 4
        cases = [[draw(rng, 3, stores) for _ in range(count)] for stores in (False, True)]
        yield load(3, f"shared::cluster.global.{SIGNAL}", cases[0], find_map, f" with a map in {name}")
        yield store(3, "bulk_group", cases[1], find_map=find_map, note=f" with a map in {name}")
    for index, element in enumerate(ELEMENTS):
        rank = index % 5 + 1
        case = draw(rng, rank, False, interleave=index % 3 * (rank > 2), elements=[element])
        yield load(rank, f"shared::cluster.global.{SIGNAL}", [case], built(case), f" with a built map of {element}")


def replacements():
    """Each field is replaced in a map of its own, whose bytes and new value are random."""
    fields = [("global_address", "low"), ("rank", "word")]
    fields += [(name, f"{axis}, word") for name in ("box_dim", "global_dim", "element_stride") for axis in range(5)]
    fields += [("global_stride", f"{axis}, low") for axis in range(4)]
    counts = {"elemtype": len(ELEMENTS), "interleave_layout": 3, "swizzle_mode": 4, "fill_mode": 2}
    fields += [(name, value) for name, count in counts.items() for value in range(count)]
    for space, base in ((".shared::cta", "tile"), (".global", "results"), ("", "area")):
        target = "results" if space == ".global" else "area"
        body = f"{move(target, 'filler', SHARED_BYTES)} bar.sync 0; mov.u64 map, {base};"
        for index, one in enumerate(fields):
            body += f"ld.global.u64 low, [tensor+{8 * index}]; cvt.u32.u64 word, low;"
            body += replacing(*one, f"[map+{MAP_BYTES * index}]", space)
        body += "bar.sync 0;" + (move("results", "area", SHARED_BYTES) if target == "area" else "")
        yield TensorForm(f"tensormap.replace{space}", body, SHARED_BYTES, [replace(of_values("u32"), values="")])


def forms():
    rng = random.Random("tensor copies")
    return [*shapes(rng), *values(), *places(rng), *replacements()]


def module(all_forms):
    head = f".version 8.8\n.target sm_90a\n.address_size 64\n.const .align {MAP_BYTES} .b8 const_map[{MAP_BYTES}];\n"
    return head + "".join(form.kernel() for form in all_forms)
