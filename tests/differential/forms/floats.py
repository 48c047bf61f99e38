from form import BLOCK, Bound, Form, plain, same_type, spell

ROUNDINGS = "rn|rz|rm|rp"
HALVES = "f16|f16x2"
BFLOATS = "bf16|bf16x2"


def exact():
    for count, opcodes, roundings in ((2, "add|sub|mul", f"|{ROUNDINGS}"), (3, "fma|mad", ROUNDINGS)):
        yield from same_type(count, opcodes, roundings, "|ftz", "|sat", "f32")
        yield from same_type(count, opcodes, roundings, "f64")
    for count, opcodes in ((2, "div"), (1, "rcp|sqrt")):
        yield from same_type(count, opcodes, ROUNDINGS, "f32|ftz.f32|f64")
    yield from same_type(2, "add|sub|mul", "|rn", "|ftz", "|sat", HALVES)
    yield from same_type(2, "add|sub|mul", "|rn", BFLOATS)
    yield from same_type(3, "fma.rn", "|ftz", "|sat|relu", HALVES)
    yield from same_type(3, "fma.rn", "|relu", BFLOATS)
    for count, opcodes, flags in ((1, "abs|neg", ""), (2, "min|max", "|NaN|xorsign.abs|NaN.xorsign.abs")):
        yield from same_type(count, opcodes, "|ftz", flags, f"f32|{HALVES}")
        yield from same_type(count, opcodes, flags, BFLOATS)
        yield from same_type(count, opcodes, "f64")
    yield from same_type(2, "copysign", "f32|f64")
    yield Form("fma.rn.f32 numbers", "fma.rn.f32 d0, a0, 0f3FB8AA3B, 0.1;", ["f32"], ["f32"])
    yield Form("fma.rn.f64 numbers", "fma.rn.f64 d0, a0, 0d3FF71547652B82FE, 0.1;", ["f64"], ["f64"])


def approximate():
    yield from same_type(1, "rcp|sqrt|rsqrt|ex2", "approx", "|ftz", "f32", bound=Bound(2))
    yield from same_type(2, "div", "approx|full", "|ftz", "f32", bound=Bound(2))
    yield from same_type(1, "lg2.approx", "|ftz", "f32", bound=Bound(2, 2**-22))
    for words in spell("sin|cos", "approx", "|ftz", "f32"):
        yield plain(words, "f32", "f32", bound=Bound(0, 2**-20))
    yield from same_type(1, "tanh.approx.f32", bound=Bound(2**13))
    yield from same_type(1, "tanh.approx", f"{HALVES}|{BFLOATS}", bound=Bound(1))
    yield from same_type(1, "ex2.approx", "f16|f16x2|ftz.bf16|ftz.bf16x2", bound=Bound(1))
    yield from same_type(1, "rsqrt.approx.f64", bound=Bound(2))
    yield from same_type(1, "rcp|rsqrt", "approx.ftz.f64", bound=Bound(2**32))


def fusable():
    """ptxas makes one fma of these."""
    for type_, bound in (("f32", 2**-20), ("f64", 2**-49), ("f16", 2**-7)):
        body = f"mul.{type_} d0, a0, a1; add.{type_} d0, d0, a2;"
        yield Form(f"mul add.{type_}", body, [type_], [f"moderate_{type_}"] * 3, Bound(1, bound), rows=BLOCK)


def forms():
    yield from exact()
    yield from approximate()
    yield from fusable()
