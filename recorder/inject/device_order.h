#pragma once

#include "recorder/inject/call.h"

namespace rewarp {

// When the device really ran each piece of work, from CUPTI's activity records. They cost about as much again as the
// callbacks, and one stream has only one order, so they start when a second stream, or a forked graph, carries work.
class DeviceOrder {
 public:
  struct Node {
    std::int32_t index = kNoNode;
    bool kernel = false;
  };

  void noteWork(Call& call, std::uint32_t stream, bool forks = false);
  void expect(std::uint32_t correlation, OpId op);

  std::unordered_map<std::uint64_t, Node> nodes;  // by CUPTI's id of a node in an executable graph

 private:
  struct Expected {
    std::uint32_t correlation = 0;
    OpId op = 0;
  };

  void start(Call& call);
  void deliver(std::uint8_t* records, std::size_t size);

  std::uint32_t onlyStream_ = 0;
  std::vector<Expected> expected_;  // by correlation id, modulo the size; empty until started
  std::uint64_t clockOffset_ = 0;
};

}  // namespace rewarp
