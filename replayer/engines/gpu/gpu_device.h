#pragma once

#include "driver/driver.h"
#include "replayer/engines/gpu/needs.h"

namespace rewarp {

// The GPU that replays, with the trace's addresses reserved. It lasts as long as the process, and stands in for every
// device and context of the recording.
class GpuDevice {
 public:
  // Throws Status::CannotRun, with the reason, if the GPU cannot run the program; AddressClash if this process cannot.
  GpuDevice(const Program& program, int ordinal);
  // Only asks whether the GPU can, and takes no addresses.
  static void requireFit(const Program& program, int ordinal);
  static Driver startCuda();

  const Driver& driver() const { return *driver_; }
  CUdevice device() const { return device_; }
  schema::Device::Reader description() const { return description_.get(); }
  std::uint32_t architecture() const { return description().getMajor() * 10 + description().getMinor(); }
  const Needs& needs() const { return needs_; }

  std::uint64_t freeBytes() const;
  CUstream createStream() const;
  void* allocatePinned(std::uint64_t size) const;
  // From a file of rewarp's installation. It waits for the kernels that are running.
  CUfunction loadOwnKernel(const char* file, const char* name) const;
  // Throws DeviceFault if a kernel went wrong, and Status::CannotRun for other errors.
  void check(CUresult result, const char* doing) const;

 private:
  GpuDevice(Needs needs, int ordinal) : needs_(std::move(needs)), device_(ordinal) {}
  void open();
  void requireFit(const Program& program) const;
  void reserve() const;
  void applyLimits() const;

  Needs needs_;
  std::optional<Driver> driver_;
  CUdevice device_;
  Owned<schema::Device> description_;
};

}  // namespace rewarp
