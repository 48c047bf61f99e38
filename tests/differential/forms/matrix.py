import itertools

from form import BLOCK, Form, spell, vector

ROWS = 2 * BLOCK
# For each type of the factors: the shapes of mma and of wmma, and the types of the sums.
PRODUCTS = {
    "f16": (["m16n8k8", "m16n8k16"], ["m16n16k16", "m32n8k16", "m8n32k16"], ["f16", "f32"]),
    "bf16": (["m16n8k8", "m16n8k16"], ["m16n16k16", "m32n8k16", "m8n32k16"], ["f32"]),
    "tf32": (["m16n8k4", "m16n8k8"], ["m16n16k8"], ["f32"]),
}
WORDS = {"f16": "f16x2", "bf16": "bf16x2", "tf32": "f32", "f32": "f32"}
# Those of a, b and c.
BANDS = [
    "sparse sparse sparse",
    "special special special",
    "tiny huge moderate",
    "small small tiny",
    "large large huge",
]
BANDS += ["tiny tiny tiny", "tiny moderate sparse"]


def registers(opcode, shape, matrix, type_):
    """How many hold matrix a, b or c."""
    m, n, k = map(int, shape.replace("n", "m").replace("k", "m").split("m")[1:])
    if shape == "m8n8k4":  # four products at once
        m, n = (m, 4 * n) if matrix == "b" else (4 * m, n)
    if opcode == "wmma" and type_ == "f16" and matrix != "c":
        return 8
    return {"a": m * k, "b": k * n, "c": m * n}[matrix] // (64 if "16" in type_ else 32)


def in_shared(count, word="a{}"):
    """Statements that fill a tile of shared memory for each warp, `count` words to a lane, and leave it in `at`."""
    body = f".shared .align 32 .b8 tiles[{BLOCK * count * 4}]; mov.u64 at, tiles; mov.u32 flag, %tid.x;"
    body += f"mad.wide.u32 at, flag, {count * 4}, at;"
    body += "".join(f"st.shared.b32 [at+{4 * index}], {word.format(index)};" for index in range(count))
    body += f" mov.b64 own, at; bar.sync 0; mov.u32 flag, %laneid; mad.wide.s32 at, flag, {-count * 4}, at;"
    return f".reg .b64 own; {body}"


def show_shared(count):
    return "bar.sync 0;" + "".join(f"ld.shared.b32 d{index}, [own+{4 * index}];" for index in range(count))


def movers():
    yield Form("movmatrix", "movmatrix.sync.aligned.m8n8.trans.b16 d0, a0;", ["b32"], ["b32"])
    scatter = "mul.lo.u32 flag, flag, 13; and.b32 flag, flag, 31; mad.wide.u32 at, flag, 16, at;"
    for count, transposed, space in itertools.product((1, 2, 4), ("", ".trans"), ("", ".shared")):
        words = f"sync.aligned.m8n8.x{count}{transposed}{space}.b16"
        find = in_shared(4) + scatter + ("" if space else "cvta.shared.u64 at, at;")
        body = f"{find} ldmatrix.{words} {vector('d', count)}, [at];"
        yield Form(f"ldmatrix.{words}", body, ["b32"] * count, ["b32"] * 4)
        body = f"{find} stmatrix.{words} [at], {vector('a', count, 4)}; {show_shared(4)}"
        yield Form(f"stmatrix.{words}", body, ["b32"] * 4, ["b32"] * (4 + count))


def tiles():
    """wmma.load and wmma.store. The fragments show which lane and register the GPU gives each element."""
    loads = set()
    for factor, (_, shapes, sums) in PRODUCTS.items():
        loads |= set(itertools.product(shapes, "ab", [factor])) | set(itertools.product(shapes, "c", sums))
    for (shape, matrix, type_), layout in itertools.product(sorted(loads), ("row", "col")):
        count = registers("wmma", shape, matrix, type_)
        for space, stride in ((".global", ", 40"), (".shared", ""), ("", ", 32")):
            words = f"sync.aligned.{layout}.{shape}{space}.{type_}"
            # The column of random words is as good a matrix as any.
            find = "shr.u32 flag, row, 5; mad.wide.u32 at, flag, 256, operands; add.u64 at, at, &a0;"
            inputs = ["moderate_f32"] * (8 if space == ".shared" else 1)
            body = f"{in_shared(8) if space == '.shared' else find} wmma.load.{matrix}.{words}"
            yield Form(
                f"wmma.load.{matrix}.{words}",
                f"{body} {vector('d', count)}, [at]{stride};",
                ["b32"] * count,
                inputs,
                rows=ROWS,
            )
        if matrix != "c":
            continue
        for space, stride in ((".shared", ""), ("", ", 32")):
            words = f"wmma.store.d.sync.aligned.{layout}.{shape}{space}.{type_}"
            body = in_shared(32, "row") + ("" if space else "cvta.shared.u64 at, at;")
            body += f"{words} [at], {vector('a', count)}{stride}; {show_shared(32)}"
            yield Form(words, body, ["b32"] * 32, ["moderate_f32"] * count, rows=BLOCK)


def product(words, shape, types):
    """`types` are those of d, a, b and c."""
    opcode = words.partition(".")[0]
    counts = [registers(opcode, shape, matrix, type_) for matrix, type_ in zip("cabc", types, strict=True)]
    starts = itertools.accumulate([0, *counts[1:3]])
    operands = [vector("d", counts[0]), *map(vector, "aaa", counts[1:], starts)]
    body = f"{words} {', '.join(operands)};"
    for bands in ["moderate moderate moderate", *BANDS][: None if ".row.col" in words else 1]:
        matrices = zip(bands.split(), types[1:], counts[1:], strict=True)
        inputs = [f"{band}_{WORDS[type_]}" for band, type_, count in matrices for _ in range(count)]
        yield Form(f"{words} {bands}", body, [WORDS[types[0]]] * counts[0], inputs, rows=ROWS)


def products():
    for factor, (mma_shapes, wmma_shapes, sums) in PRODUCTS.items():
        for shape, sum_ in itertools.product(mma_shapes, sums):
            types = (sum_, factor, factor, sum_)
            yield from product(f"mma.sync.aligned.{shape}.row.col.{'.'.join(types)}", shape, types)
        for shape, d, c, layouts in itertools.product(wmma_shapes, sums, sums, spell("row|col", "row|col")):
            types = (d, factor, factor, c)
            named = (d, c) if factor == "f16" else types
            if d == c or layouts == "row.col":
                yield from product(f"wmma.mma.sync.aligned.{layouts}.{shape}.{'.'.join(named)}", shape, types)
    for layouts, (d, c) in itertools.product(spell("row|col", "row|col"), (("f16",) * 2, ("f32",) * 2, ("f32", "f16"))):
        yield from product(f"mma.sync.aligned.m8n8k4.{layouts}.{d}.f16.f16.{c}", "m8n8k4", (d, "f16", "f16", c))


def forms():
    for family in (movers, tiles, products):
        yield from family()
