#pragma once

#include "format/model/footprint.h"
#include "kernels/instrumentation/harvest.h"
#include "kernels/instrumentation/locator.h"
#include "replayer/engines/gpu/gpu_device.h"
#include "replayer/engines/gpu/sanitizer.h"

namespace rewarp {

// Device memory for the probes of running launches. It outlasts runs.
class ProbePool {
 public:
  struct Slot {
    CUdeviceptr probe = 0;
    CUdeviceptr table = 0;  // once a footprint was wanted; all zero while the slot is idle
    bool hasFootprint = false;
    bool onlyLines = false;  // its last probe asked only for cache lines, and can serve again as it is
  };

  struct Tracker {
    CUdeviceptr locator = 0;
    probe::BadAccess* bad = nullptr;
  };

  ProbePool(const GpuDevice& gpu, const Sanitizer& api);

  const Sanitizer& sanitizer;

  Slot open(probe::Probe& probe, bool withFootprint);
  // Once the launch has ended. Adds what it touched, at the device's addresses. The answer lasts until the next.
  const probe::Probe& close(Slot slot, Footprint& footprint);
  // The same for the same index, so a run takes as many as it needs at its start.
  Tracker tracker(std::size_t index);
  void copy(CUdeviceptr to, CUdeviceptr from, std::uint64_t size) const;

 private:
  CUdeviceptr allocateZeros(std::uint64_t size) const;
  void harvest(CUdeviceptr probe, std::uint32_t first) const;

  const GpuDevice& gpu_;
  CUstream stream_ = nullptr;
  CUfunction harvester_ = nullptr;
  probe::Harvest* harvest_;
  std::vector<Slot> idle_;
  std::vector<Tracker> trackers_;
};

}  // namespace rewarp
