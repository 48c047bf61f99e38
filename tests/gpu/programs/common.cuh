#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include "kernels/support.cuh"

// So that a program's output depends on every byte that it downloaded.
inline void show(const char* name, const void* data, std::size_t size) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < size; ++i) sum = sum * 31 + static_cast<const std::uint8_t*>(data)[i];
  std::printf("%s %016llx\n", name, static_cast<unsigned long long>(sum));
}

template <class T>
void showDevice(const char* name, const T* device, std::size_t count) {
  std::vector<T> host(count);
  check(cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  show(name, host.data(), count * sizeof(T));
}

template <class T>
std::vector<T> ramp(std::size_t count, T first = 1) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

template <class T>
T* deviceRamp(std::size_t count) {
  T* device = nullptr;
  check(cudaMalloc(&device, count * sizeof(T)));
  check(cudaMemcpy(device, ramp<T>(count).data(), count * sizeof(T), cudaMemcpyHostToDevice));
  check(cudaDeviceSynchronize());
  return device;
}

// Two of these give another result in the other order.
[[maybe_unused]] static __global__ void mix(unsigned* values, unsigned salt) {
  unsigned& value = values[blockIdx.x * blockDim.x + threadIdx.x];
  value = value * 2654435761U + salt;
}
