// usage: pinned MIB MODE. For each line of input it makes 200 small launches on a pinned buffer of that size, and
// prints the seconds of one. In mode `sync` the host waits for each, and in `write` it also stores to a new page before
// each. In `slices` each launch has a word of its own, and the host waits only for the last.
#include <chrono>
#include <cstring>
#include <string>

#include "kernels/support.cuh"

__global__ void increment(int* value) { ++*value; }

int main(int count, char** words) {
  if (count != 3) return 2;
  constexpr int kLaunches = 200;
  constexpr std::size_t kWordsOfPage = 1024;
  const std::size_t bytes = std::stoul(words[1]) << 20;
  const std::string mode = words[2];
  int* values = nullptr;
  check(cudaMallocHost(&values, bytes));
  std::memset(values, 1, bytes);
  std::size_t launches = 0;
  for (int letter = 0; (letter = std::getchar()) != EOF;) {
    if (letter != '\n') continue;
    const auto began = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunches; ++i, ++launches) {
      if (mode == "write") values[launches * kWordsOfPage % (bytes / sizeof(int))] = i;
      increment<<<1, 1>>>(mode == "slices" ? values + launches : values);
      if (mode != "slices" || i + 1 == kLaunches) check(cudaDeviceSynchronize());
    }
    std::printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() / kLaunches);
    std::fflush(stdout);
  }
}
