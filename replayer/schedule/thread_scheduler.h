#pragma once

#include <cstdint>
#include <memory>

namespace rewarp {

// Orders the threads of one launch on the CPU engine. They run in rounds, in which each warp is offered one turn.
// This one is fair: warps go in order, each as far as it can, and more blocks start only when the others wait.
class ThreadScheduler {
 public:
  static constexpr std::uint32_t kLongestTurn = 4096;

  struct Round {
    std::uint64_t blocks = 1;  // to have started and not ended, if that many may be resident
    std::uint64_t first = 0;   // the warp that begins, modulo their number
    bool backwards = false;
  };
  struct Turn {
    std::uint32_t instructions = kLongestTurn;  // 0 holds the warp back
    std::uint32_t lanes = UINT32_MAX;           // the others stay behind
  };

  virtual ~ThreadScheduler() = default;
  // `waited`: in the last round, all that ran did nothing but wait.
  virtual Round round(bool /*waited*/) { return {}; }
  virtual Turn turn(std::uint64_t /*block*/, std::uint32_t /*warp*/) { return {}; }
};

std::unique_ptr<ThreadScheduler> shuffledThreads(std::uint64_t seed);

}  // namespace rewarp
