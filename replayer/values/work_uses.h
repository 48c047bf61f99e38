// What each piece of work did to memory in the watched run, and further runs that look at some of it more closely.
#pragma once

#include "replayer/values/check.h"

namespace rewarp {

// The grain of a coarse footprint.
constexpr std::uint64_t kBytesOfLine = 128;

struct WorkUse {
  VertexId work = 0;
  RangeSet read{};     // by atomics too
  RangeSet written{};  // likewise
  RangeSet guessed{};  // all that its tensor maps span, which it may have read or written
  RangeSet updated{};  // by atomics
  bool isCoarse = false;
  bool waited = false;

  const RangeSet& touched(bool writes) const { return writes ? written : read; }
  // An exact footprint is slow to take, and only these are worth one on suspicion.
  bool isSmall() const { return read.size() + written.size() + guessed.size() <= 64 * kMiB; }
};

// The launches, copies and the like that ended, in the order in which they began.
std::vector<VertexId> workInOrder(const CheckContext& context);

// A launch's footprint is taken from `exact` if that has it.
WorkUse useBy(const CheckContext& context, VertexId work, const Footprints& exact = {});

// Of those launches, with one more run. It lacks those that touch too much, and is empty if none was coarse.
Footprints exactFootprintsOf(const CheckContext& context, const std::vector<VertexId>& launches);

struct TouchedByte {
  VertexId work = 0;
  std::uint64_t address = 0;
  bool writes = false;
};

// The site of each, down to the first thread that touches it, with one more run.
std::vector<Site> sitesOf(const CheckContext& context, const std::vector<TouchedByte>& bytes);

// Where a finding's line in the kernel is known, it is one bug from whichever call it was launched.
std::string keyOfAccess(const Program& program, const Site& site);

}  // namespace rewarp
