#include "tools/reports/rank_timeline.h"

#include <filesystem>

#include "format/base/error.h"
#include "format/model/endings.h"
#include "replayer/job/rank_sites.h"
#include "tools/reports/ranks.h"

namespace rewarp {
namespace {

struct RankStep {
  std::uint64_t unixNs = 0;
  std::size_t lane = 0;
  std::size_t fromEnd = 0;  // 0 for where it stopped, and 1 for its last collective
  OpId operation = 0;
  std::string caption;
};

std::string captionOfEnd(const RankLog& log) {
  const std::string line = std::filesystem::path(lineOf(whereaboutsOf(log, ""))).filename();
  const bool isCut = log.ending.get().getKind() == schema::Ending::Kind::CUT;
  return (isCut ? "stopped" : describeEnding(log.ending.get())) + (line.empty() ? "" : " at " + line);
}

}  // namespace

RankTimeline::RankTimeline(const JobTraces& job, Json& sequences) : sequence_(sequences.size()) {
  const auto groups = groupRanks(job);
  Json sequence = {{"waits", Json::array()}};
  std::vector<RankStep> steps;
  for (std::size_t lane = 0; lane < groups.size(); ++lane) {
    const RankLog& log = *groups[lane].front();
    sequence["lanes"].push_back(nameRanks(groups[lane]));
    for (std::size_t fromEnd = log.recent.size(); const RecentCollective& call : log.recent)
      steps.push_back({call.unixNs, lane, fromEnd--, call.operation, job.pool()[call.signature].description});
    steps.push_back({UINT64_MAX, lane, 0, 0, captionOfEnd(log)});
  }
  std::ranges::stable_sort(steps, {}, &RankStep::unixNs);
  OpId previous = 0;
  for (const RankStep& step : steps) {
    for (const RankLog* log : groups[step.lane]) {
      if (step.fromEnd > log->recent.size()) continue;
      stepOf_[{log->rank, step.fromEnd == 0 ? 0 : log->recent[log->recent.size() - step.fromEnd].operation}] = steps_;
    }
    sequence["lane"].push_back(step.lane);
    sequence["caption"].push_back(steps_++);
    sequence["captions"].push_back(step.caption);
    sequence["operationDelta"].push_back(
        static_cast<std::int64_t>(step.operation - std::exchange(previous, step.operation)));
  }
  sequences.push_back(std::move(sequence));
}

Json RankTimeline::marking(const std::vector<Site>& sites) const {
  Json marks = Json::array();
  for (const Site& site : sites) {
    auto step = stepOf_.find({site.rank, site.operation});
    if (step == stepOf_.end()) step = stepOf_.find({site.rank, 0});
    marks.push_back(step == stepOf_.end() ? Json() : Json(step->second));
  }
  return {{"title", "The last collectives of all ranks"},
          {"tone", sites.empty() ? "plain" : "failing"},
          {"sequence", sequence_},
          {"runs", {0, steps_}},
          {"marks", marks},
          {"edge", false}};
}

bool isBetweenRanks(const SavedFinding& saved) {
  const std::optional<HangCause> cause = saved.finding.get<HangDetails>().cause;
  const bool isOfRanks = cause == HangCause::AbsentRank || cause == HangCause::CollectiveOrder ||
                         cause == HangCause::StuckRank || cause == HangCause::StalledCollective;
  return saved.command.empty() && (isOfRanks || saved.finding.kind() == FindingKind::Mismatch);
}

const RankTimeline& RankTimelines::of(const JobTraces& job) {
  const auto idOf = [](const RankLog& log) { return text(log.header.get().getTraceId()); };
  std::shared_ptr<const RankTimeline>& timeline = byTraceId_[idOf(job.logs().front())];
  if (timeline) return *timeline;
  timeline = std::make_shared<const RankTimeline>(job, sequences_);
  for (const RankLog& log : job.logs()) byTraceId_.try_emplace(idOf(log), timeline);
  return *timeline;
}

const RankTimeline& RankTimelines::of(const SavedFinding& saved) {
  const std::string id(withoutStartMark(saved.traceId));
  if (byTraceId_.contains(id)) return *byTraceId_.at(id);
  const std::string& path = saved.finding.reproducer.tracePath;
  if (path.empty()) fail(Status::Usage, "its traces are no longer where they were");
  const ReportInputs beside({std::filesystem::absolute(path).parent_path().string()});
  for (const SortedTraces sorted = sortIntoJobs(beside.traces); const JobTraces& job : sorted.jobs) {
    if (job.hasCommunicators()) of(job);
  }
  if (!byTraceId_.contains(id)) fail(Status::BadFile, "{} has been recorded again since", path);
  return *byTraceId_.at(id);
}

}  // namespace rewarp
