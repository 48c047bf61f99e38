#pragma once

#include "recorder/capture/collectives/collective_queue.h"
#include "recorder/capture/graphs/graph_capture.h"
#include "recorder/capture/snapshots/watchdog.h"
#include "recorder/capture/work/sync_memops.h"
#include "recorder/capture/work/tensor_maps.h"

namespace rewarp {

// All that the library knows of the program, for handlers to work on. It only holds the parts and joins them: each is
// given those that it needs, which stand above it here. The recording's lock guards them all. It is never destroyed.
struct Process {
  Process(Connection connection, DeviceOrder& runs, DeviceAccess& access)
      : recording(std::move(connection)), deviceOrder(runs), device(access) {}

  Recording recording;
  DeviceOrder& deviceOrder;
  DeviceAccess& device;
  Chaos chaos;
  Handles handles;
  HostMemory hostMemory;
  MemoryMap memory{handles, hostMemory};
  PoolBlocks blocks{recording, handles, memory};
  Code code{handles, memory, hostMemory, device};
  Snapshots snapshots{recording.options(), handles, hostMemory, device, MemorySaver(memory, code, device)};
  ProgressMarks marks{handles, device};
  Watchdog watchdog{memory, hostMemory, code, device, marks};
  HostCallbacks callbacks{hostMemory};
  SyncMemops syncMemops;
  TensorMapNotes tensorMaps;
  WorkDescriber describer{handles, memory, code};
  WorkQueue work{handles, hostMemory, snapshots, marks, chaos, deviceOrder};
  NcclCommunicators communicators{handles};
  CapturedCollectives capturedCollectives{device};
  CollectiveQueue collectives{communicators, capturedCollectives, handles, memory, work, snapshots, marks, device};
  NodeOrigins nodeOrigins{blocks};
  Graphs graphs{work, describer, memory, hostMemory, deviceOrder, capturedCollectives, nodeOrigins};
};

}  // namespace rewarp
