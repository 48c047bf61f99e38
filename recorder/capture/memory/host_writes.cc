// What HostMemory can tell of a host write besides its bytes: when it was made, and that it met a kernel's atomics.
#include "format/base/hash.h"
#include "format/model/thresholds.h"
#include "recorder/capture/memory/downloads.h"
#include "recorder/capture/memory/host_memory.h"

namespace rewarp {

// A look comes just before its call's work or return is committed, or else just after.
void HostMemory::noteLook(const Call& call, Range range, Look how) {
  const bool isBeforeCommit = how.stream != 0 || how.late || how.since != 0;
  lookedAt_.assign(range, call.recording.journal.lastOperation() + isBeforeCommit);
}

// Bytes that were never looked at are in no work's use, so they do not count.
OpId HostMemory::lastSeenUnchanged(Range range, Look how) const {
  const auto looks = lookedAt_.overlapping(range);
  const OpId oldest = looks.empty() ? 0 : std::ranges::min(looks, {}, &RangeMap<OpId>::Entry::value).value;
  return std::max(oldest, how.since);
}

void HostMemory::watchUpload(const Call& call, const AccessPtr& read) {
  const Range span = read->region.span();
  if (!call.recording.options().hostReads || read->pageable || span.size() > thresholds::kMostWatchedUploadBytes ||
      !readable(*read))
    return;
  std::erase_if(uploads_, [&](const WatchedUpload& older) { return older.read->region == read->region; });
  uploads_.push_back({read, hash64(memoryAt(span))});
  std::uint64_t bytes = 0;
  for (const WatchedUpload& upload : uploads_) bytes += upload.read->region.span().size();
  for (; bytes > thresholds::kMostWatchedUploadBytes || uploads_.size() > thresholds::kMostWatchedUploads;
       uploads_.pop_front()) {
    bytes -= uploads_.front().read->region.span().size();
  }
}

void HostMemory::beginCall(Call& call) {
  const RangeSet written = readGuard.takeWrittenPages();
  // What a callback writes is found at its end, and must not pass for this thread's doing.
  if (storeLog == nullptr || openCallbacks_ > 0) return;
  for (WatchedUpload& upload : uploads_) {
    if (!readable(*upload.read) || isBeingShared(call, *upload.read)) continue;
    const std::uint64_t hash = hash64(memoryAt(upload.read->region.span()));
    if (std::exchange(upload.hash, hash) != hash) look(call, *upload.read, {.late = true, .since = lastCall_});
  }
  const auto still = written.empty() ? nullptr : holdDevice(call);
  for (const Range pages : written.ranges()) {
    for (const auto& [extent, buffer] : buffers_.overlapping(pages)) {
      const Access part{Use::Share, Region::linear(pages.clippedTo(extent)), false, {}, kNoNode, {}, {}};
      if (buffer->sharersInFlight > 0) look(call, part, {.since = lastCall_});
    }
  }
}

// The device's log lacks its copies and fills, so a word on which one may have landed proves nothing.
void HostMemory::noteContention(Call& call, const StoreLog::Update& update) {
  const auto* buffer = buffers_.find(update.word.begin);
  if (buffer == nullptr || !landing_.overlapping(update.word).empty()) return;
  RangeSet& contended = buffer->value->contended;
  if (contended.empty()) {
    call.thread.emit([&](auto op) {
      auto atomics = op.initHostAtomics();
      atomics.initKernel().setOperation(update.kernel.work);
      atomics.getKernel().setNode(update.kernel.node);
      atomics.setAddress(update.word.begin);
    });
  }
  contended.add(update.word.clippedTo(buffer->range));
}

// Replay makes only the kernels' updates of those words, so it is given the result of all once the kernels are done.
void HostMemory::settleContention(Call& call, Buffer& buffer, const Callback* inside) {
  const RangeSet contended = std::exchange(buffer.contended, {});
  if (buffer.freeing) return;
  for (const Range words : contended.ranges()) {
    for (const Range part : settled(call, words, inside)) emitHostWrite(call, part, memoryAt(part), {});
  }
}

}  // namespace rewarp
