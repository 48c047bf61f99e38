#pragma once

#include <chrono>
#include <variant>

#include "driver/driver.h"
#include "format/base/hash.h"
#include "format/base/range_map.h"

namespace rewarp {

using CodeHandle = std::variant<CUmodule, CUlibrary>;

// What snapshots and the watchdog need of a GPU, real or emulated. None of it but `forget` runs under the process lock.
class DeviceAccess {
 public:
  struct Failure : std::runtime_error {
    Failure(CUresult code, const std::string& message) : std::runtime_error(message), result(code) {}
    CUresult result;
  };
  struct Block {
    Range range;
    Key digest{};
    bool isZero = false;
  };
  struct Download {
    Range from;
    std::uint8_t* to = nullptr;
  };
  struct ArrayContents {
    Owned<schema::Extent> extent;
    Bytes bytes;
  };

  struct Capabilities {
    bool reportsProgress = false;      // its streams tell the watchdog by themselves how far they are
    bool usableDuringCapture = false;  // rewarp's own work cannot spoil a stream capture
  };

  virtual ~DeviceAccess() = default;
  virtual Capabilities capabilities() const { return {}; }

  // False if the context's work outlasts the limit.
  virtual bool awaitIdle(CUcontext context, std::chrono::nanoseconds limit) = 0;
  // Empty if there is none.
  virtual Range findVariable(CUcontext context, CodeHandle code, std::uint32_t module, const std::string& name) = 0;
  virtual void hash(CUcontext context, std::span<Block> blocks) = 0;
  // It does not wait for kernels.
  virtual void download(CUcontext context, std::span<const Download> downloads) = 0;
  virtual ArrayContents readArray(CUcontext /*context*/, CUarray /*array*/, std::uint32_t /*id*/) { return {}; }

  // The rest is for a real GPU. The first answers with the address that the device sees.
  virtual std::uint64_t pin(CUcontext /*context*/, Range host) { return host.begin; }
  virtual void writeAfterWork(CUstream /*stream*/, std::uint64_t /*address*/, std::uint64_t /*value*/) {}
  // `take` gets the bytes of all ranges in turn, on a thread of the driver's.
  virtual void readAfterWork(CUcontext /*context*/, CUstream /*stream*/, std::span<const Range> /*ranges*/,
                             const ByteSink& /*take*/) {}
  // The same for a stream that is being captured. False if no nodes were added.
  virtual bool readAtEachLaunch(CUcontext /*context*/, CUstream /*stream*/, std::span<const Range> /*ranges*/,
                                const ByteSink& /*take*/) {
    return false;
  }
  virtual bool isIdle(CUcontext /*context*/, CUstream /*stream*/) { return false; }
  virtual void forget(CUcontext /*destroyed*/) {}
};

}  // namespace rewarp
