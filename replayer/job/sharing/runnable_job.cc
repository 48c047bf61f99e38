#include "replayer/job/sharing/runnable_job.h"

#include <fmt/core.h>

#include "format/base/error.h"
#include "replayer/job/sharing/joint_trace.h"

namespace rewarp {
namespace {

using SharingGroup = std::vector<const RankLog*>;
using Starts = std::vector<TraceStart>;

// A process that shares nothing is one by itself.
std::vector<SharingGroup> sharingGroupsOf(const JobTraces& job) {
  std::multimap<std::uint64_t, const RankLog*> holders;
  for (const RankLog& log : job.logs()) {
    for (const std::uint64_t key : log.sharedKeys) holders.emplace(key, &log);
  }
  std::vector<SharingGroup> groups;
  std::set<const RankLog*> placed;
  for (const RankLog& log : job.logs()) {
    if (!placed.insert(&log).second) continue;
    SharingGroup& group = groups.emplace_back(1, &log);
    for (std::size_t i = 0; i < group.size(); ++i) {
      for (const std::uint64_t key : group[i]->sharedKeys) {
        while (const auto holder = holders.extract(key)) {
          if (placed.insert(holder.mapped()).second) group.push_back(holder.mapped());
        }
      }
    }
    std::ranges::sort(group);
  }
  return groups;
}

// On the host's clock. It is 0 for a trace that starts with its program.
std::uint64_t startTimeOf(const RankLog& log, TraceStart start) {
  const TraceReader trace(log.path, start);
  std::uint64_t time = 0;
  trace.forEachOperation([&](const RecordedOp& op) {
    if (op.get().isMemory()) time = trace.header().getStartedMonotonicNs() + op.stamp.exit;
    return op.id < trace.header().getFirstOperation();
  });
  return time;
}

// In the order of preference. Each takes one snapshot, and of every other process the next.
std::vector<Starts> startsToTry(const JobTraces& job, const SharingGroup& group, TraceStart preferred) {
  if (const Starts ofJob = job.chooseStarts(preferred); job.hasCommunicators() && !ofJob.empty()) {
    Starts starts;
    for (const RankLog* log : group) starts.push_back(ofJob[log - job.logs().data()]);
    return {starts};
  }
  std::vector<std::uint64_t> firsts;
  std::set<std::uint64_t> moments;
  for (const RankLog* log : group) {
    moments.insert(firsts.emplace_back(startTimeOf(*log, TraceStart::First)));
    if (log->hasLatestSnapshot) moments.insert(startTimeOf(*log, TraceStart::Latest));
  }
  std::vector<Starts> all;
  for (const std::uint64_t moment : moments) {
    Starts starts;
    for (const std::uint64_t first : firsts) starts.push_back(first >= moment ? TraceStart::First : TraceStart::Latest);
    if (all.empty() || all.back() != starts) all.push_back(std::move(starts));
  }
  if (preferred == TraceStart::Latest) std::ranges::reverse(all);
  return all;
}

std::string joinGroup(const SharingGroup& group, const std::vector<Starts>& choices,
                      const std::filesystem::path& folder, std::vector<std::string>& notes) {
  for (auto starts = choices.begin();; ++starts) {
    try {
      Sharers sharers(group, *starts);
      std::string path = writeJointTrace(sharers, folder);
      if (std::ranges::any_of(sharers.all(), &Relocation::movesLowAddresses, &Sharer::relocation)) {
        notes.push_back(
            fmt::format("low addresses of {} collide, and were moved. A number that looks like one is moved too, which "
                        "would show as a divergence",
                        nameRanks(group)));
      }
      return path;
    } catch (const Error& error) {
      if (error.status() != Status::CannotRun || std::next(starts) == choices.end()) throw;
    }
  }
}

}  // namespace

RunnableJob::RunnableJob(const JobTraces& recorded, TraceStart preferred,
                         const std::function<std::filesystem::path()>& folder)
    : recorded_(&recorded) {
  std::vector<std::string> paths;
  for (const SharingGroup& group : sharingGroupsOf(recorded)) {
    if (group.size() > 1) {
      try {
        paths.push_back(joinGroup(group, startsToTry(recorded, group, preferred), folder(), notes_));
        notes_.push_back(fmt::format(
            "{} share memory or events, and run as one trace, in the recorded order of their calls", nameRanks(group)));
        continue;
      } catch (const Error& error) {
        if (error.status() != Status::CannotRun) throw;
        notes_.push_back(
            fmt::format("{} share memory or events, but cannot run together: {}", nameRanks(group), error.what()));
      }
    }
    for (const RankLog* log : group) paths.push_back(log->path);
  }
  if (paths.size() < recorded.logs().size()) joined_ = readJob(paths);
}

}  // namespace rewarp
