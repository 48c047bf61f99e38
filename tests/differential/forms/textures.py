"""Lookups in textures, and accesses to surfaces. Each form has an image of its own."""

import itertools
import random
import struct

from form import BLOCK, Bound, Form, names, spell, vector
from images import ADDRESSING, CHANNELS, Image
from operands import FORMATS, KINDS

PLAIN_TYPES = ["u8", "s8", "u16", "s16", "u32", "s32", "f16", "f32"]
FILTERED_TYPES = ["u8", "s8", "u16", "s16", "f16", "f32"]
# For each geometry: the size of an image, its flags, and how many coordinates it takes besides a layer.
GEOMETRIES = {
    "1d": ((7,), "", 1),
    "2d": ((7, 5), "", 2),
    "3d": ((7, 5, 3), "", 3),
    "a1d": ((7, 0, 3), "layered", 1),
    "a2d": ((7, 5, 3), "layered", 2),
    "cube": ((5, 5, 6), "cube", 3),
    "acube": ((5, 5, 12), "cube layered", 3),
}
FLAT = [geometry for geometry in GEOMETRIES if "cube" not in geometry]
BORDER = (0.3, -1.7, 100.25, 0.6)
MIPMAP = {"memory": "mipmap", "levels": 4, "lod": (0, 0, 9)}
SMALL_MIPMAP = MIPMAP | {"levels": 3}


def drawn(kind):
    """Floats of that kind of operand, or any bits for integers."""

    def texels(type_, count, level):
        rng, size = random.Random(count + level), CHANNELS[type_][1]
        if type_ not in FORMATS:
            return rng.randbytes(count * size)
        return b"".join(KINDS[f"{kind}_{type_}"].draw(rng).to_bytes(size, "little") for _ in range(count))

    return texels


def counting(_type, count, _level):
    return (bytes(range(251)) * (count // 251 + 1))[:count]


def levels_as_values(_type, count, level):
    return struct.pack("f", level) * count


MODERATE = drawn("moderate")


def all_axes(mode):
    return f"{mode} {mode} {mode}"


def image_of(geometry, flags="", type_="f32", channels=1, texels=MODERATE, **options):
    size, own, _ = GEOMETRIES[geometry]
    return Image(type_, channels, size, texels, f"{own} {flags}", **options)


def group(count, first):
    """PTX has no vectors of three."""
    return f"{{{names('a', count, first)}{f', a{first}' * (count == 3)}}}"


def form_on(image, words, operands, outputs, inputs, rows=2 * BLOCK, **options):
    about = [image.type, image.channels, *image.size, image.memory, *image.flags.split(), image.addressing.split()[0]]
    label = " ".join(map(str, [words, *about, options.pop("note", "")])).strip()
    body = f".reg .b64 image; ld.param.u64 image, [p2]; {words} {operands};"
    return Form(label, body, outputs, inputs, rows=rows, image=image, **options)


def place(geometry, kind):
    """The operand `[image, {...}]`, and the kinds of its registers."""
    kinds = ["layer"] * geometry.startswith("a") + [kind] * GEOMETRIES[geometry][2]
    return f"[image, {group(len(kinds), 0)}]", kinds


def lookup(image, geometry, how="tex", kind=None, result="v4.f32", extras=(), **options):
    """Each of `extras` is a kind of operand, or a list of them for a vector."""
    is_normalized = image.has("normalized") or image.memory == "mipmap"
    kind = kind or ("direction" if "cube" in geometry else "normalized" if is_normalized else "coordinate")
    operands, inputs = place(geometry, kind)
    for extra in extras:
        operands += f", {group(len(extra), len(inputs))}" if isinstance(extra, list) else f", a{len(inputs)}"
        inputs += extra if isinstance(extra, list) else [extra]
    outputs = [result[3:]] * int(result[1])
    words = f"{how}.{geometry}.{result}.{'s32' if kind == 'index' else 'f32'}"
    return form_on(image, words, f"{vector('d', len(outputs))}, {operands}", outputs, inputs, **options)


def addressing():
    for geometry, mode, scale, filtering in itertools.product(FLAT, ADDRESSING, ("", "normalized"), ("", "linear")):
        image = image_of(geometry, f"{scale} {filtering}", addressing=all_axes(mode), border=BORDER)
        yield lookup(image, geometry)
        if scale or mode == "clamp":
            yield lookup(image, geometry, extras=[["shift"] * GEOMETRIES[geometry][2]], note="offset")
    for mode, flags in itertools.product(ADDRESSING, ("", "normalized linear")):
        yield lookup(image_of("2d", flags, addressing=all_axes(mode), memory="pitched", border=BORDER), "2d")
    yield lookup(image_of("3d", "normalized linear", addressing="mirror border wrap"), "3d", note="mixed")
    # A wider image keeps more bits of a normalised coordinate.
    for size in [
        (1000,),
        (8192,),
        (8193,),
        (16385,),
        (32769,),
        (65537,),
        (131071,),
        (1001, 9001),
        (33001, 7),
        (7, 33001),
    ]:
        image = Image("u8", 1, size, counting, "normalized linear", all_axes("wrap"))
        yield lookup(image, f"{len(size)}d", rows=8 * BLOCK)
    for width in (8193, 16384, 16385):
        image = Image("u8", 1, (width, 3, 2), counting, "layered normalized linear", all_axes("wrap"))
        yield lookup(image, "a2d", rows=8 * BLOCK)
        image = Image("u8", 1, (width, 3), counting, "normalized linear", all_axes("wrap"), **MIPMAP)
        yield lookup(image, "2d", rows=8 * BLOCK)
    for used, made in itertools.permutations(FLAT, 2):
        yield lookup(image_of(made), used, rows=BLOCK, note="mismatched")


def fetches():
    for geometry in FLAT:
        image = image_of(geometry, memory="linear" if geometry == "1d" else "array")
        yield lookup(image, geometry, kind="index")
        yield lookup(image, geometry, kind="index", extras=[["shift"] * GEOMETRIES[geometry][2]], note="offset")
    yield lookup(image_of("2d", memory="pitched"), "2d", kind="index")
    for geometry, mode in itertools.product(FLAT[1:], ADDRESSING):
        image = image_of(geometry, "normalized", addressing=all_axes(mode), border=BORDER, **SMALL_MIPMAP)
        yield lookup(image, geometry, "tex.level", "index", extras=["index"])
    for type_, channels, flags in itertools.product(PLAIN_TYPES, (1, 2, 4), ("", "integer")):
        image = image_of("1d", flags, type_, channels, drawn("special"), memory="linear")
        yield lookup(image, "1d", kind="index", result="v4.s32", rows=BLOCK)


def formats():
    for type_, flags in itertools.product(PLAIN_TYPES, ("", "integer", "linear", "integer linear")):
        image = image_of("2d", flags, type_, 4, drawn("special"), addressing=all_axes("border"), border=BORDER)
        yield lookup(image, "2d", result="v4.u32")
    for type_, channels in (("unorm8x4", 4), ("snorm16x2", 2)):
        yield lookup(image_of("2d", "linear", type_, channels), "2d")
    for type_, geometry in itertools.product(FILTERED_TYPES, ("1d", "2d", "3d")):
        for band in ("moderate", "sparse", "special", "tiny", "huge") if type_ in FORMATS else ("moderate",):
            image = image_of(geometry, "normalized linear", type_, 4, drawn(band), addressing=all_axes("wrap"))
            yield lookup(image, geometry, rows=8 * BLOCK, note=band)
    for channels, flags in itertools.product((1, 2, 4), ("srgb", "srgb linear")):
        image = Image("u8", channels, (23, 23), counting, f"{flags} normalized", "wrap border wrap", border=BORDER)
        yield lookup(image, "2d", rows=16 * BLOCK)
    for type_, result, flags in itertools.product(FILTERED_TYPES, ("v4.f16", "v2.f16x2"), ("", "linear")):
        yield lookup(image_of("2d", flags, type_, 4, drawn("special")), "2d", result=result)


def mipmaps():
    for geometry, within, between in itertools.product(FLAT, ("", "linear"), ("", "blended")):
        size = tuple(side * 2 + 1 if side else 0 for side in GEOMETRIES[geometry][0])
        flags = f"{GEOMETRIES[geometry][1]} normalized {within} {between}"
        image = Image("f32", 2, size, MODERATE, flags, all_axes("wrap"), **MIPMAP)
        yield lookup(image, geometry, "tex.level", extras=["level"])
    for type_ in FILTERED_TYPES:
        image = Image(type_, 4, (13, 10), drawn("sparse"), "normalized linear blended", **MIPMAP)
        yield lookup(image, "2d", "tex.level", extras=["level"])
    image = Image("u8", 4, (13, 10), MODERATE, "srgb normalized linear blended", **MIPMAP)
    yield lookup(image, "2d", "tex.level", extras=["level"])
    for lod in [(0.3, 0, 9), (-1.27, 0.71, 2.33), (0, 0, 0), (0, 2, 1)]:
        image = Image("f32", 1, (16, 8), MODERATE, "normalized blended", memory="mipmap", levels=4, lod=lod)
        yield lookup(image, "2d", "tex.level", extras=["level"], note=lod)
        yield lookup(image, "2d", "tex.base", note=lod)
    image = Image("f32", 1, (16, 8), MODERATE, "linear", all_axes("mirror"), **MIPMAP)
    yield lookup(image, "2d", "tex.level", extras=["level", ["shift"] * 2])


def views():
    yield lookup(image_of("2d", "", "u32", view=(3, 7, 5, 0, 0, 0, 0, 0)), "2d", note="as bytes")
    yield lookup(image_of("a2d", view=(0x16, 7, 5, 3, 0, 0, 1, 2)), "a2d", note="some layers")
    yield lookup(
        image_of("2d", "normalized", view=(0x16, 7, 5, 0, 1, 2, 0, 0), **SMALL_MIPMAP),
        "2d",
        "tex.level",
        extras=["level"],
        note="some levels",
    )


def gathers():
    for channel, type_, channels in itertools.product("rgba", FILTERED_TYPES, (1, 4)):
        yield lookup(image_of("2d", "gather", type_, channels, drawn("special")), "2d", f"tld4.{channel}")
    for geometry, mode in itertools.product(("2d", "a2d"), ADDRESSING):
        image = image_of(geometry, "normalized", addressing=all_axes(mode), border=BORDER)
        yield lookup(image, geometry, "tld4.r")
        yield lookup(image, geometry, "tld4.r", extras=[["offset"] * 2], note="offset")


def queries():
    images = [image_of(geometry) for geometry in GEOMETRIES]
    others = [image_of("1d", memory="linear"), image_of("2d", memory="pitched"), image_of("3d", **SMALL_MIPMAP)]
    for side in ("width", "height", "depth"):
        for image in images + others:
            yield form_on(image, f"txq.{side}.b32", "d0, [image]", ["b32"], [], rows=BLOCK)
            yield form_on(image, f"txq.level.{side}.b32", "d0, [image], a0", ["b32"], ["index"], rows=BLOCK)
        for geometry in GEOMETRIES:
            yield form_on(image_of(geometry, "surface"), f"suq.{side}.b32", "d0, [image]", ["b32"], [], rows=BLOCK)


def on_surface(image, words, geometry, step, operands, outputs, inputs=(), own_place=False):
    """`operands` has a gap for the place. With `own_place`, no two threads reach the same bytes."""
    where, kinds = place(geometry, "index")
    x = f"a{int(geometry.startswith('a'))}"
    operands = operands.format(place=where, values=group(len(inputs), len(kinds)))
    form = form_on(image, words, operands, outputs, kinds + list(inputs), rows=BLOCK)
    form.body = (f"mov.u32 {x}, row; " if own_place else "") + f"mul.lo.s32 {x}, {x}, {step}; {form.body}"
    return form


def surfaces():
    shapes = [(1, "b8"), (2, "b8"), (4, "b8"), (1, "b16"), (4, "b16"), (1, "b32"), (2, "b32"), (4, "b32"), (2, "b64")]
    for geometry, (count, type_) in itertools.product(FLAT, shapes):
        words = f"{geometry}{f'.v{count}' * (count > 1)}.{type_}"
        size, registers = count * int(type_[1:]) // 8, [type_.replace("b8", "b16")] * count
        for outside in ("clamp", "zero"):
            image = image_of(geometry, "surface", "u16", 2)
            yield on_surface(
                image, f"suld.b.{words}.{outside}", geometry, size, f"{{{vector('d', count)}}}, {{place}}", registers
            )
        # The results of a store are the texels, which take the place of these outputs.
        wide = Image("u8", 4, (30, *GEOMETRIES[geometry][0][1:]), MODERATE, f"{GEOMETRIES[geometry][1]} surface")
        yield on_surface(
            wide, f"sust.b.{words}.zero", geometry, size, "{place}, {values}", ["b64"] * 2, registers, True
        )
    for (type_, (_, size)), count in itertools.product(CHANNELS.items(), (1, 4)):
        channels = int(type_[-1]) if "x" in type_ else 4
        image = Image(type_, channels, (BLOCK,), MODERATE, "surface")
        kind = (
            "offset" if type_ in PLAIN_TYPES[:6] and size == 1 else "b32" if type_ in PLAIN_TYPES[:6] else "special_f32"
        )
        words = f"sust.p.1d{'.v4' * (count > 1)}.b32.trap"
        yield on_surface(image, words, "1d", 1, "{place}, {values}", ["b64"] * 2, [kind] * count, True)
    updates = ["add.u32", "add.u64", "min.u32", "min.s32", "max.s32", "min.s64", "max.u64", "and.b32", "or.b32"]
    for update, geometry, outside in itertools.product(updates, ("1d", "2d", "3d"), ("clamp", "zero")):
        operation, type_ = update.split(".")
        image = image_of(geometry, "surface", "u32", int(type_[1:]) // 32)
        words = f"sured.b.{operation}.{geometry}.{type_}.{outside}"
        yield on_surface(image, words, geometry, int(type_[1:]) // 8, f"{{place}}, a{geometry[0]}", ["b64"], [type_])
    for operation, type_ in itertools.product(("add", "min", "max"), ("u32", "s32")):
        words = f"sured.p.{operation}.2d.b32.zero"
        yield on_surface(image_of("2d", "surface", type_), words, "2d", 1, "{place}, a2", ["b64"], ["b32"])


def fills():
    """An f16 is 0x7ff7 where a tensor copy has filled in what lies outside."""
    for words in spell("fma.rn.oob", "|relu", "f16|bf16|f16x2|bf16x2"):
        type_ = words.rpartition(".")[2]
        bits, mark = (32, "0x7ff7fff7") if "x2" in type_ else (16, "0x7ff7")
        marks = "".join(f"setp.lt.u32 p, a{3 + i}, 4; @p mov.b{bits} a{i}, {mark}; " for i in range(3))
        yield Form(words, f".reg .pred p; {marks}{words} d0, a0, a1, a2;", [type_], [type_] * 3 + ["bit"] * 3)


def cubes():
    """Texels lie between -4 and 4, and a weight may be off by 1/256 along each of two axes."""
    bound = Bound(0, 2 * 8 / 256)
    for geometry, flags, mode in itertools.product(("cube", "acube"), ("", "linear", "linear seamless"), ADDRESSING):
        image = image_of(geometry, f"normalized {flags}", addressing=all_axes(mode), border=BORDER)
        yield lookup(image, geometry, bound=bound)
    yield lookup(image_of("cube", "linear", addressing=all_axes("wrap")), "cube", bound=bound)
    for flags in ("", "seamless"):
        yield lookup(image_of("cube", f"normalized {flags}"), "cube", "tld4.r", bound=bound)
    image = Image("f32", 1, (8, 8, 6), MODERATE, "cube normalized linear blended", **MIPMAP)
    yield lookup(image, "cube", "tex.level", extras=["level"], bound=bound)


def gradients():
    """Each texel holds its level, so the result is the level that the gradients chose."""
    for geometry, lod in itertools.product(FLAT, [(0, 0, 9), (0.3, 0.5, 2.5)]):
        size, flags, axes = GEOMETRIES[geometry]
        image = Image(
            "f32", 1, (27, *size[1:]), levels_as_values, f"{flags} normalized blended", **MIPMAP | {"lod": lod}
        )
        yield lookup(
            image,
            geometry,
            "tex.grad",
            "direction",
            extras=[["gradient"] * axes] * 2,
            bound=Bound(0, 2.5 / 256),
            note=lod,
        )


def forms():
    for family in (addressing, fetches, formats, mipmaps, views, gathers, queries, surfaces, fills, cubes, gradients):
        yield from family()
