#pragma once

#include "recorder/capture/core/device_access.h"

namespace rewarp::emulator {

// Lets snapshots and the watchdog reach the memory of the executor's device.
class EmulatedAccess final : public DeviceAccess {
 public:
  Capabilities capabilities() const override { return {.reportsProgress = true, .usableDuringCapture = true}; }
  bool awaitIdle(CUcontext context, std::chrono::nanoseconds limit) override;
  Range findVariable(CUcontext context, CodeHandle code, std::uint32_t module, const std::string& name) override;
  void hash(CUcontext context, std::span<Block> blocks) override;
  void download(CUcontext context, std::span<const Download> downloads) override;
  ArrayContents readArray(CUcontext context, CUarray array, std::uint32_t id) override;
};

}  // namespace rewarp::emulator
