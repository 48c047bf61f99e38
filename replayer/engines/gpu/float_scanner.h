#pragma once

#include "kernels/instrumentation/float_scan.h"
#include "replayer/engines/gpu/gpu_device.h"

namespace rewarp {

// Runs the kernel that counts and replaces NaNs. It outlasts runs.
class FloatScanner {
 public:
  // No kernel may be running, since loading waits for them.
  explicit FloatScanner(const GpuDevice& gpu);

  // The jobs have the device's addresses. It returns when they have their tallies.
  void run(std::span<float_scan::Job> jobs, CUstream stream) const;

 private:
  const GpuDevice& gpu_;
  CUfunction kernel_ = nullptr;
  float_scan::Job* pinned_ = nullptr;
};

}  // namespace rewarp
