#include "replayer/diff/provenance.h"

#include "format/model/work_traits.h"

namespace rewarp::diff {
namespace {

// Bytes with one writer, counted from the start of their piece.
struct Stretch {
  std::uint64_t end = 0;
  Writer writer;
};
using Stretches = std::vector<Stretch>;

void addHashing(std::vector<Inspection>& inspections, WorkKey work, std::vector<Range> before,
                std::vector<Range> after) {
  inspections.push_back({.kind = Inspection::Kind::HashEach, .work = work, .bytes = {}, .ranges = std::move(before)});
  inspections.push_back(
      {.kind = Inspection::Kind::HashEach, .work = work, .isAfter = true, .bytes = {}, .ranges = std::move(after)});
}

// Two for each pair, and then two for each lone step. Before a step, what it writes comes first.
std::vector<std::vector<std::uint64_t>> hashSide(Recording& recording, int side, const std::vector<StepPair>& pairs,
                                                 const std::vector<VertexId>& lone) {
  std::vector<Inspection> inspections;
  for (const StepPair& pair : pairs) {
    std::vector<Range> written;
    written.reserve(pair.writes.size());
    for (const Piece& piece : pair.writes) written.push_back(piece.bytes[side]);
    std::vector<Range> all = written;
    for (const Piece& piece : pair.reads) all.push_back(piece.bytes[side]);
    addHashing(inspections, recording.program().keyOf(pair.steps[side]), std::move(all), std::move(written));
  }
  for (const VertexId id : lone) {
    const RangeSet written = recording.named(recording.writtenBy(id));
    addHashing(inspections, recording.program().keyOf(id), written.ranges(), written.ranges());
  }
  std::vector<std::vector<std::uint64_t>> hashes;
  hashes.reserve(inspections.size());
  for (const Inspection& inspection : inspections) hashes.emplace_back(inspection.ranges.size());
  for (auto& result : recording.inspect(std::move(inspections))) {
    if (result) hashes[result->inspection] = std::move(result->hashes);
  }
  return hashes;
}

Stretches writersOf(const RangeMap<Writer>& writers, Range bytes) {
  Stretches stretches;
  std::uint64_t at = bytes.begin;
  for (const auto& [range, writer] : writers.overlapping(bytes)) {
    if (range.begin > at) stretches.push_back({range.begin - bytes.begin, {}});
    at = std::min(range.end, bytes.end);
    stretches.push_back({at - bytes.begin, writer});
  }
  if (at < bytes.end) stretches.push_back({bytes.size(), {}});
  return stretches;
}

void noteWrites(const StepPair& pair, std::size_t index, int side, RangeMap<Writer>& writers) {
  for (const Range range : pair.loneWrites[side].ranges()) writers.assign(range, {pair.steps[side], index});
  for (std::size_t i = 0; i < pair.writes.size(); ++i) {
    const Piece& piece = pair.writes[i];
    if (piece.changes || !piece.isGuessed)
      writers.assign(piece.bytes[side], {pair.steps[side], index, i, piece.bytes[side].begin});
  }
}

// For each pair: the writers of each piece that differs, and then on the first side those of each lone range.
std::vector<std::vector<Stretches>> traceSide(const Recording& recording, int side, const std::vector<StepPair>& pairs,
                                              const std::set<VertexId>& idle) {
  std::unordered_map<VertexId, std::size_t> pairOf;
  for (std::size_t i = 0; i < pairs.size(); ++i) pairOf[pairs[i].steps[side]] = i;
  std::vector<std::vector<Stretches>> found(pairs.size());
  RangeMap<Writer> writers;
  for (const VertexId id : recording.order()) {
    const Vertex& vertex = recording.program().vertex(id);
    if (const auto paired = pairOf.find(id); paired != pairOf.end()) {
      const StepPair& pair = pairs[paired->second];
      for (const Piece& piece : pair.reads) {
        if (piece.differs) found[paired->second].push_back(writersOf(writers, piece.bytes[side]));
      }
      for (const Range range : pair.loneReads.ranges()) {
        if (side == 0) found[paired->second].push_back(writersOf(writers, range));
      }
      noteWrites(pair, paired->second, side, writers);
    } else if (vertex.work.isAllocate()) {
      writers.erase(rangeOfBlock(vertex.work.getAllocate()));
    } else if (const Operation::Reader op = vertex.op->get(); op.isHostWrite()) {
      writers.assign(Range::sized(op.getHostWrite().getAddress(), op.getPayload().getSize()), {id});
    } else if (traitsOf(vertex.work).executes() && !idle.contains(id)) {
      const RangeSet written = recording.writtenBy(id);
      for (const Range range : written.ranges()) writers.assign(range, {id});
    }
  }
  return found;
}

void addInputs(const Piece& piece, const Stretches& first, const Stretches& second, std::vector<Input>& inputs) {
  auto one = first.begin();
  auto other = second.begin();
  for (std::uint64_t at = 0; one != first.end() && other != second.end();) {
    const std::uint64_t end = std::min(one->end, other->end);
    inputs.push_back(
        {{Range::sized(piece.bytes[0].begin + at, end - at), Range::sized(piece.bytes[1].begin + at, end - at)},
         {one->writer, other->writer},
         piece.isGuessed,
         piece.isAtomic});
    at = end;
    if (one->end == end) ++one;
    if (other->end == end) ++other;
  }
}

}  // namespace

Both<std::set<VertexId>> hashPieces(const Recordings& recordings, std::vector<StepPair>& pairs,
                                    const Both<std::vector<VertexId>>& lone) {
  const std::array hashes = {hashSide(*recordings[0], 0, pairs, lone[0]), hashSide(*recordings[1], 1, pairs, lone[1])};
  // Bytes that a run did not get to, or that were not allocated then, have no hash.
  const auto hashesAt = [&](std::size_t inspection, std::size_t place) {
    return Both<std::uint64_t>{hashes[0][inspection].at(place), hashes[1][inspection].at(place)};
  };
  const auto differ = [](Both<std::uint64_t> both) { return both[0] != both[1] && both[0] != 0 && both[1] != 0; };
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    std::size_t place = 0;
    for (Piece& piece : pairs[i].writes) {
      piece.hashes = hashesAt(2 * i + 1, place);
      piece.differs = differ(piece.hashes);
      piece.changes = piece.hashes != hashesAt(2 * i, place++);
    }
    for (Piece& piece : pairs[i].reads) piece.differs = differ(hashesAt(2 * i, place++));
  }
  Both<std::set<VertexId>> idle;
  for (const int side : {0, 1}) {
    for (std::size_t i = 0; i < lone[side].size(); ++i) {
      const std::size_t before = 2 * (pairs.size() + i);
      if (hashes[side][before] == hashes[side][before + 1] && recordings[side]->finishes(lone[side][i]))
        idle[side].insert(lone[side][i]);
    }
  }
  return idle;
}

std::vector<std::vector<Input>> traceInputs(const Recordings& recordings, const std::vector<StepPair>& pairs,
                                            const Both<std::set<VertexId>>& idle) {
  const std::array writers = {traceSide(*recordings[0], 0, pairs, idle[0]),
                              traceSide(*recordings[1], 1, pairs, idle[1])};
  std::vector<std::vector<Input>> inputs(pairs.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    std::size_t place = 0;
    for (const Piece& piece : pairs[i].reads) {
      if (!piece.differs) continue;
      addInputs(piece, writers[0][i].at(place), writers[1][i].at(place), inputs[i]);
      ++place;
    }
    for (const Range range : pairs[i].loneReads.ranges()) {
      std::uint64_t at = 0;
      for (const auto& [end, writer] : writers[0][i].at(place++))
        inputs[i].push_back({{Range{range.begin + std::exchange(at, end), range.begin + end}, {}}, {writer, {}}});
    }
  }
  return inputs;
}

}  // namespace rewarp::diff
