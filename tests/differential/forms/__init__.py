"""Every form, in two suites: those that must give the GPU's bits, and those that have a bound."""

from . import asynchronous, bits, compare, convert, floats, integers, matrix, memory, warp

FAMILIES = (integers, bits, compare, floats, convert, memory, asynchronous, warp, matrix)
FORMS = [form for family in FAMILIES for form in family.forms()]
SUITES = {
    "exact": [form for form in FORMS if not form.bound],
    "bounded": [form for form in FORMS if form.bound],
}
