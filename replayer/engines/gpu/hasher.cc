#include "replayer/engines/gpu/hasher.h"

#include "format/base/installation.h"

namespace rewarp {
namespace {

constexpr std::size_t kHashJobsOfLaunch = 16384;

}  // namespace

GpuHasher::GpuHasher(const GpuDevice& gpu) : gpu_(gpu) {
  const Driver& driver = gpu.driver();
  const InputFile image(libraryFolder() / "block_hash.fatbin");
  const char* doing = "load the kernel that hashes";
  CUmodule module = nullptr;
  gpu.check(driver.cuModuleLoadData(&module, image.read(0, image.size()).data()), doing);
  gpu.check(driver.cuModuleGetFunction(&kernel_, module, block_hash::kKernel), doing);
  gpu.check(driver.cuFuncLoad(kernel_), doing);
  void* memory = nullptr;
  gpu.check(driver.cuMemHostAlloc(&memory, kHashJobsOfLaunch * sizeof *pinned_, CU_MEMHOSTALLOC_DEVICEMAP), doing);
  pinned_ = static_cast<block_hash::Job*>(memory);
}

void GpuHasher::run(std::span<block_hash::Job> jobs, CUstream stream) const {
  while (!jobs.empty()) {
    const auto count = static_cast<unsigned>(std::min(jobs.size(), kHashJobsOfLaunch));
    std::ranges::copy(jobs.first(count), pinned_);
    const CUlaunchConfig config{count, 1, 1, block_hash::kThreads, 1, 1, 0, stream, nullptr, 0};
    block_hash::Job* first = pinned_;
    std::array<void*, 1> parameters = {static_cast<void*>(&first)};
    gpu_.check(gpu_.driver().cuLaunchKernelEx(&config, kernel_, parameters.data(), nullptr), "hash memory");
    gpu_.check(gpu_.driver().cuStreamSynchronize(stream), "hash memory");
    std::copy_n(pinned_, count, jobs.begin());
    jobs = jobs.subspan(count);
  }
}

}  // namespace rewarp
