// Replay runs in a copy of the command, which can be killed whatever the driver is doing, and started again when its
// address space does not suit the trace.
#pragma once

#include <atomic>
#include <stdexcept>

#include "replayer/core/program.h"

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
  // To the process that started this one.
  int channel() const { return shared_->channel; }
  // Operation 0 stands for work that may take any time.
  void beat(OpId operation);
  [[noreturn]] void askForAnotherWorker(const AddressClash& clash);

  struct Shared {
    std::atomic<std::uint64_t> beats;
    std::atomic<OpId> operation;
    int channel;
    char clash[256];
  };

 private:
  Shared* shared_ = nullptr;
};

// This program again, with these arguments. It is killed when this object, or this process, ends.
class Worker {
 public:
  explicit Worker(char** arguments);
  Worker(const Worker&) = delete;
  ~Worker();

  pid_t pid() const { return pid_; }
  int channel() const { return channel_.get(); }
  // Throws Status::CannotRun once it has been silent, in the middle of an operation, for well over the hang timeout.
  void requireBeats(Duration hangTimeout);
  // Returns its status. Also throws if it crashes.
  int wait(Duration hangTimeout);
  // Whether it ended for a clash of addresses. Throws if that was the last of the attempts.
  bool wantsAnother(int attempts) const;

 private:
  Heartbeat::Shared* shared_ = nullptr;
  Descriptor channel_;
  pid_t pid_ = 0;
  std::uint64_t beats_ = 0;
  std::chrono::steady_clock::time_point lastBeat_ = std::chrono::steady_clock::now();
};

// Runs workers until one finds its addresses free, and returns that one's status.
int runWorker(char** arguments, Duration hangTimeout);

}  // namespace rewarp
