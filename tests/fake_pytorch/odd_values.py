"""usage: odd_values.py LIBRARY [ROW]. Uploads tensors of several types, and then clears a NaN. ROW is one to change."""

import ctypes
import math
import struct
import sys
from ctypes import byref, c_long, c_size_t, c_void_p

I64, F32, COMPLEX64, BF16, E4M3 = 4, 6, 9, 15, 24

torch = ctypes.CDLL(sys.argv[1])
torch.makeTensor.restype = c_void_p
cuda = ctypes.CDLL("libcuda.so.1")
context = c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0


def upload(data, shape, dtype, strides=None):
    strides = strides and (c_long * len(shape))(*strides)
    tensor = c_void_p(torch.makeTensor((c_long * len(shape))(*shape), strides, len(shape), dtype, -1, False))
    assert cuda.cuMemcpyHtoD_v2(tensor, data, c_size_t(len(data))) == 0
    return tensor


values = [float(i - 8) for i in range(32)]
values[11], values[20], values[21], values[30] = math.nan, math.inf, -math.inf, 32768
if sys.argv[2:]:
    values[8 * int(sys.argv[2]) + 1] = 0.5
halves = upload(b"".join(struct.pack("<f", value)[2:] for value in values), [4, 8], BF16)
upload(struct.pack("<10f", *range(10)), [2, 3], F32, strides=[1, 4])
upload(struct.pack("<3q", -1, 2**60 + 1, 7), [3], I64)
upload(bytes([0x38, 0xC0, 0x7F, 0x7E]), [2, 2], E4M3)
upload(struct.pack("<4f", 1, 2, 3, 4), [2], COMPLEX64)
upload(struct.pack("<f", 2.5), [], F32)
torch.freeBlock(upload(bytes(64), [16], F32))
assert cuda.cuMemcpyDtoH_v2(ctypes.create_string_buffer(64), halves, c_size_t(64)) == 0
assert cuda.cuMemsetD8Async(c_void_p(halves.value + 2 * 11), 0, c_size_t(2), None) == 0
assert cuda.cuCtxSynchronize() == 0
