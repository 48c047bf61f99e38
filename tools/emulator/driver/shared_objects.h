// What emulated processes share, by CUDA IPC or exported handles.
#pragma once

#include <cuda.h>

#include <map>
#include <mutex>
#include <unordered_map>

#include "format/base/message.h"
#include "recorder/transport/shared_memory.h"

namespace rewarp::emulator {

// The bytes of an allocation, or the state of an event, in memory that other processes can attach.
class SharedObject {
 public:
  using Handle = std::array<char, CU_IPC_HANDLE_SIZE>;

  // An event has no bytes. Both fail as the driver would.
  static std::shared_ptr<SharedObject> create(std::uint64_t size);
  static std::shared_ptr<SharedObject> open(const Handle& handle);
  // As `open`, but also in the process that made it.
  static std::shared_ptr<SharedObject> attach(const Handle& handle);
  explicit SharedObject(SharedMemory memory) : memory_(std::move(memory)) {}

  Handle handle() const;
  int id() const { return memory_.id(); }
  std::uint64_t size() const;
  std::uint8_t* bytes() const;

  void lock();
  void unlock();

  // An event's records are numbered from 1, as they are queued.
  std::uint64_t queueRecord();
  std::uint64_t lastRecord() const;
  void reach(std::uint64_t record);
  bool hasReached(std::uint64_t record) const;

 private:
  struct Head;
  Head& head() const;

  SharedMemory memory_;
};

// Those of this process, as its executor needs them. Any thread may call it.
class SharedObjects {
 public:
  // It counts for as long as it lives.
  void addMemory(const std::shared_ptr<SharedObject>& memory);
  void addEvent(std::uint32_t event, const std::shared_ptr<SharedObject>& object);
  bool hasMemory() { return !liveMemory().empty(); }
  // The engine's atomics are plain loads and stores, so only one process at a time runs a round on shared memory.
  void whileLocked(const std::function<void()>& round);

  void noteQueued(OpId id, Work::Reader work);
  // False for a wait whose record, in another process, has not happened yet.
  bool mayStart(OpId id);
  void noteStarted(OpId id);

 private:
  struct EventUse {
    std::shared_ptr<SharedObject> event;
    std::uint64_t record = 0;
    bool waits = false;
  };

  std::vector<std::shared_ptr<SharedObject>> liveMemory();

  std::mutex mutex_;
  std::map<int, std::weak_ptr<SharedObject>> memory_;  // by id, the order in which all processes lock them
  std::unordered_map<std::uint32_t, std::weak_ptr<SharedObject>> events_;
  std::unordered_map<OpId, EventUse> uses_;
};

}  // namespace rewarp::emulator
