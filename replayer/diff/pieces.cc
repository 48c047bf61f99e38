#include "replayer/diff/pieces.h"

#include "format/model/blocks.h"

namespace rewarp::diff {
namespace {

// What is added to an address of the first recording to get that of the second.
using Shifts = RangeMap<std::uint64_t>;

// A GPU's footprint may begin so far before a pointer.
constexpr std::uint64_t kFootprintLine = 128;

Range shifted(Range range, std::uint64_t shift) { return Range::sized(range.begin + shift, range.size()); }

// Pairs off two sets of bytes, bit by bit.
class PieceMatcher {
 public:
  explicit PieceMatcher(const Both<RangeSet>& bytes) {
    for (const int side : {0, 1}) {
      for (const Range range : bytes[side].ranges()) open_[side].assign(range, true);
    }
  }

  // All that is still open on both sides of the shift.
  void take(Range bounds, std::uint64_t shift) {
    for (const auto& first : open_[0].overlapping(bounds)) {
      const Range wanted = shifted(first.range.clippedTo(bounds), shift);
      for (const auto& second : open_[1].overlapping(wanted)) {
        const Range there = second.range.clippedTo(wanted);
        const Piece& piece = pieces.emplace_back(Piece{{shifted(there, -shift), there}});
        for (const int side : {0, 1}) open_[side].erase(piece.bytes[side]);
      }
    }
  }

  void take(const Shifts& shifts) {
    for (const auto& open : open_[0].all()) {
      for (const auto& [range, shift] : shifts.overlapping(open.range)) take(range.clippedTo(open.range), shift);
    }
  }

  // A pointer speaks for the bytes up to the next. It may be a leftover in padding, so what that leaves goes to the
  // pointers before it.
  void take(const std::map<std::uint64_t, std::uint64_t>& pointers, bool isCoarse) {
    constexpr int kPointersBack = 4;
    const auto startOf = [&](auto pointer) {
      return pointer->first - (isCoarse ? pointer->first % kFootprintLine : 0);
    };
    for (int reach = 1; reach <= kPointersBack && !open_[0].empty(); ++reach) {
      for (auto pointer = pointers.begin(); pointer != pointers.end(); ++pointer) {
        const auto next = std::ranges::next(pointer, reach, pointers.end());
        take({startOf(pointer), next == pointers.end() ? UINT64_MAX / 2 : startOf(next)}, pointer->second);
      }
    }
  }

  // What is left, by address, if it has the same sizes.
  void takeInOrder() {
    const auto first = open_[0].all();
    const auto second = open_[1].all();
    const auto sizeOfEntry = [](const auto& entry) { return entry.range.size(); };
    if (!std::ranges::equal(first, second, {}, sizeOfEntry, sizeOfEntry)) return;
    for (std::size_t i = 0; i < first.size(); ++i) take(first[i].range, second[i].range.begin - first[i].range.begin);
  }

  RangeSet left(int side) const {
    RangeSet bytes;
    for (const auto& open : open_[side].all()) bytes.add(open.range);
    return bytes;
  }

  std::vector<Piece> pieces;

 private:
  Both<RangeMap<bool>> open_;
};

class Correspondence {
 public:
  explicit Correspondence(const Recordings& recordings) : recordings_(recordings) {
    std::map<std::uint64_t, Both<std::vector<Range>>> bySize;
    for (const int side : {0, 1}) {
      for (const Range range : recordings[side]->allocations()) bySize[range.size()][side].push_back(range);
    }
    for (const auto& [size, both] : bySize) {
      for (std::size_t i = 0; i < std::min(both[0].size(), both[1].size()); ++i)
        ofAllocations_.assign(both[0][i], both[1][i].begin - both[0][i].begin);
    }
  }

  StepPair match(Both<VertexId> steps) {
    StepPair pair{steps};
    const Both<Work::Reader> works = {recordings_[0]->program().vertex(steps[0]).work,
                                      recordings_[1]->program().vertex(steps[1]).work};
    Both<RangeSet> read;
    Both<RangeSet> written;
    for (const int side : {0, 1}) {
      read[side] = recordings_[side]->named(recordings_[side]->readBy(steps[side]));
      written[side] = recordings_[side]->named(recordings_[side]->writtenBy(steps[side]));
    }
    // Nothing is known of a launch that fails, so it is taken to read what its partner does.
    if (works[1].isLaunch() && !recordings_[1]->finishes(steps[1]))
      read[1] = recordings_[1]->named(RangeSet::of({0, UINT64_MAX}));
    PieceMatcher reads(read);
    PieceMatcher writes(written);
    if (works[0].isLaunch()) {
      matchLaunches(pair, works, reads, writes);
      findRewirings(pair, works, read[1]);
    } else {
      for (PieceMatcher* matcher : {&reads, &writes}) {
        matcher->takeInOrder();
        matcher->take(ofData_);
      }
    }
    pair.reads = std::move(reads.pieces);
    pair.writes = std::move(writes.pieces);
    noteRest(pair);
    return pair;
  }

 private:
  // Calls `visit` with the offset and the two values of each word that points into memory in both.
  void forEachPointer(const Both<Work::Reader>& works,
                      const std::function<void(std::uint32_t, Both<std::uint64_t>)>& visit) const {
    const Both<ByteView> arguments = {view(works[0].getLaunch().getParameters()),
                                      view(works[1].getLaunch().getParameters())};
    for (std::uint32_t at = 0; at + 8 <= arguments[0].size(); at += 8) {
      const Both<std::uint64_t> words = {loadUnaligned<std::uint64_t>(&arguments[0][at]),
                                         loadUnaligned<std::uint64_t>(&arguments[1][at])};
      if (words[0] != 0 && recordings_[0]->isNamed(words[0]) && recordings_[1]->isNamed(words[1])) visit(at, words);
    }
  }

  void matchLaunches(const StepPair& pair, const Both<Work::Reader>& works, PieceMatcher& reads,
                     PieceMatcher& writes) const {
    std::map<std::uint64_t, std::uint64_t> pointers;
    forEachPointer(
        works, [&](std::uint32_t, Both<std::uint64_t> words) { pointers.try_emplace(words[0], words[1] - words[0]); });
    const bool isCoarse = recordings_[0]->options().capabilities().roundsFootprints;
    reads.take(ofData_);
    if (recordings_[1]->finishes(pair.steps[1])) reads.take(pointers, isCoarse);
    reads.take(ofAllocations_);
    writes.take(pointers, isCoarse);
    writes.take(ofData_);
    writes.take(ofAllocations_);
    writes.takeInOrder();
  }

  void findRewirings(StepPair& pair, const Both<Work::Reader>& works, const RangeSet& readBySecond) const {
    forEachPointer(works, [&](std::uint32_t offset, Both<std::uint64_t> words) {
      Both<const Block*> blocks{};
      for (const int side : {0, 1}) {
        const Program& program = recordings_[side]->program();
        blocks[side] = program.blocks().meantBy(program.vertex(pair.steps[side]), words[side]);
      }
      if (blocks[0] != nullptr && blocks[1] != nullptr && blocks[0]->bytes.size() == blocks[1]->bytes.size()) {
        const std::uint64_t place = blocks[0]->bytes.begin + (words[1] - blocks[1]->bytes.begin);
        if (place != words[0]) return pair.rewirings.push_back({offset, place, false});
      }
      const auto* back = ofSecondData_.find(words[1]);
      if (back == nullptr || !readBySecond.meets(Range::sized(words[1], 1))) return;
      const std::uint64_t place = words[1] - back->value;
      const auto* forth = ofData_.find(place);
      if (place != words[0] && forth != nullptr && forth->value == back->value)
        pair.rewirings.push_back({offset, place, true});
    });
  }

  // What is left has no partner, or lies where the trace names no memory.
  void noteRest(StepPair& pair) {
    const auto bytesOfPieces = [](const std::vector<Piece>& pieces, int side) {
      RangeSet bytes;
      for (const Piece& piece : pieces) bytes.add(piece.bytes[side]);
      return bytes;
    };
    const Footprint footprint = recordings_[0]->footprintOf(pair.steps[0]);
    for (std::vector<Piece>* pieces : {&pair.reads, &pair.writes}) {
      for (Piece& piece : *pieces) {
        piece.isGuessed = footprint[Touch::GUESSED_READ].meets(piece.bytes[0]);
        piece.isAtomic = footprint[Touch::ATOMIC_WRITE].meets(piece.bytes[0]);
      }
    }
    pair.loneReads = recordings_[0]->readBy(pair.steps[0]).without(bytesOfPieces(pair.reads, 0));
    for (const int side : {0, 1}) {
      const RangeSet lone = recordings_[side]->writtenBy(pair.steps[side]).without(bytesOfPieces(pair.writes, side));
      // Padding may hold what is left of an earlier tensor map.
      pair.loneWrites[side] = lone.without(recordings_[side]->footprintOf(pair.steps[side])[Touch::GUESSED_READ]);
    }
    for (const Piece& piece : pair.writes) {
      ofData_.assign(piece.bytes[0], piece.bytes[1].begin - piece.bytes[0].begin);
      ofSecondData_.assign(piece.bytes[1], piece.bytes[1].begin - piece.bytes[0].begin);
    }
  }

  const Recordings& recordings_;
  Shifts ofAllocations_;
  Shifts ofData_;        // as the last pair of steps that wrote it had it
  Shifts ofSecondData_;  // the same, by the second recording's addresses
};

}  // namespace

std::vector<StepPair> matchPieces(const Recordings& recordings, std::vector<Both<VertexId>> pairs) {
  std::ranges::sort(pairs, {}, [&](Both<VertexId> steps) { return recordings[0]->positionOf(steps[0]); });
  Correspondence correspondence(recordings);
  std::vector<StepPair> matched;
  matched.reserve(pairs.size());
  for (const Both<VertexId> steps : pairs) matched.push_back(correspondence.match(steps));
  return matched;
}

}  // namespace rewarp::diff
