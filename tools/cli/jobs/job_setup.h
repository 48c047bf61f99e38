// What the verbs share that are given the traces of a job.
#pragma once

#include <filesystem>

#include "format/base/stop_signals.h"
#include "replayer/job/job_replay.h"
#include "replayer/job/sharing/runnable_job.h"
#include "tools/cli/common/engine_flags.h"

namespace rewarp {

// `schedule` is one rank's, or empty. The ranks share out all GPUs, unless a flag names one.
JobReplay prepareJob(const JobTraces& job, const EngineFlags& flags, EngineKind engine, const Schedule& schedule = {},
                     std::function<void()> tick = {});

// Joint traces go where `pathsOfRanks` puts the others.
std::vector<RunnableJob> runnableJobs(const SortedTraces& traces, const EngineFlags& flags);

// The place among the logs of the one that the schedule is for.
std::optional<std::size_t> rankOfSchedule(const JobTraces& job, const Schedule& schedule);

// Where the trace that replays alone goes, for each of these ranks: into `folder`/ranks, which it makes. Another
// `order` may give a rank other values, so it gets other files than the recorded one, which is empty.
std::map<std::size_t, std::string> pathsOfRanks(const JobTraces& job, const std::set<std::size_t>& ranks,
                                                const std::filesystem::path& folder, const std::string& order = {});

// One rank of the given traces, for a verb that works on one.
class ChosenRank {
 public:
  // The rank is that of the flag, or else of the schedule, or else the one that holds up the others, or else the
  // lowest.
  ChosenRank(const std::vector<std::string>& given, std::optional<std::uint64_t> rank, const Schedule& schedule,
             TraceStart start);

  const JobTraces& job() const { return *job_; }
  const RankLog& log() const { return job_->logs()[place_]; }
  // Throws Status::Usage if it has no trace here.
  void choose(std::uint64_t rank);
  void choose(const RankLog& log) { place_ = &log - job_->logs().data(); }

  // Replays the job, and writes the rank's trace with what it received.
  void keepAs(const std::string& path, const EngineFlags& flags, EngineKind engine) const;
  // The same into a file that lasts as long as this object. It is the rank's own trace if that is all of its job.
  std::string keep(const EngineFlags& flags, EngineKind engine);

 private:
  // Makes it at the first call.
  const std::string& scratchFolder();

  std::optional<TemporaryPath> scratch_;
  SortedTraces traces_;
  std::vector<RunnableJob> jobs_;
  const JobTraces* job_ = nullptr;
  std::size_t place_ = 0;
  Schedule schedule_;
};

}  // namespace rewarp
