#include "replayer/analysis/barrier_plan.h"

#include <algorithm>
#include <tuple>

namespace rewarp {

void BarrierPlan::require(std::size_t race, Level level, std::vector<KernelSource::Place> places, bool insists) {
  needs_.push_back({race, level, std::move(places), insists});
}

KernelSource::Place BarrierPlan::bestPlaceFor(const Need& need) const {
  return *std::ranges::max_element(need.places, {}, [&](const KernelSource::Place& place) {
    return std::ranges::count_if(
        needs_, [&](const Need& other) { return !other.barrier && std::ranges::count(other.places, place) > 0; });
  });
}

// A block's barrier also does for lanes, so those go first. Then the needs that insist, and those that have the least
// choice.
void BarrierPlan::choose() {
  std::ranges::stable_sort(needs_, {},
                           [](const Need& need) { return std::tuple(need.level, !need.insists, need.places.size()); });
  for (const Need& need : needs_) {
    if (need.barrier) continue;
    barriers_.push_back({bestPlaceFor(need), need.level});
    for (Need& other : needs_) {
      if (!other.barrier && std::ranges::count(other.places, barriers_.back().place) > 0)
        other.barrier = barriers_.size() - 1;
    }
  }
}

std::vector<BarrierPlan::Barrier> BarrierPlan::barriersOf(std::size_t race) const {
  std::set<std::size_t> races = {race};
  std::set<std::size_t> taken;
  for (std::size_t known = 0; known != races.size() + taken.size();) {
    known = races.size() + taken.size();
    for (const Need& need : needs_) {
      if (races.contains(need.race)) taken.insert(*need.barrier);
      if (taken.contains(*need.barrier)) races.insert(need.race);
    }
  }
  std::vector<Barrier> all(taken.size());
  std::ranges::transform(taken, all.begin(), [&](std::size_t index) { return barriers_[index]; });
  std::ranges::stable_sort(all, {}, [](const Barrier& barrier) { return barrier.place.line().line; });
  return all;
}

}  // namespace rewarp
