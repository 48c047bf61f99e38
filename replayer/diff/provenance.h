// What the hashes of two replays say: which results differ, and who wrote the input that differs.
#pragma once

#include "replayer/diff/pieces.h"

namespace rewarp::diff {

constexpr std::size_t kNoPair = SIZE_MAX;

// What last wrote some bytes.
struct Writer {
  static constexpr std::size_t kLone = SIZE_MAX;

  std::optional<VertexId> vertex{};  // none for zeros, or a snapshot's bytes
  std::size_t pair = kNoPair;        // none for the host, and for work that has no partner
  std::size_t piece = kLone;
  std::uint64_t start = 0;  // of that piece
};

// A part of what a pair of steps reads, with one writer in each recording.
struct Input {
  Both<Range> bytes;  // the second is empty if only the first reads it
  Both<Writer> writers;
  bool isGuessed = false;
  bool isAtomic = false;

  // Whether it is the same part of one pair's result.
  bool hasOneSource() const {
    return writers[0].piece != Writer::kLone && writers[0].pair == writers[1].pair &&
           writers[0].piece == writers[1].piece &&
           bytes[0].begin - writers[0].start == bytes[1].begin - writers[1].start;
  }
};

// Runs each recording once, and fills in what the pieces say of hashes. Returns those of the `lone` steps that leave
// memory as it was.
Both<std::set<VertexId>> hashPieces(const Recordings& recordings, std::vector<StepPair>& pairs,
                                    const Both<std::vector<VertexId>>& lone);

// For each pair, the parts of its pieces that differ, and what only the first reads. `idle` steps count as no writers.
std::vector<std::vector<Input>> traceInputs(const Recordings& recordings, const std::vector<StepPair>& pairs,
                                            const Both<std::set<VertexId>>& idle);

}  // namespace rewarp::diff
