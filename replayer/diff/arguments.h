// Where the arguments of two launches differ, but for their addresses.
#pragma once

#include "replayer/diff/pieces.h"

namespace rewarp::diff {

// One number or pointer. Only a run can tell whether it is more than padding.
struct ArgumentChange {
  Range place;              // among the packed arguments
  std::uint64_t value = 0;  // that the first launch would have in place of its own
  bool isRewiring = false;
};

std::vector<ArgumentChange> changedArguments(const Recordings& recordings, const StepPair& pair);

// The first launch's arguments with those changes. Empty if there are none.
Bytes withChanges(const Recordings& recordings, const StepPair& pair, std::span<const ArgumentChange> changes);

// See `relativeDistance`.
double distanceOf(const Recordings& recordings, const StepPair& pair, const ArgumentChange& change);

// Such as "parameter 2 (float) is 0.5 in A and 0.25 in B".
std::string describeChange(const Recordings& recordings, const StepPair& pair, const ArgumentChange& change);

}  // namespace rewarp::diff
