#pragma once

#include <map>
#include <mutex>

#include "kernels/instrumentation/block_hash.h"
#include "recorder/capture/core/device_access.h"

namespace rewarp {

// Works on a stream of its own in each context, and takes no device memory but for its kernel.
class GpuAccess final : public DeviceAccess {
 public:
  bool awaitIdle(CUcontext context, std::chrono::nanoseconds limit) override;
  Range findVariable(CUcontext context, CodeHandle code, std::uint32_t module, const std::string& name) override;
  void hash(CUcontext context, std::span<Block> blocks) override;
  void download(CUcontext context, std::span<const Download> downloads) override;
  ArrayContents readArray(CUcontext context, CUarray array, std::uint32_t id) override;
  std::uint64_t pin(CUcontext context, Range host) override;
  void writeAfterWork(CUstream stream, std::uint64_t address, std::uint64_t value) override;
  void readAfterWork(CUcontext context, CUstream stream, std::span<const Range> ranges, const ByteSink& take) override;
  bool readAtEachLaunch(CUcontext context, CUstream stream, std::span<const Range> ranges,
                        const ByteSink& take) override;
  bool isIdle(CUcontext context, CUstream stream) override;
  void forget(CUcontext destroyed) override;

 private:
  struct Tools {
    CUstream stream = nullptr;
    CUevent event = nullptr;
    CUfunction kernel = nullptr;
    block_hash::Job* jobs = nullptr;
    std::map<std::uint64_t, std::uint64_t> pinned;            // the device's address, by the host's
    std::multimap<std::uint64_t, std::uint8_t*> idleBuffers;  // for `readAfterWork`, by size
  };
  class Inside;

  void check(CUresult result, const char* doing) const;
  std::uint8_t* takeBuffer(Tools& tools, std::uint64_t size);
  // Queues copies into a buffer, which it returns.
  ByteView queueCopies(Tools& tools, CUstream stream, std::span<const Range> ranges);
  void loadKernel(Tools& tools) const;

  Driver driver_;
  std::mutex mutex_;  // guards the map, and is not held across a driver call
  std::map<CUcontext, Tools> tools_;
};

}  // namespace rewarp
