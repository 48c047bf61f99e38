// How HostMemory keeps up with a large shared buffer while it reads little of it.
//
// The page table says where the host has written. Nothing says where a GPU has. So a sync reads what lies near the
// kernels' pointers, and all the rest only as often as is cheap. What it leaves out is stale: the shadow may lack
// stores that replay will make there too. That matters only once the host writes to such a page, which is then recorded
// whole.
#include "format/model/thresholds.h"
#include "recorder/capture/memory/downloads.h"
#include "recorder/capture/memory/host_memory.h"

namespace rewarp {
namespace {

RangeSet rangesOf(const RangeMap<bool>& map) {
  RangeSet set;
  for (const auto& entry : map.all()) set.add(entry.range);
  return set;
}

}  // namespace

void HostMemory::Watch::catchUp() {
  for (const Range part : pages.take()) written.assign(part, true);
}

// Before the first look, so that no write falls between the two. Another process may write to registered memory.
void HostMemory::startWatch(const Call& call, Buffer& buffer) {
  if (buffer.range.size() <= thresholds::kLargestBufferAlwaysRead || !std::exchange(buffer.mayBeWatched, false)) return;
  if (auto pages = WrittenPages::watch(buffer.range)) buffer.watch = Watch{std::move(*pages)};
  call.recording.journal.populate();  // or its faults would pass for the program's
}

std::vector<Range> HostMemory::nearPointers(const Access& access) {
  std::vector<Range> parts;
  parts.reserve(access.pointers.size());
  const std::uint64_t threads = std::min(access.threads, access.region.width);
  const std::uint64_t size =
      std::max(threads * thresholds::kCheckedBytesOfThread, thresholds::kLeastCheckedBytesOfPointer);
  for (const std::uint64_t pointer : access.pointers)
    parts.push_back(Range::sized(pointer, size).clippedTo(access.region.span()));
  return parts;
}

RangeSet HostMemory::lookAtWrittenAnd(Call& call, const Access& access, std::span<const Range> wanted,
                                      const Clock& ended, Look how) {
  Watch& watch = buffers_.find(access.region.address)->value->watch.value();
  watch.catchUp();
  RangeSet parts = rangesOf(watch.written);
  for (const Range part : wanted) parts.add(part);
  Access narrowed = access;
  for (const Range part : parts.ranges()) {
    narrowed.region = Region::linear(part);
    lookBesideOthers(call, narrowed, ended, how);
  }
  for (const Range unchanged : watch.written.gaps(access.region.span())) noteLook(call, unchanged, how);
  return parts;
}

void HostMemory::lookBeforeSharing(Call& call, const Access& access, const Clock& ended, Look how) {
  if (!readable(access)) return;
  Buffer& buffer = *buffers_.find(access.region.address)->value;
  if (buffer.shadow.empty()) startWatch(call, buffer);
  if (!buffer.watch || buffer.shadow.empty()) return lookBesideOthers(call, access, ended, how);
  lookAtWrittenAnd(call, access, nearPointers(access), ended, how);
}

bool HostMemory::canAffordWholeRead(const Call& call) {
  const std::uint64_t now = call.recording.journal.now();
  const std::chrono::nanoseconds earned((now - std::exchange(lastWholeReadAsked_, now)) /
                                        thresholds::kTimePerTimeOfWholeReads);
  timeForWholeReads_ = std::min(timeForWholeReads_ + earned, thresholds::kFreeTimeOfWholeReads);
  return timeForWholeReads_.count() > 0;
}

void HostMemory::lookAfterSharing(Call& call, const Access& access, Buffer& buffer, const Callback* inside) {
  const RangeSet near = buffer.watch ? std::exchange(buffer.watch->near, {}) : RangeSet();
  const bool mayReadPart =
      buffer.watch && readable(access) && !buffer.shadow.empty() && !(near.ranges() == std::vector{buffer.range});
  if (!mayReadPart || canAffordWholeRead(call) || buffer.watch->isNew || buffer.watch->needsWholeReads) {
    const std::uint64_t began = call.recording.journal.now();
    if (buffer.watch) buffer.watch->isNew = false;
    lookBesideOthers(call, access, {}, {.inside = inside});
    settleContention(call, buffer, inside);
    check(call, access, inside);
    if (mayReadPart) timeForWholeReads_ -= std::chrono::nanoseconds(call.recording.journal.now() - began);
    return;
  }

  const RangeSet read = lookAtWrittenAnd(call, access, near.ranges(), {}, {.inside = inside});
  settleContention(call, buffer, inside);
  Access narrowed = access;
  for (const Range part : near.ranges()) {
    narrowed.region = Region::linear(part);
    check(call, narrowed, inside);
  }
  if (!std::exchange(hasReadPart_, true))
    call.recording.remark(
        "after some small launches, only the part of a large host buffer near their pointers is an output");
  if (storeLog != nullptr) return;
  buffer.watch->stale.assign(buffer.range, true);
  for (const Range part : read.ranges()) buffer.watch->stale.erase(part);
}

void HostMemory::freshen(Call& call, Buffer& buffer, Range range, Look how) {
  Watch& watch = buffer.watch.value();
  std::vector<Range> stale;
  for (const auto& entry : watch.stale.overlapping(range)) stale.push_back(entry.range.clippedTo(range));
  const auto copy = [&](Range part) { copyBytes(memoryAt(part), buffer.shadowOf(part).data()); };
  if (!stale.empty() && !how.silent) {
    // Copied first, so that a page which the host writes meanwhile shows as written.
    watch.catchUp();
    for (const Range part : stale) std::ranges::for_each(watch.written.gaps(part), copy);
    watch.catchUp();
    for (const Range part : stale) {
      for (const auto& entry : watch.written.overlapping(part)) {
        const Range written = entry.range.clippedTo(part);
        // In flight, the bytes before a change tell the host's stores from a kernel's.
        watch.needsWholeReads |= buffer.sharersInFlight > 0;
        if (buffer.sharersInFlight > 0) continue;
        copy(written);
        emitHostWrite(call, written, buffer.shadowOf(written), how);
      }
    }
  }
  watch.stale.erase(range);
  watch.written.erase(range);
}

}  // namespace rewarp
