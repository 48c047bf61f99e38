#pragma once

#include <deque>
#include <map>
#include <set>
#include <utility>

#include "driver/driver.h"
#include "format/model/operation_order.h"
#include "recorder/capture/core/host_sync.h"
#include "recorder/capture/core/interpreter_stack.h"
#include "recorder/capture/core/journal.h"
#include "recorder/capture/core/process_lock.h"

namespace rewarp {

class Call;

// The trace that this process is writing: its way out, the lock that orders its operations, and the order of work that
// those operations imply. It is never destroyed, since calls come in until the very end.
struct Recording {
  explicit Recording(Connection connection);

  // Null before CUDA starts, in a forked child, and once the recording has ended.
  static Recording* active();
  // Starts the trace. `engine` is what runs the program, and `capture` what sees its calls.
  void activate(const char* engine, const char* capture);
  // Tells the trace what it lacks, once for each text. It needs the lock.
  [[gnu::cold, gnu::noinline]] void remark(const std::string& text);
  // The program is about to hear of a fault on the device, and will soon have left the place.
  void beforeFault();

  const RecordingOptions& options() const { return journal.control().options; }

  ThreadPool pool;  // under the lock
  Journal journal;
  const Driver driver;
  Draft<schema::Header> header;
  const bool launchesBlock;  // CUDA_LAUNCH_BLOCKING
  // Both are set before `activate`.
  std::function<std::unique_ptr<InterpreterStack>()> makeInterpreterStack;
  std::function<void(Call&)> onThreadEnd;

  ProcessLock mutex;  // guards all below, the rest of the Process, and sending to the journal
  Changes changed;
  bool hasStarted;  // false until a recording that starts late has its first snapshot
  std::uint32_t threadCount = 0;
  std::deque<std::uint32_t> endedThreads;  // oldest first
  std::size_t pythonSiteCount = 0;
  std::size_t pythonSitesOfBlocks = 0;  // counted apart, so that they take no call's line
  std::set<std::string> remarks;
  int releasesInFlight = 0;
  std::map<std::vector<std::uint64_t>, std::uint32_t> sites;
  HostSync hostSync;

  // Its positions are operations.
  OperationOrder& order() {
    if (newestLaunch_.position != 0) order_.applyLaunch(std::exchange(newestLaunch_, {}));
    return order_;
  }
  // Of launches in a row on one stream, only the last changes the order. So this waits until somebody asks.
  void applyLaunch(Mark launch) {
    if (newestLaunch_.stream != launch.stream) order();
    newestLaunch_ = launch;
  }

 private:
  Mark newestLaunch_;
  OperationOrder order_;
};

}  // namespace rewarp
