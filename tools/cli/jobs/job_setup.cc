#include "tools/cli/jobs/job_setup.h"

#include "format/base/words.h"
#include "replayer/fuzz/capacity.h"
#include "replayer/job/lineup.h"
#include "tools/cli/common/trace_list.h"
#include "tools/reports/console.h"

namespace rewarp {
namespace {

const RankLog* logOfRank(const JobTraces& job, std::uint64_t rank) {
  const auto found =
      std::ranges::find_if(job.logs(), [&](const RankLog& log) { return std::ranges::count(log.ranks(), rank) > 0; });
  return found == job.logs().end() ? nullptr : &*found;
}

}  // namespace

JobReplay prepareJob(const JobTraces& job, const EngineFlags& flags, EngineKind engine, const Schedule& schedule,
                     std::function<void()> tick) {
  std::vector<int> devices;
  if (capabilitiesOf(engine).usesGpu && !flags.namesDevice()) {
    // Another kind may round otherwise.
    const std::vector<std::string>& gpus = visibleGpus();
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      if (gpus[i] == gpus.front()) devices.push_back(static_cast<int>(i));
    }
  }
  return {job, flags.optionsToFollow(schedule, engine), std::move(devices), std::move(tick)};
}

std::vector<RunnableJob> runnableJobs(const SortedTraces& traces, const EngineFlags& flags) {
  std::vector<RunnableJob> jobs;
  jobs.reserve(traces.jobs.size());
  for (const JobTraces& job : traces.jobs)
    jobs.emplace_back(job, flags.startFor(), [&] { return std::filesystem::path(flags.out()) / "ranks"; });
  return jobs;
}

std::optional<std::size_t> rankOfSchedule(const JobTraces& job, const Schedule& schedule) {
  for (const RankLog& log : job.logs()) {
    if (withoutStartMark(text(log.header.get().getTraceId())) == withoutStartMark(schedule.traceId))
      return &log - job.logs().data();
  }
  return std::nullopt;
}

std::map<std::size_t, std::string> pathsOfRanks(const JobTraces& job, const std::set<std::size_t>& ranks,
                                                const std::filesystem::path& folder, const std::string& order) {
  std::filesystem::create_directories(folder / "ranks");
  std::map<std::size_t, std::string> paths;
  for (const std::size_t place : ranks) {
    const RankLog& log = job.logs()[place];
    const std::uint64_t id = hash64(bytesOfText(text(log.header.get().getTraceId()) + order));
    paths[place] =
        folder / "ranks" / fmt::format("{}-{:08x}.rwt", log.rank ? "rank" + log.label() : "process", id >> 32);
  }
  return paths;
}

ChosenRank::ChosenRank(const std::vector<std::string>& given, std::optional<std::uint64_t> rank,
                       const Schedule& schedule, TraceStart start)
    : traces_(sortIntoJobs(listTraces(given))), schedule_(schedule) {
  std::ranges::for_each(traces_.notes, say);
  std::vector<const JobTraces*> fitting;
  for (const JobTraces& job : traces_.jobs) jobs_.emplace_back(job, start, [&] { return scratchFolder(); });
  for (const RunnableJob& runnable : jobs_) {
    std::ranges::for_each(runnable.notes(), say);
    const JobTraces& job = runnable.traces();
    const bool fits = !schedule.traceId.empty() ? rankOfSchedule(job, schedule).has_value()
                                                : !rank || logOfRank(job, *rank) != nullptr;
    if (fits) fitting.push_back(&job);
  }
  if (fitting.empty() && !schedule.traceId.empty()) fail(Status::BadFile, "the schedule is of none of these traces");
  if (fitting.empty()) fail(Status::Usage, "there is no trace of rank {}", rank.value_or(0));
  if (fitting.size() > 1) {
    fail(Status::Usage, "{} and {} are not of one job: give the traces of one", fitting[0]->logs().front().path,
         fitting[1]->logs().front().path);
  }
  job_ = fitting.front();
  if (rank) {
    choose(*rank);
  } else if (const auto scheduled = rankOfSchedule(*job_, schedule)) {
    place_ = *scheduled;
  } else if (const Lineup lineup = lineUp(*job_); !lineup.findings.empty()) {
    choose(*std::ranges::find(job_->logs(), lineup.findings.front().reproducer.tracePath, &RankLog::path));
  }
}

const std::string& ChosenRank::scratchFolder() {
  if (!scratch_) scratch_.emplace(TemporaryPath::makeFolder());
  return scratch_->path();
}

void ChosenRank::choose(std::uint64_t rank) {
  const RankLog* found = logOfRank(*job_, rank);
  if (found == nullptr) fail(Status::Usage, "there is no trace of rank {}", rank);
  choose(*found);
}

void ChosenRank::keepAs(const std::string& path, const EngineFlags& flags, EngineKind engine) const {
  const JobReplay replay = prepareJob(*job_, flags, engine, schedule_);
  say(fmt::format("replaying {} on {}, to learn what {} receives",
                  counted(job_->logs().size(), "trace", "traces together"), capabilitiesOf(engine).title,
                  nameRanks({&log()})));
  const std::vector<Outcome> outcomes = replay.keep(replay.recordedOrder(), {{place_, path}});
  if (const OpId stuck = outcomes[place_].report.unanswered) {
    say(fmt::format("operation {} of {} never ends, so the values that it and later collectives write are made up",
                    stuck, nameRanks({&log()})));
  }
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (i != place_ && outcomes[i].hasSymptom()) {
      say(fmt::format("{} has a {}, so what it sends may not be what it sent in the recording",
                      nameRanks({&job_->logs()[i]}), nameOf(outcomes[i].report.findings.back().kind())));
    }
  }
}

std::string ChosenRank::keep(const EngineFlags& flags, EngineKind engine) {
  if (job_->logs().size() == 1) return log().path;
  std::string path = pathsOfRanks(*job_, {place_}, scratchFolder()).at(place_);
  if (!std::filesystem::exists(path)) keepAs(path, flags, engine);
  return path;
}

}  // namespace rewarp
