"""Runs a raw kernel that NVRTC compiles. Arguments are options for NVRTC."""

import sys

import cupy
import numpy

SOURCE = r"""
extern "C" __global__ void escape(const double2* points, int* steps, float* shades, int count) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= count) return;
  double x = 0, y = 0;
  int step = 0;
  for (; step < 100 && fma(x, x, y * y) < 4; ++step) {
    const double next = fma(x, x, fma(-y, y, points[at].x));
    y = fma(2 * x, y, points[at].y);
    x = next;
  }
  steps[at] = step;
  shades[at] = powf(step, 0.7f) + sinf(x) + expf(y / 8);
}
"""

COUNT = 1000
points = cupy.asarray(numpy.random.default_rng(0).uniform(-1.5, 1, (COUNT, 2)))
steps, shades = cupy.empty(COUNT, numpy.int32), cupy.empty(COUNT, numpy.float32)
cupy.RawKernel(SOURCE, "escape", options=tuple(sys.argv[1:]))((8,), (128,), (points, steps, shades, numpy.int32(COUNT)))
print(steps.get().sum(), shades.get().sum())
