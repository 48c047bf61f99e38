// The subjects of a launch's vector clocks: its threads, the agents beside each, and a few that are neither.
#pragma once

#include "replayer/simulator/checks/cell.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {

constexpr unsigned kLaneBits = 5;
constexpr unsigned kAgentShift = PastAccess::kBlockBits + PastAccess::kThreadBits;
// The whole launch before a dependent one.
constexpr std::uint64_t kPrimarySubject = std::uint64_t{5} << kAgentShift;
// Plus a number for each mbarrier: the copies that end on it.
constexpr std::uint64_t kBarrierSubjects = std::uint64_t{6} << kAgentShift;
// Plus a block's number: its start.
constexpr std::uint64_t kStartSubjects = std::uint64_t{7} << kAgentShift;
// Added to a subject: only its reads.
constexpr std::uint64_t kReadsOnly = std::uint64_t{8} << kAgentShift;

inline std::uint64_t subjectOf(Agent agent, std::uint64_t block, std::uint64_t thread) {
  return std::uint64_t{static_cast<std::uint8_t>(agent)} << kAgentShift |
         block % (1U << PastAccess::kBlockBits) << PastAccess::kThreadBits | thread;
}

inline std::uint64_t subjectOf(Agent agent, const Warp& warp, unsigned lane) {
  return subjectOf(agent, warp.block.number, warp.index * kLanes + lane);
}

}  // namespace rewarp::cpu
