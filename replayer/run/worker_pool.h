#pragma once

#include "replayer/core/worker.h"
#include "replayer/run/replay_session.h"

namespace rewarp {

// Where a pool's workers go.
struct Placement {
  std::size_t workers = 1;
  std::vector<int> devices{};             // taken in turn; none leaves it to ReplayOptions::device
  std::optional<std::uint64_t> memory{};  // that they may take together, judged by the largest so far
};

// Makes runs in worker processes, so that a run may hang, fault or crash the driver without ending the command. Each
// worker is this program again, with a `ReplaySession` that it keeps from job to job, since setting one up costs far
// more than a run.
//
// A worker is replaced when a run leaves its GPU unusable, when it dies or its heartbeat stops, and when the trace's
// addresses are taken in it: a new process has another layout, so that job is simply sent again. The other two cost the
// run, whose outcome then has an error.
//
// The pool has no threads. `runAll` polls the workers' sockets and calls `tick` in between, which is where a campaign
// saves its state or is stopped.
class WorkerPool final : public RunExecutor {
 public:
  // `tick` is called often while runs are under way, and may throw to give them up.
  WorkerPool(std::string trace, const ReplayOptions& replayOptions, Placement placement,
             std::function<void()> tick = {});
  WorkerPool(std::string trace, const ReplayOptions& replayOptions, std::size_t workers,
             std::function<void()> tick = {})
      : WorkerPool(std::move(trace), replayOptions, Placement{workers}, std::move(tick)) {}

  std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) override;

 private:
  struct Slot {
    std::unique_ptr<Worker> worker;
    std::optional<std::size_t> request;  // that it is running
    bool hasPatches = false;
    int clashes = 0;  // of addresses, in a row
  };

  std::size_t slotsThatFit() const;
  void dispatch(Slot& slot, RunRequest request);
  // Nothing if the run goes on, or has been given to a new worker.
  std::optional<Outcome> collect(Slot& slot, const RunRequest& request, bool readable);

  std::string trace_;
  ReplayOptions replayOptions_;
  Placement placement_;
  std::function<void()> tick_;
  std::uint64_t largestWorker_ = 0;
  std::vector<Slot> slots_;
};

// The first argument of a pool's worker.
constexpr const char* kPoolWorkerArgument = "--serve-runs";
[[noreturn]] void serveRuns();

}  // namespace rewarp
