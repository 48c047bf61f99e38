#pragma once

#include <set>

#include "replayer/analysis/kernel_source.h"

namespace rewarp {

// Chooses few barriers that do for many races. Each race needs one among some places, or two if it happens both within
// a turn of a loop and from one turn to the next. The place that meets the most needs is taken first.
class BarrierPlan {
 public:
  struct Barrier {
    KernelSource::Place place;
    Level level{};  // of the threads that it orders

    std::string code() const { return level == Level::Lanes ? "__syncwarp()" : "__syncthreads()"; }
  };

  // The places are in the order of preference, and there is at least one. A race `insists` on that order if only the
  // first are sure to help.
  void require(std::size_t race, Level level, std::vector<KernelSource::Place> places, bool insists);
  void choose();
  // Those that it needs, and those that other races need which share one with it. None if it required none.
  std::vector<Barrier> barriersOf(std::size_t race) const;

 private:
  struct Need {
    std::size_t race = 0;
    Level level{};
    std::vector<KernelSource::Place> places;
    bool insists = false;
    std::optional<std::size_t> barrier{};
  };

  KernelSource::Place bestPlaceFor(const Need& need) const;

  std::vector<Need> needs_;
  std::vector<Barrier> barriers_;
};

}  // namespace rewarp
