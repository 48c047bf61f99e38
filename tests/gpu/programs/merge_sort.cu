// A short caller of CUB's DeviceMergeSort, whose kernels are dependent launches on sm_90.
#include <algorithm>
#include <cub/device/device_merge_sort.cuh>
#include <vector>

#include "kernels/support.cuh"

int main() {
  constexpr int kKeys = 40'000;
  std::vector<unsigned> keys(kKeys);
  for (unsigned i = 0; i < kKeys; ++i) keys[i] = i * 2654435761U;
  unsigned* onDevice = nullptr;
  check(cudaMalloc(&onDevice, kKeys * sizeof(unsigned)));
  check(cudaMemcpy(onDevice, keys.data(), kKeys * sizeof(unsigned), cudaMemcpyHostToDevice));

  void* scratch = nullptr;
  std::size_t bytes = 0;
  check(cub::DeviceMergeSort::SortKeys(scratch, bytes, onDevice, kKeys, cuda::std::less<>()));
  check(cudaMalloc(&scratch, bytes));
  check(cub::DeviceMergeSort::SortKeys(scratch, bytes, onDevice, kKeys, cuda::std::less<>()));

  std::vector<unsigned> sorted(kKeys);
  check(cudaMemcpy(sorted.data(), onDevice, kKeys * sizeof(unsigned), cudaMemcpyDeviceToHost));
  std::ranges::sort(keys);
  std::puts(sorted == keys ? "sorted" : "not sorted");
  return sorted == keys ? 0 : 1;
}
