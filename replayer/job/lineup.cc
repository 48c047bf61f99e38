#include "replayer/job/lineup.h"

#include <fmt/format.h>

#include "format/model/endings.h"
#include "format/model/thresholds.h"
#include "replayer/job/mismatches.h"
#include "replayer/job/rank_hangs.h"

namespace rewarp {
namespace {

constexpr std::size_t kMostLateRanks = 3;

// The worst of each of the latest few. All ranks wait where one is late, so the others' calls after that are not.
void noteLateRanks(const JobTraces& job, std::vector<std::string>& notes) {
  struct Late {
    std::uint32_t milliseconds = 0;
    Side side;
    std::uint64_t sequence = 0;
  };
  std::map<const RankLog*, Late> worst;
  for (const Channel& channel : job.channels()) {
    if (channel.isPointToPoint()) continue;
    job.pool().forEachArrival(channel.communicator, [&](CallNumber number, const Arrival& arrival) {
      const Late late{arrival.last - arrival.first, {channel, arrival.lastRank}, number.sequence};
      if (std::chrono::milliseconds(late.milliseconds) < thresholds::kLateRank) return;
      const JobTraces::Member member = job.member(late.side);
      if (member.calls->holds(late.sequence) && late.milliseconds > worst[member.log].milliseconds)
        worst[member.log] = late;
    });
  }
  std::vector<Late> sorted;
  sorted.reserve(worst.size());
  for (const auto& [log, late] : worst) sorted.push_back(late);
  std::ranges::stable_sort(sorted, std::greater(), &Late::milliseconds);
  for (const Late& late : std::span(sorted).first(std::min(sorted.size(), kMostLateRanks))) {
    const Signature& call = job.pool()[job.member(late.side).calls->at(late.sequence)];
    notes.push_back(fmt::format("{} came {:.1f} s late to {}, the {}{}", job.nameOf({late.side}),
                                static_cast<double>(late.milliseconds) / std::milli::den,
                                nameOf(CallNumber{late.side.channel, late.sequence}), call.description,
                                call.origin.empty() ? "" : " from " + call.origin));
  }
}

}  // namespace

Lineup lineUp(const JobTraces& job) {
  Lineup lineup{findMismatches(job), {}};
  if (lineup.findings.empty()) lineup.findings = findHangsOfRanks(job);
  for (Finding& finding : lineup.findings) finding.key = finding.summary;

  if (const std::string missing = job.nameMissing(); !missing.empty())
    lineup.notes.push_back(fmt::format("there is no trace of {}, so the rest are judged alone", missing));
  std::vector<const RankLog*> cut;
  for (const RankLog& log : job.logs()) {
    if (!log.isConclusive() && job.logs().size() > 1) cut.push_back(&log);
  }
  if (!cut.empty())
    lineup.notes.push_back(
        fmt::format("the trace of {} is cut short, so a call that it lacks may have been made", nameRanks(cut)));
  noteLateRanks(job, lineup.notes);
  return lineup;
}

}  // namespace rewarp
