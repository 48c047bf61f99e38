#include "replayer/analysis/reachability.h"

#include <algorithm>

namespace rewarp {
namespace {

constexpr std::size_t kMostChains = 256;

}  // namespace

Reachability::Reachability(const Program& program, const std::vector<VertexId>& chosen) {
  for (const VertexId id : chosen) places_.try_emplace(id);
  std::vector<ChainClock> clocks(program.size());
  ChainClock lengths;
  std::unordered_map<std::uint32_t, std::size_t> chainOfStream;
  for (const VertexId id : program.topologicalOrder()) {
    ChainClock clock = std::move(clocks[id]);
    if (const auto place = places_.find(id); place != places_.end()) {
      clock.resize(lengths.size());
      std::size_t& chain = chainOfStream[program.vertex(id).op->get().getStream()];
      if (chain >= lengths.size() || clock[chain] != lengths[chain])
        chain = std::ranges::mismatch(clock, lengths, std::not_equal_to()).in1 - clock.begin();
      if (chain == lengths.size() && chain < kMostChains) {
        lengths.push_back(0);
        clock.push_back(0);
      }
      if (chain < lengths.size()) clock[chain] = ++lengths[chain];
      place->second = {chain, clock};
    }
    for (const VertexId next : program.successors(id)) {
      clocks[next].resize(std::max(clocks[next].size(), clock.size()));
      for (std::size_t i = 0; i < clock.size(); ++i) clocks[next][i] = std::max(clocks[next][i], clock[i]);
    }
  }
}

bool Reachability::precedes(VertexId earlier, VertexId later) const {
  if (earlier == later) return true;
  const auto& [chain, own] = places_.at(earlier);
  const ChainClock& clock = places_.at(later).clock;
  return chain < own.size() && chain < clock.size() && clock[chain] >= own[chain];
}

}  // namespace rewarp
