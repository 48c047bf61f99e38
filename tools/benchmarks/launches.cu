// usage: launches THREADS COUNT. For each line of input it makes so many empty launches, each thread on a stream of its
// own, and prints the seconds that they took.
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "kernels/support.cuh"

__global__ void empty() {}

int main(int count, char** words) {
  if (count != 3) return 2;
  const int threads = std::stoi(words[1]);
  const int each = std::stoi(words[2]) / threads;
  std::vector<cudaStream_t> streams(threads);
  for (cudaStream_t& stream : streams) stream = newStream();
  for (int letter = 0; (letter = std::getchar()) != EOF;) {
    if (letter != '\n') continue;
    const auto began = std::chrono::steady_clock::now();
    std::vector<std::jthread> launchers;
    launchers.reserve(threads);
    for (cudaStream_t stream : streams) {
      launchers.emplace_back([=] {
        for (int i = 0; i < each; ++i) empty<<<1, 1, 0, stream>>>();
        check(cudaStreamSynchronize(stream));
      });
    }
    launchers.clear();
    std::printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
    std::fflush(stdout);
  }
}
