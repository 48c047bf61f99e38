#pragma once

#include "replayer/simulator/device.h"
#include "tools/emulator/driver/endpoint.h"

namespace rewarp::emulator {

// The executor's collectives: it reads what one sends when it starts, and writes what it receives once all ranks have
// come. All but `add` and `remove` is for the device's thread.
class RunningCollectives {
 public:
  struct Ended {
    WorkId work = 0;
    std::optional<Bytes> received;  // nothing if its communicator was aborted
  };

  void add(std::shared_ptr<Endpoint> endpoint);
  void remove(const Endpoint& endpoint);

  void apply(Operation::Reader op) { communicators_.apply(op); }
  void start(cpu::Device& device, WorkId id, Collectives::Reader work);
  std::vector<Ended> collect(cpu::Device& device);

  bool isEmpty() const { return running_.empty(); }
  // Why each can never end; empty if one may.
  std::map<WorkId, std::string> whyNoneEnds() const;

 private:
  struct Running {
    Collectives::Reader work;
    std::shared_ptr<Endpoint> endpoint;  // null if it has gone
  };

  std::mutex mutex_;  // guards the next
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::shared_ptr<Endpoint>> endpoints_;
  Communicators communicators_;
  std::map<WorkId, Running> running_;
};

}  // namespace rewarp::emulator
