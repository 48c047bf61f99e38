"""Trains with over 8 GB on the device for so many seconds, and then ends by "hang", by "fault" or "well"."""

import sys
import time

import cupy
import numpy
import torch
from torch import nn

SOURCE = r"""
__device__ unsigned long long now() {
  unsigned long long nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

extern "C" __global__ void await_peers(const volatile int* arrived, long long peers) {
  const unsigned long long end = now() + 12000000000ull;
  while (arrived[0] < peers && now() < end) {  // hang
  }
}

extern "C" __global__ void route(const float* weights, const long long* experts, float* routed) {
  routed[threadIdx.x] = weights[experts[threadIdx.x] * 4096];  // fault
}
"""
WIDTH = 4096

seconds, ending = float(sys.argv[1]), sys.argv[2]
planted = cupy.RawModule(code=SOURCE, options=("-lineinfo",))
await_peers, route = planted.get_function("await_peers"), planted.get_function("route")
torch.manual_seed(0)
with torch.device("cuda"):
    blocks = [nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(32)]
    model = nn.Sequential(*blocks, nn.Linear(WIDTH, 10))
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

began = time.monotonic()
while time.monotonic() - began < seconds:
    batch = torch.randn(16, WIDTH).pin_memory().cuda(non_blocking=True)
    with torch.autocast("cuda", torch.bfloat16):
        loss = nn.functional.mse_loss(model(batch), batch[:, :10])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    loss.item()
    time.sleep(0.2)  # as for a loader; it also keeps the replay short
print(torch.cuda.memory_allocated(), flush=True)

if ending == "hang":
    arrived = torch.full((1,), 3, dtype=torch.int32, device="cuda")
    await_peers((4,), (64,), (numpy.uint64(arrived.data_ptr()), numpy.int64(4)))
elif ending == "fault":
    experts = torch.arange(32, device="cuda")
    experts[17] = 1 << 26
    routed = torch.empty(32, device="cuda")
    route((1,), (32,), tuple(numpy.uint64(t.data_ptr()) for t in (blocks[0][1].weight, experts, routed)))
print(loss.item())
