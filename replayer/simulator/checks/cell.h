// What is remembered of one word.
#pragma once

#include "replayer/simulator/machine/instruction.h"

namespace rewarp::cpu {

constexpr std::uint64_t kWordBytes = 4;

// One access to one word, as far as a later one needs it.
struct PastAccess {
  static constexpr unsigned kBlockBits = 28;
  static constexpr unsigned kThreadBits = 10;

  std::uint64_t time : 35;
  std::uint64_t instruction : 22;
  bool writes : 1;
  bool strong : 1;
  Scope scope : 2;
  Agent agent : 3;
  std::uint64_t block : kBlockBits;
  std::uint64_t thread : kThreadBits;
  std::uint64_t bytes : 4;  // of the word; none in an empty place
  std::uint64_t site : 22;  // see CallSites
};

using Cell = std::array<PastAccess, 4>;

// The one that makes room for `now`. Writes and the reads of distant threads say most; then the newer.
[[gnu::always_inline]] inline std::size_t leastUseful(const Cell& cell, const PastAccess& now, std::uint64_t settled) {
  std::size_t chosen = 0;
  std::uint64_t least = UINT64_MAX;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const PastAccess& past = cell[i];
    const bool sameBlock = past.block == now.block;
    // The warps of a warpgroup make one product.
    const unsigned together = now.agent == Agent::Product ? 4 * kLanes : 1;
    const bool repeated = sameBlock && (past.thread ^ now.thread) < together && past.agent == now.agent &&
                          !past.writes && past.strong == now.strong && (past.bytes & ~now.bytes) == 0;
    if (past.bytes == 0 || repeated) return i;
    const bool sameWarp = sameBlock && past.thread / kLanes == now.thread / kLanes;
    const bool stale = !past.writes && sameBlock && past.agent == Agent::Thread && past.time < settled;
    const std::uint64_t rank = stale ? 0 : 1 + 3 * past.writes + !sameBlock + !sameWarp;
    if (const std::uint64_t worth = rank << 40 | past.time; worth < least) {
      least = worth;
      chosen = i;
    }
  }
  return chosen;
}

}  // namespace rewarp::cpu
