#include "replayer/engines/common/engine_base.h"

#include "format/base/error.h"
#include "replayer/engines/common/float_jobs.h"
#include "replayer/engines/common/hash_jobs.h"
#include "replayer/engines/common/saved_memory.h"

namespace rewarp {

EngineBase::EngineBase(const RunContext& context, Translation::Judge areOnePointer)
    : program_(context.program),
      observations_(context.observations),
      translation_(std::move(areOnePointer)),
      outputs_(context.outputs),
      signals_(context.signals) {}

void EngineBase::start(VertexId id) {
  try {
    perform(id);
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", program_.describe(id), error.what());
  }
}

void EngineBase::fill(const RangeSet& bytes, std::uint8_t value) {
  Bytes piece;
  for (const Range range : bytes.ranges()) {
    for (std::uint64_t at = range.begin; at < range.end; at += piece.size()) {
      piece.assign(std::min(range.end - at, kMiB), value);
      restore(Range::sized(at, piece.size()), piece);
    }
  }
}

std::vector<std::uint64_t> EngineBase::hash(std::span<const Range> ranges) {
  return hashInJobs(ranges, [&](std::span<block_hash::Job> jobs) {
    for (block_hash::Job& job : jobs) runHashJobOnHost(*this, job);
  });
}

std::vector<FloatScan> EngineBase::scanFloats(std::span<const Floats> all, std::optional<StandIn> standIn) {
  return scanInJobs(all, standIn, [&](std::span<float_scan::Job> jobs) {
    for (float_scan::Job& job : jobs) runFloatJobOnHost(*this, job);
  });
}

void EngineBase::perform(VertexId id) {
  if (program_.vertex(id).point == Point::Submit) performCall(id);
  performWork(id);
}

EngineBase::Source EngineBase::payloadOf(const RecordedOp& op) const {
  return [this, &op](const ByteSink& sink) { program_.trace().streamPayload(op.get().getPayload(), sink); };
}

void EngineBase::performCall(VertexId id) {
  const RecordedOp& recorded = *program_.vertex(id).op;
  const Operation::Reader op = recorded.get();
  if (op.isHostWrite()) {
    observations_.noteHostWrite(id, [&](Range range) { return read(range); });
    write(Range::sized(op.getHostWrite().getAddress(), op.getPayload().getSize()), payloadOf(recorded));
  } else if (op.isDownload() || op.isHostRead()) {
    const auto download = checkOf(op);
    const bool wasCheckedWithItsCopy = download.getPlace().getKind() == schema::Place::Kind::STAGED;
    const bool hasBytes = download.getSeen() == schema::Download::Seen::BYTES;
    if (hasBytes && !wasCheckedWithItsCopy) checkDownload(recorded, download.getPlace(), download.getExtent());
  } else if (op.isMemory()) {
    restoreSnapshot(op);
  } else {
    apply(op);
  }
}

void EngineBase::performWork(VertexId id) {
  const Vertex& vertex = program_.vertex(id);
  const Work::Reader work = vertex.work;
  requireRunnable(vertex);
  if (work.isLaunch()) {
    if (const auto signal = signals_.dueBefore(id)) makeSharedChange(*signal);
    startLaunch(id);
  } else if (work.isSharedChange()) {
    const bool conflicts = !makeSharedChange(id);
    if (conflicts && !isAnyWorkRunning() && signals_.learnFromConflict(id)) throw HostSignals::StartOver();
  } else if (work.isCopy() && work.getCopy().getTo().getKind() == schema::Place::Kind::STAGED) {
    // Only the host would read these bytes, so the source is checked and nothing is copied.
    const RecordedOp* download = program_.downloadOf(vertex.op->id);
    if (download != nullptr) checkDownload(*download, work.getCopy().getFrom(), work.getCopy().getExtent());
  } else {
    startWork(id);
  }
}

void EngineBase::restoreSnapshot(Operation::Reader op) {
  RangeMap<bool> absent;
  for (const auto variable : op.getMemory().getGlobals()) {
    if (!locateVariable(variable)) absent.assign(Range::sized(variable.getAddress(), variable.getSize()), true);
  }
  forEachSavedPiece(program_.trace(), op, [&](schema::Memory::Piece::Reader piece, const Source& source) {
    const auto place = piece.getPlace();
    if (place.getKind() == schema::Place::Kind::ARRAY) {
      write(place, piece.getExtent(), source);
    } else if (absent.find(place.getAddress()) == nullptr) {
      write(Range::sized(place.getAddress(), piece.getExtent().getWidth()), source);
    }
  });
}

void EngineBase::checkDownload(const RecordedOp& download, schema::Place::Reader place, schema::Extent::Reader extent) {
  const std::uint64_t known = translation_.learnt();
  beforeDownload(download, place, extent);
  outputs_.check(download, [&](const ByteSink& sink) { read(place, extent, sink); }, translation_);
  if (translation_.learnt() > known) afterLearningPointers();
}

bool EngineBase::makeSharedChange(VertexId id) { return adopt(SharedChange(program_, id, translation_)); }

}  // namespace rewarp
