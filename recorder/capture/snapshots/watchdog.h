#pragma once

#include "recorder/capture/code/code.h"
#include "recorder/capture/snapshots/progress_marks.h"

namespace rewarp {

// The library's thread for `--hang-timeout` and `--idle-timeout`. It asks after streams that have gone quiet, and saves
// device memory when the supervisor has found a hang.
class Watchdog {
 public:
  Watchdog(const MemoryMap& memory, const HostMemory& hostMemory, Code& code, DeviceAccess& device,
           ProgressMarks& marks)
      : memory_(memory), hostMemory_(hostMemory), code_(code), device_(device), marks_(marks) {}

  void start(Recording& recording);

 private:
  std::vector<MemoryMap::Readable> memoryByWorth(Call& call);
  void savePiece(Call& call, CUcontext context, Range range);
  void saveMemory(Call& call);

  const MemoryMap& memory_;
  const HostMemory& hostMemory_;
  Code& code_;
  DeviceAccess& device_;
  ProgressMarks& marks_;
};

}  // namespace rewarp
