#pragma once

#include "kernels/instrumentation/block_hash.h"
#include "kernels/instrumentation/float_scan.h"
#include "replayer/engines/gpu/code.h"
#include "replayer/engines/gpu/job_kernel.h"
#include "replayer/engines/gpu/memory.h"

namespace rewarp {

// What a run on a GPU leaves for the next, since making it anew takes longer than the work of most traces.
class GpuCache {
 public:
  GpuCache(const GpuDevice& gpu, const Program& program) : code(gpu, program), trace_(program.trace()) {}

  GpuCode code;
  GpuMemory::Spares memory;
  std::optional<JobKernel<float_scan::Job>> scanner;  // these two once a run has needed them
  std::optional<JobKernel<block_hash::Job>> hasher;

  // As `TraceReader::streamPayload`. From the second run on, it remembers what it has decompressed.
  void streamPayload(schema::Payload::Reader payload, const ByteSink& sink);

 private:
  const TraceReader& trace_;
  std::unordered_map<Key, Bytes, KeyHash> blobs_;
  std::uint64_t blobBytes_ = 0;
};

}  // namespace rewarp
