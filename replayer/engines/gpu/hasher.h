#pragma once

#include "kernels/instrumentation/block_hash.h"
#include "replayer/engines/gpu/gpu_device.h"

namespace rewarp {

// Runs the kernel that hashes memory. It outlasts runs.
class GpuHasher {
 public:
  // No kernel may be running, since loading waits for them.
  explicit GpuHasher(const GpuDevice& gpu);

  // The jobs have the device's addresses. It returns when they have their digests.
  void run(std::span<block_hash::Job> jobs, CUstream stream) const;

 private:
  const GpuDevice& gpu_;
  CUfunction kernel_ = nullptr;
  block_hash::Job* pinned_ = nullptr;
};

}  // namespace rewarp
