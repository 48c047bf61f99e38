#include "format/model/stream_order.h"

#include <algorithm>

#include "format/base/error.h"

namespace rewarp {

using StreamKind = schema::Stream::Kind;

bool Clock::covers(Mark mark) const {
  const auto at = std::ranges::lower_bound(marks_, mark.stream, {}, &Mark::stream);
  return at != marks_.end() && at->stream == mark.stream && at->position >= mark.position;
}

void Clock::raise(Mark mark) {
  const auto at = std::ranges::lower_bound(marks_, mark.stream, {}, &Mark::stream);
  if (at != marks_.end() && at->stream == mark.stream) {
    at->position = std::max(at->position, mark.position);
  } else {
    marks_.insert(at, mark);
  }
}

void Clock::join(const Clock& other) {
  for (const Mark mark : other.marks_) raise(mark);
}

void StreamOrder::addStream(std::uint32_t id, std::uint32_t context, StreamKind kind) {
  if (!streams_.emplace(id, Stream{context, kind, 0, 0, false, {}}).second) {
    fail(Status::BadFile, "the trace defines stream {} twice", id);
  }
  Context& owner = contexts_[context];
  if (kind == StreamKind::LEGACY) owner.legacy = id;
}

void StreamOrder::removeStream(std::uint32_t id) {
  Stream& stream = defined(streams_, id, "stream");
  Context& context = contexts_[stream.context];
  if (context.legacy == id) context.legacy = 0;
  stream.removed = true;
  if (!context.busy.contains(id)) streams_.erase(id);  // else its queued work still counts
}

void StreamOrder::absorb(Stream& stream, const Clock& clock, std::vector<Mark>& added) const {
  std::erase_if(stream.clock.marks_, [&](Mark mark) { return isDone(mark); });
  for (const Mark mark : clock.marks()) {
    if (stream.clock.covers(mark) || isDone(mark)) continue;
    stream.clock.raise(mark);
    added.push_back(mark);
  }
}

std::vector<Mark> StreamOrder::submit(Mark work) {
  const auto id = static_cast<std::uint32_t>(work.stream);
  Stream& stream = defined(streams_, id, "stream");
  Context& context = contexts_[stream.context];
  std::vector<Mark> added;
  if (stream.kind == StreamKind::LEGACY) {
    for (const std::uint32_t other : context.aheadOfLegacy) absorb(stream, streams_.at(other).clock, added);
    context.aheadOfLegacy.clear();
  } else if (stream.kind != StreamKind::NON_BLOCKING) {
    if (context.legacy != 0) absorb(stream, streams_.at(context.legacy).clock, added);
    context.aheadOfLegacy.insert(id);
  }
  if (!context.barrier.marks_.empty()) {
    std::erase_if(context.barrier.marks_, [&](Mark mark) { return isDone(mark); });
    absorb(stream, context.barrier, added);
  }
  stream.clock.raise(work);
  stream.tail = work.position;
  context.busy.insert(id);
  return added;
}

std::vector<Mark> StreamOrder::holdBehind(std::uint32_t stream, const Clock& clock) {
  std::vector<Mark> added;
  absorb(defined(streams_, stream, "stream"), clock, added);
  return added;
}

std::uint64_t StreamOrder::tail(std::uint32_t stream) const { return defined(streams_, stream, "stream").tail; }

Clock StreamOrder::ofStream(std::uint32_t id) const {
  const Stream& stream = defined(streams_, id, "stream");
  Clock clock = stream.clock;
  if (stream.kind == StreamKind::LEGACY) {
    for (const std::uint32_t other : contexts_.at(stream.context).aheadOfLegacy) clock.join(streams_.at(other).clock);
  }
  return clock;
}

Clock StreamOrder::beforeNext(std::uint32_t id) const {
  Clock clock = ofStream(id);
  const Stream& stream = streams_.at(id);
  const std::uint32_t legacy = contexts_.at(stream.context).legacy;
  if (stream.kind != StreamKind::NON_BLOCKING && legacy != 0) clock.join(streams_.at(legacy).clock);
  clock.join(contexts_.at(stream.context).barrier);
  return clock;
}

Clock StreamOrder::ofEvent(std::uint32_t id) const {
  const auto found = events_.find(id);
  return found == events_.end() ? Clock() : found->second;  // an event never recorded holds nothing up
}

Clock StreamOrder::ofContext(std::uint32_t id) const {
  Clock clock;
  if (const auto found = contexts_.find(id); found != contexts_.end()) {
    for (const std::uint32_t stream : found->second.busy) clock.join(streams_.at(stream).clock);
  }
  return clock;
}

Clock StreamOrder::of(schema::Target::Reader target) const {
  if (target.isStream()) return ofStream(target.getStream());
  if (target.isEvent()) return ofEvent(target.getEvent());
  if (target.isContext()) return ofContext(target.getContext());
  fail(Status::BadFile, "the trace waits for an unknown kind of object");
}

void StreamOrder::retire(const Clock& clock) {
  for (const Mark mark : clock.marks()) {
    if (mark.isTrigger()) continue;  // a kernel behind it can still wait for the rest of that launch
    const auto stream = streams_.find(mark.wholeStream());
    if (stream == streams_.end()) continue;
    std::uint64_t& done = mark.isPart() ? stream->second.doneOfParts[mark.stream] : stream->second.done;
    done = std::max(done, mark.position);
    if (mark.isPart() || stream->second.tail > done) continue;
    Context& context = contexts_[stream->second.context];
    context.busy.erase(stream->first);
    context.aheadOfLegacy.erase(stream->first);
    if (stream->second.removed) streams_.erase(stream);
  }
}

bool StreamOrder::isAllDone() const {
  return std::ranges::all_of(contexts_, [](const auto& entry) { return entry.second.busy.empty(); });
}

bool StreamOrder::isDone(Mark mark) const {
  const auto stream = streams_.find(mark.wholeStream());
  if (stream == streams_.end()) return true;
  if (!mark.isPart()) return stream->second.done >= mark.position;
  const auto part = stream->second.doneOfParts.find(mark.stream);
  return part != stream->second.doneOfParts.end() && part->second >= mark.position;
}

}  // namespace rewarp
