#pragma once

#include "replayer/engines/gpu/gpu_device.h"

namespace rewarp {

// One of rewarp's own kernels, which does a job in each block and leaves the result in that job. It outlasts runs.
template <class Job>
class JobKernel {
 public:
  // No kernel may be running, since loading waits for them.
  JobKernel(const GpuDevice& gpu, const char* file, const char* name, unsigned threads)
      : gpu_(gpu),
        kernel_(gpu.loadOwnKernel(file, name)),
        threads_(threads),
        pinned_(static_cast<Job*>(gpu.allocatePinned(kJobsOfLaunch * sizeof(Job)))) {}

  // The jobs have the device's addresses. It returns when they have their results.
  void run(std::span<Job> jobs, CUstream stream) const {
    while (!jobs.empty()) {
      const auto count = static_cast<unsigned>(std::min(jobs.size(), kJobsOfLaunch));
      std::ranges::copy(jobs.first(count), pinned_);
      const CUlaunchConfig config{count, 1, 1, threads_, 1, 1, 0, stream, nullptr, 0};
      Job* first = pinned_;
      std::array<void*, 1> parameters = {static_cast<void*>(&first)};
      gpu_.check(gpu_.driver().cuLaunchKernelEx(&config, kernel_, parameters.data(), nullptr), "inspect memory");
      gpu_.check(gpu_.driver().cuStreamSynchronize(stream), "inspect memory");
      std::copy_n(pinned_, count, jobs.begin());
      jobs = jobs.subspan(count);
    }
  }

 private:
  static constexpr std::size_t kJobsOfLaunch = 16384;

  const GpuDevice& gpu_;
  CUfunction kernel_;
  unsigned threads_;
  Job* pinned_;
};

}  // namespace rewarp
