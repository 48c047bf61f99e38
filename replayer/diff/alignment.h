// Lines up the work of two recordings, with no replay.
//
// Only work counts: launches, copies, fills and the like, be they calls or a graph's nodes. Syncs, polls, allocations
// and loads come as timing has it. So does the order of host threads, which is why work is sorted into lanes, by thread
// or by stream, and lanes are lined up pair by pair.
#pragma once

#include <array>

#include "replayer/diff/steps.h"

namespace rewarp::diff {

// One thing of each recording.
template <class T>
using Both = std::array<T, 2>;

// Work between two pairs of a lane that has no partner. It holds no downloads.
struct Gap {
  Both<std::vector<VertexId>> steps;
  bool isHead = false;  // of its lane
  bool isTail = false;
  bool precedesDownload = false;  // of a tail: the lane that has ended has a download that the other does not make yet
};

struct Alignment {
  std::vector<Both<VertexId>> pairs;
  std::vector<Gap> gaps;
  Both<std::uint64_t> loneDownloads{};
};

// `steps` are those of each that count, by rising vertex.
Alignment align(const Both<const Program*>& programs, const Both<std::vector<VertexId>>& steps);

}  // namespace rewarp::diff
