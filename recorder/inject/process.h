#pragma once

#include "recorder/inject/call_table.h"
#include "recorder/inject/chaos.h"
#include "recorder/inject/code.h"
#include "recorder/inject/device_order.h"
#include "recorder/inject/graph_capture.h"
#include "recorder/inject/handles.h"
#include "recorder/inject/host_memory.h"
#include "recorder/inject/journal.h"
#include "recorder/inject/memory_map.h"
#include "recorder/inject/snapshots.h"
#include "recorder/inject/turns.h"
#include "recorder/inject/watchdog.h"

namespace rewarp {

bool isLaunchBlockingSet();

// All that the library knows of the program. It is never destroyed, since calls come in until the very end.
struct Process {
  Process(const std::string& socketName, const Driver& toAsk, CallTable calls, DeviceOrder& runs, DeviceAccess& reach)
      : journal(socketName, crew), driver(toAsk), table(std::move(calls)), deviceOrder(runs), device(reach) {}

  // Null before CUDA starts, in a forked child, and once the recording has ended.
  static Process* active();
  // Starts the trace. `engine` is what runs the program.
  void activate(const char* engine);

  Crew crew;  // under the lock
  Journal journal;
  Driver driver;
  CallTable table;
  Draft<schema::Header> header;
  std::vector<std::atomic<bool>> namedCalls = std::vector<std::atomic<bool>>(table.size());

  const bool launchesBlock = isLaunchBlockingSet();

  ProcessLock mutex;  // guards all below, and sending to the journal
  Changes changed;
  std::uint32_t threadCount = 0;
  int releasesInFlight = 0;
  std::map<std::vector<std::uint64_t>, std::uint32_t> sites;
  StreamOrder order;
  Handles handles;
  Turns turns;
  MemoryMap memory;
  HostMemory hostMemory;
  Code code;
  Graphs graphs;
  HostSync hostSync;
  Chaos chaos;
  Snapshots snapshots{journal.control().options};
  Watchdog watchdog;
  DeviceOrder& deviceOrder;
  DeviceAccess& device;
  // For an emulated device, which must call each when its turn comes.
  std::function<void(OpId, std::int32_t node, HostFunction&)> onCallbackQueued;
};

// What follows every call, whoever made it: the row's handler if it succeeded, or else a record of the failure.
void finishCall(Call& call, const CallTable::Row& row, const void* parameters, CUresult result);

}  // namespace rewarp
