#!/usr/bin/env python3
"""Runs a suite of forms on GPU 0, with a launch and a download for each, for `rewarp record` to capture."""

import argparse
import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p
from dataclasses import replace
from pathlib import Path

from form import BLOCK, SLOT, TABLE, Module
from forms import SUITES
from images import ARRAY, DEVICE
from operands import ROWS


def run(forms, module):
    driver, form = ctypes.CDLL("libcuda.so.1"), None

    def call(name, *arguments):
        if status := getattr(driver, name)(*arguments):
            raise SystemExit(f"{name} failed with {status}" + (f" in {form.label}" if form else ""))

    def allocate(size):
        address = c_uint64()
        call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address

    context, code, kernel = c_void_p(), c_void_p(), c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", byref(code), module.ptx.encode())
    download = ctypes.create_string_buffer(max(form.offsets()[-1] for form in forms))
    operands, results, scratch = map(allocate, (len(module.operands), len(download), ROWS * SLOT))
    call("cuMemcpyHtoD_v2", operands, bytes(module.operands), c_size_t(len(module.operands)))
    table = ctypes.create_string_buffer(TABLE)
    for form in forms:
        call("cuModuleGetFunction", byref(kernel), code, form.name.encode())
        handle, array = form.image.make(call) if form.image else (scratch, None)
        parameters = (c_void_p * 4)(*map(ctypes.addressof, (operands, results, handle, table)))
        call("cuLaunchKernel", kernel, form.rows // BLOCK, 1, 1, BLOCK, 1, 1, 0, None, parameters, None)
        if form.label.startswith(("sust", "sured")):
            form.image.copy(call, (ARRAY, array), (DEVICE, results.value))
        call("cuMemcpyDtoH_v2", download, results, c_size_t(form.offsets()[-1]))
    print(f"{len(forms)} forms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--split", type=Path, metavar="DIR", help="run nothing, and write each form's PTX there")
    options = parser.parse_args()
    forms = SUITES[options.suite]
    if options.split:
        for form in forms:
            (options.split / f"{form.name}.ptx").write_text(Module([replace(form, rows=BLOCK)]).ptx)
    else:
        run(forms, Module(forms))


if __name__ == "__main__":
    main()
