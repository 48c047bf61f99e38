"""Leaves tensors of four types on the GPU for the debugger, and saves what they hold as want_TYPE.npy."""

import numpy
import torch

torch.manual_seed(0)
values = torch.randn(8, 512)
values[3, 17], values[5, 1] = float("nan"), float("inf")
on_host = {
    "bf16": values.bfloat16(),
    "e4m3": values.nan_to_num(0, 0).to(torch.float8_e4m3fn),
    "i64": torch.randint(0, 1 << 60, (8, 512)),
    "f16": values.half().t(),
}
on_device = [tensor.cuda() for tensor in on_host.values()]
print(torch.cummax(on_device[0], 1).values[0, -1].item())
for name, tensor in on_host.items():
    numpy.save(f"want_{name}.npy", (tensor.float() if name in ("bf16", "e4m3") else tensor).numpy())
