"""Makes tensors in many ways, and prints what PyTorch knows of each as a line of JSON."""

import inspect
import json
import sys

import torch

NAMES = {torch.float32: "f32", torch.bfloat16: "bf16", torch.float16: "f16", torch.float64: "f64", torch.int64: "i64"}
NAMES |= {torch.bool: "bool", torch.uint8: "u8", torch.int32: "i32", torch.complex64: "complex64", torch.uint16: "u16"}
NAMES |= {torch.float8_e4m3fn: "e4m3", torch.float8_e5m2: "e5m2"}
kept = []


def tell(tensor, has_shape=True, has_line=True):
    kept.append(tensor)
    known = {"address": hex(tensor.untyped_storage().data_ptr()), "size": tensor.untyped_storage().nbytes()}
    if has_shape:
        strides = None if tensor.is_contiguous() else tensor.stride()
        known |= {"type": NAMES[tensor.dtype], "shape": tensor.shape, "strides": strides}
    print(json.dumps({"line": inspect.stack()[1].lineno if has_line else None, **known}))
    return tensor


torch.set_default_device("cuda")
torch.cuda.set_per_process_memory_fraction(0.05)  # or a request that must fail may first take all of a shared card
for dtype in NAMES:
    tell(torch.empty(3, 7, dtype=dtype))
x = tell(torch.ones(8, 100, dtype=torch.bfloat16))
tell(x.sum())
tell(x @ x.T)
tell(x.T * 2)
tell(torch.empty_strided((5, 3), (1, 8)))
tell(torch.empty(2, 3, 4, 5, memory_format=torch.channels_last))
tell(torch.empty(2, 3, 4, 5, 6, memory_format=torch.channels_last_3d))
tell(torch.empty(0).resize_(9, 11))
tell(x.index_select(0, torch.tensor([1, 2, 3])))
tell(torch.empty(30 << 20, dtype=torch.uint8))
try:
    torch.empty(1 << 40)
except torch.OutOfMemoryError:
    grown = torch.empty(2)
    grown.untyped_storage().resize_(1000)
    tell(grown, has_shape=False, has_line=False)

weight = torch.ones(100, 6, requires_grad=True)
(x.float() @ weight).sum().backward()
tell(weight.grad, has_line=False)
if "compiled" in sys.argv:
    tell(torch.compile(lambda values: values.float().sin() + 1)(x))

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    doubled = tell((x + 1) * 2)
graph.replay()
assert doubled.float().mean().item() == 4
