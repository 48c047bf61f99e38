// Uploads fresh bytes, mixes and downloads them, for as many rounds as asked. Prints each round once it is done.
#include <algorithm>
#include <chrono>
#include <random>
#include <string>
#include <thread>

#include "tests/gpu/programs/common.cuh"

int main(int /*count*/, char** arguments) {
  constexpr std::size_t kCount = 4096;
  unsigned* device = deviceRamp<unsigned>(kCount);
  std::vector<unsigned> host(kCount);
  std::random_device random;
  for (int round = 1; round <= std::stoi(arguments[1]); ++round) {
    std::generate(host.begin(), host.end(), std::minstd_rand(random()));
    check(cudaMemcpy(device, host.data(), kCount * sizeof(unsigned), cudaMemcpyHostToDevice));
    mix<<<kCount / 256, 256>>>(device, round);
    check(cudaMemcpy(host.data(), device, kCount * sizeof(unsigned), cudaMemcpyDeviceToHost));
    std::printf("%d\n", round);
    std::fflush(stdout);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}
