#include "format/model/footprint.h"

#include "format/error.h"
#include "format/recovery.h"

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
      auto bounds = stored.initBounds(2 * part.size());
      for (unsigned i = 0; i < part.size(); ++i) bounds.set(2 * i, part[i].begin), bounds.set(2 * i + 1, part[i].end);
      sink(note.encode());
    }
  }
}

}  // namespace

Footprints savedFootprints(const TraceReader& trace) {
  Footprints footprints;
  for (std::uint32_t id = 1; trace.note(schema::Note::FOOTPRINT, id).isFootprint(); ++id) {
    const auto stored = trace.note(schema::Note::FOOTPRINT, id).getFootprint();
    Footprint& footprint = footprints[{stored.getWork().getOperation(), stored.getWork().getNode()}];
    footprint.coarse = stored.getCoarse();
    footprint.waited = stored.getWaited();
    if (static_cast<std::size_t>(stored.getTouch()) >= Footprint::kTouches) continue;
    const auto bounds = stored.getBounds();
    for (unsigned i = 0; i + 1 < bounds.size(); i += 2) footprint[stored.getTouch()].add({bounds[i], bounds[i + 1]});
  }
  return footprints;
}

void saveFootprints(const TraceReader& trace, const Footprints& footprints, std::unique_ptr<Output> output) {
  recoverTrace(trace.file(), trace.chunks(), std::move(output), [&](const ByteSink& sink) {
    std::uint32_t lastId = 0;
    for (const auto& [work, footprint] : footprints) writeNotes(work, footprint, lastId, sink);
  });
}

}  // namespace rewarp
