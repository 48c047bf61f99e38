#include "format/model/footprint.h"

#include "format/base/error.h"
#include "format/container/recovery.h"

namespace rewarp {
namespace {

constexpr std::size_t kRangesOfNote = 64 * kKiB;

void writeNotes(const WorkKey& work, const Footprint& footprint, std::uint32_t& lastId, const ByteSink& sink) {
  for (std::size_t touch = 0; touch < Footprint::kTouches; ++touch) {
    std::span<const Range> rest = footprint.touched[touch].ranges();
    // Even a launch that touched nothing has a note.
    for (bool first = touch == 0; std::exchange(first, false) || !rest.empty();) {
      const auto part = rest.first(std::min(rest.size(), kRangesOfNote));
      rest = rest.subspan(part.size());
      Draft<schema::Note> note;
      note.root().setId(++lastId);
      auto stored = note.root().initFootprint();
      stored.initWork().setOperation(work.operation);
      stored.getWork().setNode(work.node);
      stored.setTouch(static_cast<Touch>(touch));
      stored.setCoarse(footprint.coarse);
      stored.setWaited(footprint.waited);
      stored.setGridWait(footprint.gridWait);
      auto bounds = stored.initBounds(2 * part.size());
      for (unsigned i = 0; i < part.size(); ++i) {
        bounds.set(2 * i, part[i].begin);
        bounds.set(2 * i + 1, part[i].end);
      }
      sink(note.encode());
    }
  }
}

}  // namespace

std::uint64_t Footprint::hashOfBytes() const {
  std::array<std::uint64_t, kTouches> hashes{};
  std::ranges::transform(touched, hashes.begin(), [](const RangeSet& bytes) {
    return hash64(
        {reinterpret_cast<const std::uint8_t*>(bytes.ranges().data()), bytes.ranges().size() * sizeof(Range)});
  });
  return hash64(bytesOf(hashes));
}

std::size_t Footprints::share(Footprint footprint) {
  const std::uint64_t hash = footprint.hashOfBytes();
  for (auto [known, end] = placesByHash_.equal_range(hash); known != end; ++known) {
    if (distinct_[known->second] == footprint) return known->second;
  }
  distinct_.push_back(std::move(footprint));
  return placesByHash_.emplace(hash, distinct_.size() - 1)->second;
}

const Footprint* Footprints::find(WorkKey work) const {
  const auto found = places.find(work);
  return found == places.end() ? nullptr : &distinct_.at(found->second);
}

void Footprints::markWaited(WorkKey work) {
  if (const Footprint* known = find(work)) set(work, {known->touched, known->coarse, true, known->gridWait});
}

Footprints savedFootprints(const TraceReader& trace) {
  std::map<WorkKey, Footprint> joined;
  for (std::uint32_t id = 1; trace.note(schema::Note::FOOTPRINT, id).isFootprint(); ++id) {
    const auto stored = trace.note(schema::Note::FOOTPRINT, id).getFootprint();
    Footprint& footprint = joined[{stored.getWork().getOperation(), stored.getWork().getNode()}];
    footprint.coarse = stored.getCoarse();
    footprint.waited = stored.getWaited();
    footprint.gridWait = stored.getGridWait();
    if (static_cast<std::size_t>(stored.getTouch()) >= Footprint::kTouches) continue;
    const auto bounds = stored.getBounds();
    for (unsigned i = 0; i + 1 < bounds.size(); i += 2) footprint[stored.getTouch()].add({bounds[i], bounds[i + 1]});
  }
  Footprints footprints;
  for (auto& [work, footprint] : joined) footprints.set(work, std::move(footprint));
  return footprints;
}

void saveFootprints(const TraceReader& trace, const Footprints& footprints, std::unique_ptr<Output> output) {
  recoverTrace(trace.file(), trace.chunks(), std::move(output), [&](const ByteSink& sink) {
    std::uint32_t lastId = 0;
    for (const auto& [work, place] : footprints.places) writeNotes(work, footprints.distinct()[place], lastId, sink);
  });
}

}  // namespace rewarp
