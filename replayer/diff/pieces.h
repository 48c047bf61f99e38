// Which bytes of one recording stand for which of the other.
#pragma once

#include "replayer/diff/recording.h"

namespace rewarp::diff {

// Bytes that a pair of steps reads or writes, where each recording has them.
struct Piece {
  Both<Range> bytes;
  bool isGuessed = false;  // only a tensor map spans it
  bool isAtomic = false;
  // The rest is known once memory has been hashed.
  bool differs = false;          // before the step if it is read, and after it if it is written
  bool changes = false;          // in either recording
  Both<std::uint64_t> hashes{};  // of a piece that is written
};

// A pointer among the second launch's arguments that stands for another place than the first's does.
struct Rewiring {
  std::uint32_t offset = 0;   // in the parameters
  std::uint64_t address = 0;  // of that place, in the first recording
  bool isToInput = false;     // it points to other data, and not to another part of the same tensor
};

struct StepPair {
  Both<VertexId> steps{};
  std::vector<Piece> reads{};
  std::vector<Piece> writes{};
  RangeSet loneReads{};  // of the first
  Both<RangeSet> loneWrites{};
  std::vector<Rewiring> rewirings{};
};

// In the order in which the first recording runs them.
//
// Bytes that are written go together by the pointers in the same place of the two launches' arguments. Bytes that are
// read go together if one pair of steps has written them, and else by those pointers too. Where pointers come from
// memory, allocations of one size go together in the order in which they were made.
std::vector<StepPair> matchPieces(const Recordings& recordings, std::vector<Both<VertexId>> pairs);

}  // namespace rewarp::diff
