"""Transforms and sorts with CuPy."""

import cupy
import numpy

signal = cupy.asarray(numpy.random.default_rng(0).standard_normal((512, 1000), dtype=numpy.float32))
spectrum = cupy.abs(cupy.fft.fft2(signal))
print(cupy.sort(spectrum.ravel()).get()[-5:], cupy.argsort(spectrum[0]).get()[:5])
