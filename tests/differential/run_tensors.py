#!/usr/bin/env python3
"""Runs the tensor copies on GPU 0, with a launch and a download for each case, for `rewarp record` to capture."""

import ctypes
import random
from ctypes import addressof, byref, c_int32, c_size_t, c_uint32, c_uint64, c_void_p

from form import bits_of
from operands import column, kind_name
from tensor_cases import BOX_BYTES, ELEMENTS, SHARED_BYTES, TENSOR_BYTES
from tensor_forms import MAP_BYTES, THREADS, forms, module


def array(type_, values):
    return (type_ * max(len(values), 1))(*values)


def operands_of(cases):
    """All bytes that are uploaded, and for each kind of values where those of the tensor and of the box start."""
    data, places = bytearray(), {}
    for kind in sorted({case.values for case in cases if case.values}):
        size = bits_of(kind) // 8
        places[kind] = len(data), len(data) + BOX_BYTES
        for position in (0, 1):
            rows = BOX_BYTES // size
            data += b"".join(value.to_bytes(size, "little") for value in column(kind_name(kind), position, rows))
    places[""] = len(data), len(data) + TENSOR_BYTES
    return bytes(data) + random.Random(1).randbytes(TENSOR_BYTES + SHARED_BYTES), places


def encoding(case, map_, tensor):
    """The driver's function, and its arguments."""
    head = map_, list(ELEMENTS).index(case.element), len(case.sizes), c_uint64(tensor + case.in_tensor)
    head += array(c_uint64, case.sizes), array(c_uint64, case.strides)
    tail = array(c_uint32, case.steps), case.interleave, case.swizzle, case.promotion, int(case.fills_with_nan)
    if not case.pixels:
        return "cuTensorMapEncodeTiled", *head, array(c_uint32, case.box), *tail
    corners = array(c_int32, case.lower), array(c_int32, case.upper)
    return "cuTensorMapEncodeIm2col", *head, *corners, case.box[0], case.pixels, *tail


def run(all_forms):
    driver, form = ctypes.CDLL("libcuda.so.1"), None

    def call(name, *arguments):
        if status := getattr(driver, name)(*arguments):
            raise SystemExit(f"{name} failed with {status}" + (f" in {form.label}: {case}" if form else ""))

    def allocate(size):
        address = c_uint64()
        call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value

    context, code, kernel, const_map = c_void_p(), c_void_p(), c_void_p(), c_uint64()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", byref(code), module(all_forms).encode())
    call("cuModuleGetGlobal_v2", byref(const_map), None, code, b"const_map")
    cases = [case for one in all_forms for case in one.cases]
    data, places = operands_of(cases)
    download = ctypes.create_string_buffer(max(one.result_bytes for one in all_forms))
    operands, results, slot = map(allocate, (len(data), len(download), MAP_BYTES * len(cases)))
    call("cuMemcpyHtoD_v2", c_uint64(operands), data, c_size_t(len(data)))
    room = ctypes.create_string_buffer(2 * MAP_BYTES)
    map_ = c_void_p(-(-addressof(room) // MAP_BYTES) * MAP_BYTES)
    for form in all_forms:
        call("cuModuleGetFunction", byref(kernel), code, form.name.encode())
        for case in form.cases:
            tensor, filler = (operands + offset for offset in places[case.values])
            call(*encoding(case, map_, results if form.stores else tensor))
            if "const_map" in form.body or "prefetch.tensormap" in form.body:
                call(
                    "cuMemcpyHtoD_v2",
                    const_map if "const_map" in form.body else c_uint64(slot),
                    map_,
                    c_size_t(MAP_BYTES),
                )
            numbers = [*(case.start + [0] * 5)[:5], *(case.offsets + [0] * 3)[:3]]
            numbers += case.in_shared, case.bytes(), case.ranks
            values = [*map(c_uint64, (tensor, filler, results, slot)), array(c_int32, numbers)]
            parameters = array(c_void_p, [addressof(values[0]), map_, *map(addressof, values[1:])])
            call("cuLaunchKernel", kernel, form.blocks, 1, 1, THREADS, 1, 1, 0, None, parameters, None)
            call("cuMemcpyDtoH_v2", download, c_uint64(results), c_size_t(form.result_bytes))
            if "mbarrier" in form.label and not download.raw[form.result_bytes - 8]:
                raise SystemExit(f"other than {case.bytes()} bytes landed in {form.label}: {case}")
            slot += MAP_BYTES * ("slot" in form.body)
    print(f"{len(cases)} cases of {len(all_forms)} forms")


if __name__ == "__main__":
    run(forms())
