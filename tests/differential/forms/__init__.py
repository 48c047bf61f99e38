"""Every form, in suites that have a recording each. All must give the GPU's bits, but for those that have a bound."""

from . import asynchronous, bits, compare, convert, floats, integers, matrix, memory, products, textures, warp

FAMILIES = (integers, bits, compare, floats, convert, memory, asynchronous, warp, matrix)
FIRST_FORMS = [form for family in FAMILIES for form in family.forms()]
TEXTURE_FORMS = list(textures.forms())
SUITES = {
    "exact": [form for form in FIRST_FORMS if not form.bound],
    "bounded": [form for form in FIRST_FORMS if form.bound],
    "products": list(products.forms()),
    "textures": [form for form in TEXTURE_FORMS if not form.bound],
    "bounded_textures": [form for form in TEXTURE_FORMS if form.bound],
}
FORMS = [form for suite in SUITES.values() for form in suite]
