"""Trains for a while, with some steps under torch.profiler, and prints the kernels that it saw. With `streams`, a side
stream has had work before the profiler starts."""

import sys
from collections import Counter

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 8)).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.01)
side = torch.cuda.Stream() if "streams" in sys.argv else torch.cuda.current_stream()


def step():
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        batch = torch.randn(32, 64, device="cuda")
    torch.cuda.current_stream().wait_stream(side)
    loss = model(batch).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


for _ in range(2):
    for _ in range(3):
        step()
    with torch.profiler.profile(activities=list(torch.profiler.supported_activities())) as profile:
        for _ in range(3):
            step()
    on_device = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    assert on_device and all(0 <= event.time_range.start < 1e7 for event in on_device)
    print(sorted(Counter(event.name for event in on_device).items()))
print(step())
