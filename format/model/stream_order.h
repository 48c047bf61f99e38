#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "format/base/message.h"

namespace rewarp {

// A place in one stream's queue. The caller picks the positions; they only have to grow within a stream.
//
// An event can fire in the middle of work: at a kernel's trigger, or at a node of a graph. Each such part of a stream's
// work counts as a stream of its own, so that reaching it says nothing of the whole work.
struct Mark {
  std::uint64_t stream = 0;
  std::uint64_t position = 0;

  // Parts count from 1: first one for each kind of trigger, then the nodes.
  static constexpr std::uint64_t kPartOfFirstTrigger = 1;
  static constexpr std::uint64_t kPartOfFirstNode = 4;

  static Mark ofPart(std::uint32_t stream, std::uint64_t part, std::uint64_t position) {
    return {part << 32 | stream, position};
  }
  bool isPart() const { return stream > UINT32_MAX; }
  bool isTrigger() const { return isPart() && stream >> 32 < kPartOfFirstNode; }
  std::uint32_t wholeStream() const { return static_cast<std::uint32_t>(stream); }
  bool operator==(const Mark&) const = default;
};

// The newest known mark of each stream: a vector clock.
class Clock {
 public:
  const std::vector<Mark>& marks() const { return marks_; }
  bool covers(Mark mark) const;
  void raise(Mark mark);
  void join(const Clock& other);

 private:
  friend class StreamOrder;
  std::vector<Mark> marks_;  // by stream
};

// The clocks of streams and events, and the rule of the legacy default stream. OperationOrder moves them.
// Clocks leave out work that the host already knows to be done, so they stay as small as the number of busy streams.
class StreamOrder {
 public:
  void addStream(std::uint32_t id, std::uint32_t context, schema::Stream::Kind kind);
  void removeStream(std::uint32_t id);
  void removeEvent(std::uint32_t id) { events_.erase(id); }

  // Queues work. Returns the marks of other streams that the legacy default stream, or a barrier, newly puts before it.
  std::vector<Mark> submit(Mark work);
  // Holds the stream's newest work, and all later, behind `clock`. Returns the marks that this adds.
  std::vector<Mark> holdBehind(std::uint32_t stream, const Clock& clock);
  // Holds all work that the context gets from now on behind `clock`.
  void addBarrier(std::uint32_t context, const Clock& clock) { contexts_[context].barrier.join(clock); }
  void setEvent(std::uint32_t id, Clock clock) { events_[id] = std::move(clock); }

  // The position of the stream's newest work, or 0.
  std::uint64_t tail(std::uint32_t stream) const;
  // What the stream's next work will wait for.
  Clock beforeNext(std::uint32_t id) const;
  // What must be done for a sync or query to succeed.
  Clock ofStream(std::uint32_t id) const;
  Clock ofEvent(std::uint32_t id) const;
  Clock ofContext(std::uint32_t id) const;
  Clock of(schema::Target::Reader target) const;

  // The host has learnt that all of `clock` is done.
  void retire(const Clock& clock);
  bool isDone(Mark mark) const;
  bool isAllDone() const;

 private:
  // Aligned, since a recorded program's threads each write their own.
  struct alignas(64) Stream {
    std::uint32_t context = 0;
    schema::Stream::Kind kind{};
    std::uint64_t tail = 0;
    std::uint64_t done = 0;
    bool removed = false;
    Clock clock;
    std::map<std::uint64_t, std::uint64_t> doneOfParts{};
  };
  struct Context {
    std::uint32_t legacy = 0;
    std::set<std::uint32_t> busy;
    std::set<std::uint32_t> aheadOfLegacy;  // blocking streams with work that the legacy stream has not yet met
    Clock barrier;
  };

  void absorb(Stream& stream, const Clock& clock, std::vector<Mark>& added) const;

  std::unordered_map<std::uint32_t, Stream> streams_;  // a removed one goes when all its work is done
  std::unordered_map<std::uint32_t, Context> contexts_;
  std::unordered_map<std::uint32_t, Clock> events_;
};

}  // namespace rewarp
