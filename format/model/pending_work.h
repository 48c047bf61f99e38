#pragma once

#include <deque>

#include "format/container/chunk_content.h"
#include "format/container/notes.h"
#include "format/model/live_objects.h"
#include "format/model/operation_order.h"

namespace rewarp {

// The work that is not known to have ended, and who waits for it, as operations come by. The watchdog judges a hang by
// it, and a trace's ending is written from it.
//
// Work leaves when its stream reports progress, or when a wait proves that it has ended. A mere promise is not enough:
// to drop a kernel that still runs would put the blame on the work behind it, or hide the hang. Unlike an order graph
// this forgets, so it can follow a job for weeks.
class PendingWork {
 public:
  // What is known of a thread besides its operations.
  struct Glimpse {
    std::uint32_t call = 0;
    std::uint32_t site = 0;
    std::uint32_t pythonSite = 0;
    bool stuck = false;  // in that call, at a hang
    bool hasReturned = false;
  };
  struct Glimpses {
    std::map<std::uint32_t, Glimpse> lastCalls;               // by thread
    std::vector<Owned<schema::Ending::ThreadStop>> stacks{};  // with OS id, name, stack and lock holder
  };
  // The newest operation of a stream that has ended.
  using Progress = std::function<OpId(std::uint32_t stream)>;

  // Without `progress`, only the host's waits tell what has ended.
  explicit PendingWork(Progress progress = nullptr) : progress_(std::move(progress)) {}

  void apply(RecordedOp recorded);
  void askProgress();

  // 0 if nothing is pending.
  OpId oldest() const;
  // Leaves out small downloads, which are how some hosts poll.
  std::uint64_t endedCount() const { return ended_; }
  // The first so many of each stream, the very first ones in front.
  std::vector<Work::Reader> heads(std::size_t depth) const;

  // Fills in threads, streams and ranges.
  void describe(schema::Ending::Builder ending, const Notes& notes, const LiveObjects& objects,
                const Glimpses& glimpses) const;

 private:
  struct Queued {
    RecordedOp op;
    Clock after;
  };
  struct Thread {
    Glimpse waitsIn;
    Clock awaited;
    bool polls = false;
    bool implicit = false;
    OpId callback = 0;
    std::vector<std::string> ranges;
  };

  void queue(RecordedOp recorded);
  void endWait(const HostWait& wait);
  void finish(Mark upTo);
  std::vector<std::uint32_t> streamsBehind(const Clock& clock, std::uint32_t except = 0) const;
  void describeStreams(schema::Ending::Builder ending, const Notes& notes, const LiveObjects& objects) const;
  void describeThread(std::uint32_t id, schema::Ending::ThreadStop::Builder stop, const Notes& notes,
                      const Glimpses& glimpses) const;

  Progress progress_;
  OperationOrder order_;
  std::map<std::uint32_t, std::deque<Queued>> streams_;  // none is empty
  std::map<std::uint32_t, Thread> threads_;
  std::uint64_t ended_ = 0;
};

}  // namespace rewarp
