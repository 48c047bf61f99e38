#pragma once

#include "replayer/run/worker_pool.h"

namespace rewarp {

// Makes its first run in this process, and any other in a worker.
//
// Most plain replays are one run, for which a worker would only cost time. But outputs that differ call for more runs
// with patches, which a GPU takes only in a process that has asked for them from its start.
class FirstRunHere final : public RunExecutor {
 public:
  FirstRunHere(std::unique_ptr<ReplaySession> session, std::string trace, const ReplayOptions& options)
      : session_(std::move(session)), pool_(std::move(trace), options, 1) {}

  std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) override {
    if (runs_++ == 0) return session_->runAll(requests);
    session_->releaseMemory();
    return pool_.runAll(requests);
  }

 private:
  std::unique_ptr<ReplaySession> session_;
  WorkerPool pool_;
  std::uint64_t runs_ = 0;
};

}  // namespace rewarp
