#pragma once

#include "replayer/job/coordinator.h"
#include "replayer/job/job_traces.h"

namespace rewarp {

// A job made ready to run together. Its ranks are known by their places among the logs.
class JobReplay {
 public:
  using Requests = std::vector<RunRequest>;

  // `options.start` is only preferred. Ranks take `devices` in turn, if any are given.
  JobReplay(const JobTraces& job, ReplayOptions options, std::vector<int> devices, std::function<void()> tick = {});

  const JobTraces& job() const { return job_; }
  // Why the ranks cannot run together, or empty. The rest needs that.
  const std::string& obstacle() const { return obstacle_; }
  TraceStart startOf(std::size_t rank) const { return starts_.empty() ? options_.start : starts_[rank]; }
  Requests recordedOrder() const { return Requests(job_.logs().size()); }

  // Throws the error of a rank that cannot be run.
  std::vector<Outcome> run(const Requests& requests, Exchange::Waits waits = Exchange::Waits::ForSenders) const;
  // The same, and writes a trace that replays alone for each rank that has a path.
  std::vector<Outcome> keep(const Requests& requests, const std::map<std::size_t, std::string>& paths) const;

 private:
  std::vector<Outcome> run(const Requests& requests, Exchange::Waits waits,
                           const std::map<std::size_t, std::string>& paths) const;

  const JobTraces& job_;
  ReplayOptions options_;
  std::vector<int> devices_;
  std::function<void()> tick_;
  std::vector<TraceStart> starts_;
  std::string obstacle_;
};

}  // namespace rewarp
