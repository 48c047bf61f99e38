#include "replayer/job/job_replay.h"

#include <list>

#include "format/base/unfinished_file.h"
namespace rewarp {

JobReplay::JobReplay(const JobTraces& job, ReplayOptions options, std::vector<int> devices, std::function<void()> tick)
    : job_(job),
      options_(std::move(options)),
      devices_(std::move(devices)),
      tick_(std::move(tick)),
      starts_(job.chooseStarts(options_.start)) {
  if (const std::string missing = job.nameMissing(); !missing.empty()) {
    obstacle_ = "there is no trace of " + missing;
  } else if (starts_.empty()) {
    obstacle_ = "their snapshots were not taken at the same collective";
  }
}

std::vector<Outcome> JobReplay::run(const Requests& requests, Exchange::Waits waits) const {
  return run(requests, waits, {});
}

std::vector<Outcome> JobReplay::run(const Requests& requests, Exchange::Waits waits,
                                    const std::map<std::size_t, std::string>& paths) const {
  if (!obstacle_.empty()) fail(Status::CannotRun, "the ranks cannot run together: {}", obstacle_);
  std::vector<RankRun> runs;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    RankRun& rank = runs.emplace_back(RankRun{{job_.logs()[i].path, options_, requests[i]}});
    rank.job.replayOptions.start = starts_[i];
    if (!devices_.empty()) rank.job.replayOptions.device = devices_[i % devices_.size()];
    if (paths.contains(i)) rank.keptAs = paths.at(i);
  }
  std::vector<Outcome> outcomes = runTogether(runs, waits, tick_);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (const std::optional<RunError>& error = outcomes[i].error)
      fail(error->status, "{} ({}): {}", nameRanks({&job_.logs()[i]}), job_.logs()[i].path, error->message);
  }
  return outcomes;
}

std::vector<Outcome> JobReplay::keep(const Requests& requests, const std::map<std::size_t, std::string>& paths) const {
  std::list<UnfinishedFile> files;
  std::map<std::size_t, std::string> unfinished;
  for (const auto& [rank, path] : paths) unfinished[rank] = files.emplace_back(path).path();
  std::vector<Outcome> outcomes = run(requests, Exchange::Waits::ForSenders, unfinished);
  for (const UnfinishedFile& file : files) file.finish();
  return outcomes;
}

}  // namespace rewarp
