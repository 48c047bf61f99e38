"""usage: script.py LIBRARY CASE. Uses the fake PyTorch, which it opens for itself as Python opens the real one."""

import ctypes
import subprocess
import sys
import time
from ctypes import byref, c_long, c_size_t, c_void_p

U8, I64, F32, QINT32, BF16 = 0, 4, 6, 14, 15
CHANNELS_LAST = 2
RELAXED_CAPTURE = 2

torch = ctypes.CDLL(sys.argv[1])
torch.makeTensor.restype = torch.makeByResizing.restype = torch.makeWorkspace.restype = c_void_p
cuda = ctypes.CDLL("libcuda.so.1")


def call(function, *arguments):
    assert getattr(cuda, function)(*arguments) == 0, function


def handle(function, *arguments):
    made = c_void_p()
    call(function, byref(made), *arguments)
    return made


def longs(values):
    return None if values is None else (c_long * len(values))(*values)


def empty(shape, dtype, strides=None, layout=-1, on_host=False):
    return c_void_p(torch.makeTensor(longs(shape), longs(strides), len(shape), dtype, layout, on_host))


def fill(block, size, stream=None, offset=0, value=1):
    call("cuMemsetD8Async", c_void_p(block.value + offset), value, c_size_t(size), stream)


def download(block):
    call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", ctypes.create_string_buffer(8), block, c_size_t(8))


def shapes():
    first = empty([8, 100], BF16)
    empty([], F32)
    empty([3, 5], F32, strides=[1, 4])
    empty([3, 1, 5], F32, strides=[5, 99, 1])
    empty([2, 3, 4, 5], U8, layout=CHANNELS_LAST)
    torch.makeByResizing(longs([7, 2]), 2, I64, 0)
    fill(first, 1600)
    torch.freeBlock(first)
    print(c_long.in_dll(torch, "reportedBytes").value)


def shapeless():
    """Each workspace follows a shape that is not its own."""
    empty([10], F32, on_host=True)
    first = torch.makeWorkspace(40)
    empty([0, 10], F32)
    torch.makeWorkspace(40)
    assert empty([1 << 30], F32).value is None
    torch.makeWorkspace(40)
    empty([10], QINT32)
    empty([1] * 17, F32)
    torch.makeByResizing(longs([10]), 1, F32, 8)
    fill(c_void_p(first), 40)


def race():
    """A tensor is freed while another stream still uses it."""
    side, main = handle("cuStreamCreate", 1), handle("cuStreamCreate", 1)
    old = empty([4, 64], BF16)
    fill(old, 512, side)
    torch.freeBlock(old)
    new = empty([16, 8], F32, strides=[1, 16])
    fill(new, 4, main, offset=4 * 35, value=2)
    download(new)


def graph():
    """The graph's scratch is freed, and its bytes go to another tensor. It is launched for a second."""
    stream, other = handle("cuStreamCreate", 1), handle("cuStreamCreate", 1)
    torch.freeBlock(empty([99], I64))
    scratch = empty([128], F32)
    captured = c_void_p()
    call("cuStreamBeginCapture_v2", stream, RELAXED_CAPTURE)
    torch.usePool(1)
    for dtype in U8, BF16:
        inner = empty([200], dtype)
        fill(inner, 200, stream)
        torch.freeBlock(inner)
    fill(scratch, 512, stream)
    call("cuStreamEndCapture", stream, byref(captured))
    empty([2000], U8)
    torch.usePool(0)
    torch.freeBlock(scratch)
    cache = empty([2, 32], I64)
    executable = handle("cuGraphInstantiateWithFlags", captured, c_size_t(0))
    for _ in range(20):
        call("cuGraphLaunch", executable, stream)
        download(cache)
        torch.freeBlock(empty([5000], U8))
        time.sleep(0.03)
    call("cuGraphLaunch", executable, stream)
    fill(cache, 8, other, value=2)
    download(cache)


def compiled_graph():
    """As torch.compile does, it goes on using the graph's tensors by their addresses, once they are freed."""
    stream, captured = handle("cuStreamCreate", 1), c_void_p()
    torch.usePool(1)
    static_input = empty([128], F32)
    call("cuStreamBeginCapture_v2", stream, RELAXED_CAPTURE)
    result = empty([8], F32)
    fill(static_input, 512, stream)
    fill(result, 32, stream)
    call("cuStreamEndCapture", stream, byref(captured))
    torch.usePool(0)
    torch.freeBlock(static_input)
    torch.freeBlock(result)
    fill(static_input, 512, stream)
    call("cuGraphLaunch", handle("cuGraphInstantiateWithFlags", captured, c_size_t(0)), stream)
    fill(result, 64, stream)
    download(result)


class IpcHandle(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 64),)


def owner():
    """Another process writes a tensor while this one does."""
    shared, exported = empty([4, 64], BF16), IpcHandle()
    call("cuIpcGetMemHandle", byref(exported), shared)
    fill(shared, 512)
    subprocess.run([sys.executable, *sys.argv[:2], "guest", bytes(exported).hex()], check=True)
    download(shared)


def guest():
    fill(empty([9], F32), 36)
    opened = handle("cuIpcOpenMemHandle_v2", IpcHandle.from_buffer_copy(bytes.fromhex(sys.argv[3])), 1)
    fill(opened, 2, offset=2 * 65, value=2)
    call("cuCtxSynchronize")


def churn():
    kept = empty([4], F32)
    for step in range(40_000):
        torch.freeBlock(empty([1 + step % 7, 100], F32))
        if step % 10_000 == 0:
            fill(kept, 16)


call("cuInit", 0)
call("cuCtxSetCurrent", handle("cuDevicePrimaryCtxRetain", 0))
globals()[sys.argv[2]]()
