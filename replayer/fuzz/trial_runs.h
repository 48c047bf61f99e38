#pragma once

#include "replayer/run/replay_session.h"

namespace rewarp {

// Makes a GPU's runs look like those of the CPU engine, to whoever cares only about some launches. So a campaign, or
// the replay of a schedule, treats launches that are handed over as it treats any on that engine.
//
// A run puts on trial those of them that it steers or watches, or that its schedule names. If there is none, it is not
// made. Of the GPU's part, only a hang or fault is left in the outcome. A launch that does not get to its end is from
// then on stopped at the same round, and no more steered, since it has no result to compare.
class TrialRuns final : public RunExecutor {
 public:
  struct Trial {
    HandOver handOver;
    std::optional<HandOverResult> first{};  // in the default order
    std::uint64_t orders = 0;
  };

  TrialRuns(RunExecutor& gpu, const std::vector<HandOver>& handOvers);

  std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) override;
  const std::map<WorkKey, Trial>& trials() const { return trials_; }

  Duration longestTrial{};           // see RunRequest
  std::function<void()> beforeRuns;  // may throw, to give them up

 private:
  RunRequest narrowed(const RunRequest& request) const;
  void take(const RunRequest& request, Outcome& outcome);

  RunExecutor& gpu_;
  std::map<WorkKey, Trial> trials_;
};

}  // namespace rewarp
