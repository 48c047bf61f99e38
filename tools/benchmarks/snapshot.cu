// Prints the milliseconds of the pauses that `rewarp record --window` puts into syncs of an idle device: first while
// all of the memory changes between snapshots, then while none does.
#include <chrono>
#include <thread>

#include "kernels/support.cuh"

constexpr std::size_t kBytes = std::size_t{8} << 30;
constexpr int kThreads = 256;
constexpr int kPauses = 5;
// Far above a sync of an idle device, and below any pass over the memory.
constexpr double kShortestPause = 0.002;

// No two blocks are alike, but each compresses well: storing is no part of the pause, and would only take long.
__global__ void scramble(unsigned long long* words, unsigned long long salt) {
  const std::size_t at = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  words[at] = salt << 32 | at >> 10;
}

double awaitPause(unsigned long long* words, bool changes) {
  static unsigned long long salt = 0;
  for (;;) {
    if (changes) scramble<<<kBytes / sizeof *words / kThreads, kThreads>>>(words, ++salt);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const auto began = std::chrono::steady_clock::now();
    check(cudaDeviceSynchronize());
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    if (seconds > kShortestPause) return seconds;
  }
}

void measure(const char* name, unsigned long long* words, bool changes) {
  std::printf("%s", name);
  for (int i = 0; i < kPauses; ++i) std::printf(" %.1f", 1e3 * awaitPause(words, changes));
  std::printf("\n");
}

int main() {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  unsigned long long* words = nullptr;
  check(cudaMalloc(&words, kBytes));
  // The first only finds out how much staging memory is needed, and the second pins that.
  double longest = 0;
  while (longest < kBytes / 200e9) longest = awaitPause(words, true);
  std::printf("first %.1f\n", 1e3 * longest);
  measure("changed", words, true);
  measure("unchanged", words, false);
}
