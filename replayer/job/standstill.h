#pragma once

#include "replayer/job/job_traces.h"

namespace rewarp {

// How far a job's collectives can have got, and what holds up the rest.
//
// A trace may not say which of its last collectives had ended: only a watchdog sees that. So they are played through
// here. One starts once those before it on its rank have ended, and ends once it has started on all ranks. A rank whose
// trace is missing or cut short counts as there. What is left over is held up for a reason that the traces show.
class Standstill {
 public:
  // A collective that has started, and waits for other ranks.
  struct Wait {
    const RankLog* log = nullptr;
    const PendingCollective* work = nullptr;
    Side side;
    std::uint64_t sequence = 0;
  };
  // Why one side has not come to a call.
  struct Hold {
    Side side;
    const RankLog* log = nullptr;
    bool hasCalled = false;
    // At most one of these. With neither, the rank is simply elsewhere.
    std::optional<Wait> behind{};
    std::optional<schema::Ending::StreamStop::Reader> stuckWork{};
  };

  explicit Standstill(const JobTraces& job);

  // One for each call that is waited in, the oldest first.
  std::vector<Wait> waits() const;
  std::vector<Hold> holdsOf(const Wait& wait) const;

 private:
  struct Queue {
    std::deque<const PendingCollective*> works;
    bool hasStarted = false;  // the first of them
  };
  using Streams = std::map<std::uint32_t, Queue>;

  Streams& streamsOf(const RankLog& log) { return ranks_[&log - job_.logs().data()]; }
  const Streams& streamsOf(const RankLog& log) const { return ranks_[&log - job_.logs().data()]; }
  bool isAwaited(const Side& side, std::uint64_t sequence) const;
  std::uint32_t& absentFrom(CallNumber number);
  bool advance(const RankLog& log, Queue& queue);
  // Null if nothing does.
  const Queue* holderOf(const RankLog& log, const PendingCollective& work) const;
  void explain(Hold& hold, const PendingCollective& work) const;
  void explainHost(Hold& hold) const;

  const JobTraces& job_;
  std::vector<Streams> ranks_;
  std::map<CallNumber, std::uint32_t> absent_;  // how many sides have yet to start it
};

}  // namespace rewarp
