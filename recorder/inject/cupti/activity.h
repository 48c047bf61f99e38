#pragma once

#include "recorder/inject/device_order.h"

namespace rewarp {

// When the device really ran each piece of work, from CUPTI's activity records. They cost about as much again as the
// callbacks, and one stream has only one order, so they start when a second stream, or a forked graph, carries work.
class ActivityOrder final : public DeviceOrder {
 public:
  void noteWork(Call& call, std::uint32_t stream, bool forks) override;
  void expect(std::uint32_t correlation, OpId op) override;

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
