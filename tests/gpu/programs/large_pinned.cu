// Small launches on a large pinned buffer, between which the host writes both near the kernel's words and far away. It
// also puts back a word that a kernel has changed where the recorder may not have looked.
#include <cstring>

#include "tests/gpu/programs/common.cuh"

__global__ void gather(unsigned* values, std::size_t from, std::size_t to) {
  values[0] = values[0] * 31 + values[from] + values[to];
  values[to] += 5;
}

int main() {
  constexpr std::size_t kWords = 16 << 20;
  unsigned* values = nullptr;
  check(cudaMallocHost(&values, kWords * sizeof *values));
  std::memset(values, 0, kWords * sizeof *values);
  for (unsigned round = 0; round < 300; ++round) {
    const std::size_t from = 1 + round * std::size_t{50'021} % (kWords - 1);
    const std::size_t to = kWords - 1 - round % 3 * std::size_t{100'000};
    values[from] = round;
    if (round % 7 == 0) values[to] = 0;
    gather<<<1, 1>>>(values, from, to);
    check(cudaDeviceSynchronize());
  }
  std::printf("%u\n", values[0]);
}
