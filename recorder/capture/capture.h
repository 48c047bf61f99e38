#pragma once

#include "recorder/capture/calls/call_table.h"

namespace rewarp {

// What a frontend talks to. A frontend sees the program's driver calls, by whatever means, and reports each one twice:
// before the driver has it, and after. Capture runs the handlers of its row, which turn it into operations.
//
// Between the two reports the thread holds no lock of ours. A frontend sets `context` and `correlation` in the Call,
// and keeps its `depth`, so that the calls which the driver or rewarp make inside are not reported.
class Capture {
 public:
  Capture(Connection connection, DeviceOrder& deviceOrder, DeviceAccess& device)
      : process(std::move(connection), deviceOrder, device) {}

  // Null before CUDA starts, in a forked child, and once the recording has ended.
  static Capture* active();
  // Starts the trace. `engine` is what runs the program, and `frontend` what sees its calls.
  void activate(const char* engine, const char* frontend);

  Call& callOfThisThread() { return Call::ofThisThread(process.recording); }

  // The trace will name the call as `row` does. With `arguments`, it also runs the entry handler.
  void enter(Call& call, const CallTable::Row& row, void* arguments = nullptr);
  void runEntryHandler(Call& call, const CallTable::Row& row, void* arguments);
  // Runs the row's handler if the call succeeded, and else records the failure. Then leaves.
  void finish(Call& call, const CallTable::Row& row, void* arguments, CUresult result);
  void leave(Call& call);

  Process process;
  CallTable table;
};

}  // namespace rewarp
