#pragma once

#include <cstdint>
#include <optional>

namespace rewarp {

// Who makes an access: a thread, or the unit behind one kind of its asynchronous work. Saved by number.
enum class Agent : std::uint8_t {
  Thread,
  SmallCopy,    // cp.async
  GroupCopy,    // a bulk or tensor copy that ends with its group
  BarrierCopy,  // one that ends on an mbarrier; also st.async and red.async
  Product,      // wgmma
};

// How far the memory of one launch departs from doing all at once and in order. Only the CPU engine can.
struct MemoryTiming {
  static constexpr std::uint8_t kAllAgents = UINT8_MAX;
  static constexpr std::uint8_t bitOf(Agent agent) { return 1U << static_cast<unsigned>(agent); }

  std::uint8_t lateAgents = 0;
  // With a seed of 0, work lands as late as it may, and a load gets the oldest value that it may.
  std::uint64_t lateSeed = 0;
  std::optional<std::uint64_t> staleSeed{};

  bool any() const { return lateAgents != 0 || staleSeed; }
};

}  // namespace rewarp
