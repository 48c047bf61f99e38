#pragma once

#include <unistd.h>

#include <chrono>

#include "recorder/capture/core/thread_pool.h"
#include "recorder/transport/lifeline.h"
#include "recorder/transport/packed_launch.h"
#include "recorder/transport/protocol.h"
#include "recorder/transport/ring.h"

namespace rewarp {

// What the supervisor gives a process.
struct Connection {
  // Throws if it cannot be reached, or does not take the process on.
  static Connection to(const std::string& socketName);
  // As if the supervisor had gone at once.
  static Connection none();

  Ring ring;
  Lifeline lifeline;
};

// The library's end of the ring. Sending needs the process lock. Once the supervisor is gone, it does nothing.
class Journal {
 public:
  Journal(Connection connection, ThreadPool& pool);

  RingControl& control() const { return ring_.control(); }
  bool stopped() const { return control().stopped.load(std::memory_order_relaxed); }
  std::uint64_t now() const { return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count(); }
  pid_t process() const { return process_; }
  std::uint64_t startedUnixNs() const { return startedUnixNs_; }
  std::uint64_t startedMonotonicNs() const { return std::chrono::nanoseconds(start_.time_since_epoch()).count(); }
  OpId lastOperation() const { return lastOperation_; }

  void send(RecordKind kind, ByteView bytes, Stamp stamp = {});
  void sendParts(RecordKind kind, Stamp stamp, ByteView first, ByteView second = {}, ByteView third = {});
  OpId commit(Draft<Operation>& op, Stamp stamp);
  // Not where `onCommit` is set.
  OpId commit(const PackedLaunch& launch, ByteView parameters, std::span<const OpId> after, Stamp stamp);
  void giveUp(const std::string& reason);
  // For something that the supervisor does. False if it is gone.
  bool await(const std::function<bool()>& done);
  // Has the stacks of all threads taken, for the trace's ending. It needs no lock, and is safe in a signal handler.
  void awaitStacks();
  // Takes the ring's page faults now.
  void populate() { ring_.populate(); }

  // Sees each operation, also once the supervisor is gone.
  std::function<void(OpId, Stamp, Operation::Reader)> onCommit;

 private:
  // A short pause. False if the supervisor is gone.
  bool pause();

  ThreadPool& pool_;
  pid_t process_ = getpid();
  Lifeline lifeline_;
  Ring ring_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::uint64_t startedUnixNs_;
  alignas(64) OpId lastOperation_ = 0;  // apart from what is read without the lock
  Bytes encoded_;
};

}  // namespace rewarp
