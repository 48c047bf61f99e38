#include "replayer/engines/gpu/float_scanner.h"

#include "format/base/installation.h"

namespace rewarp {
namespace {

constexpr std::size_t kFloatJobsOfLaunch = 8192;

}  // namespace

FloatScanner::FloatScanner(const GpuDevice& gpu) : gpu_(gpu) {
  const Driver& driver = gpu.driver();
  const InputFile image(libraryFolder() / "float_scan.fatbin");
  const char* doing = "load the kernel that looks for NaNs";
  CUmodule module = nullptr;
  gpu.check(driver.cuModuleLoadData(&module, image.read(0, image.size()).data()), doing);
  gpu.check(driver.cuModuleGetFunction(&kernel_, module, float_scan::kKernel), doing);
  gpu.check(driver.cuFuncLoad(kernel_), doing);
  void* memory = nullptr;
  gpu.check(driver.cuMemHostAlloc(&memory, kFloatJobsOfLaunch * sizeof *pinned_, CU_MEMHOSTALLOC_DEVICEMAP), doing);
  pinned_ = static_cast<float_scan::Job*>(memory);
}

void FloatScanner::run(std::span<float_scan::Job> jobs, CUstream stream) const {
  while (!jobs.empty()) {
    const auto count = static_cast<unsigned>(std::min(jobs.size(), kFloatJobsOfLaunch));
    std::ranges::copy(jobs.first(count), pinned_);
    const CUlaunchConfig config{count, 1, 1, float_scan::kThreads, 1, 1, 0, stream, nullptr, 0};
    float_scan::Job* first = pinned_;
    std::array<void*, 1> parameters = {static_cast<void*>(&first)};
    gpu_.check(gpu_.driver().cuLaunchKernelEx(&config, kernel_, parameters.data(), nullptr), "look for NaNs");
    gpu_.check(gpu_.driver().cuStreamSynchronize(stream), "look for NaNs");
    std::copy_n(pinned_, count, jobs.begin());
    jobs = jobs.subspan(count);
  }
}

}  // namespace rewarp
