// Replay runs in a copy of the command, which can be killed whatever the driver is doing, and started again when its
// address space does not suit the trace.
#pragma once

#include <atomic>
#include <stdexcept>

#include "replayer/program.h"

namespace rewarp {

// Addresses that the trace needs are taken in this process. Another process has another layout.
class AddressClash : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A worker's side of the watchdog. In a process that is no worker it does nothing.
class Heartbeat {
 public:
  Heartbeat();
  bool inWorker() const { return shared_ != nullptr; }
  // Operation 0 stands for work that may take any time.
  void beat(OpId operation);
  [[noreturn]] void askForAnotherWorker(const AddressClash& clash);

  struct Shared {
    std::atomic<std::uint64_t> beats;
    std::atomic<OpId> operation;
    char clash[256];
  };

 private:
  Shared* shared_ = nullptr;
};

// Runs this program again with the same arguments, as a worker, and returns its status. Throws Status::CannotRun if the
// worker crashes, or is silent for `silence` in the middle of an operation.
int runWorker(char** arguments, Duration silence);

}  // namespace rewarp
