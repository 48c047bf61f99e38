#include "tools/reports/job_report.h"

#include <fmt/format.h>

#include "replayer/fuzz/coverage.h"
#include "replayer/values/nan_check.h"
#include "tools/reports/gathered.h"

namespace rewarp {

void JobReport::RankTexts::add(const std::string& text, const RankLog& log) {
  if (text.empty()) return;
  const auto known = std::ranges::find(texts_, text, &std::pair<std::string, Ranks>::first);
  (known != texts_.end() ? *known : texts_.emplace_back(text, Ranks())).second.push_back(&log);
}

void JobReport::RankTexts::removeThoseStarting(std::string_view start) {
  std::erase_if(texts_, [&](const auto& entry) { return entry.first.starts_with(start); });
}

std::vector<std::string> JobReport::RankTexts::lines(std::size_t allRanks) const {
  std::vector<std::string> all;
  all.reserve(texts_.size());
  for (const auto& [text, ranks] : texts_)
    all.push_back(ranks.size() >= allRanks ? text : fmt::format("on {}, {}", nameRanks(ranks), text));
  return all;
}

void JobReport::addRank(const RankLog& log, Report report, const std::string& stopReason) {
  traces_.push_back({log.path, text(log.header.get().getTraceId()), log.rank, report.digest, report.checked,
                     report.differing, report.rounding});
  for (const auto count : {&Report::checked, &Report::differing, &Report::rounding, &Report::unchecked, &Report::steps})
    report_.*count += report.*count;
  Coverage& coverage = report_.coverage;
  for (const auto count : {&Coverage::kernels, &Coverage::launches, &Coverage::kernelsWithFootprints,
                           &Coverage::kernelsCheckedInside, &Coverage::lostRuns})
    coverage.*count += report.coverage.*count;
  std::ranges::move(report.coverage.handedOver, std::back_inserter(coverage.handedOver));
  if (coverage.levels.size() < report.coverage.levels.size()) coverage.levels = report.coverage.levels;
  for (const std::string& note : report.notes) notes_.add(note, log);
  for (const std::string& gap : report.coverage.gaps) gaps_.add(gap, log);
  endings_.add(report.coverage.ending, log);
  stops_.add(stopReason, log);
  std::ranges::move(report.suppressed, std::back_inserter(report_.suppressed));

  for (Finding& finding : report.findings) {
    const std::string fingerprint = fingerprintOf(finding);
    // Two findings of one rank are two, however alike.
    std::string key = fingerprint;
    while (places_.contains(key) && places_.at(key).second.back() == &log) key += '+';
    const auto [place, isNew] = places_.try_emplace(key, report_.findings.size(), Ranks());
    place->second.second.push_back(&log);
    if (isNew) {
      report_.findings.push_back(std::move(finding));
    } else if (Finding& known = report_.findings[place->second.first]; finding.certainty < known.certainty) {
      known = std::move(finding);
    }
  }
}

void JobReport::addFinding(const JobTraces& job, Finding finding) {
  std::string& id = finding.reproducer.schedule.traceId;
  for (const RankLog& log : job.logs()) {
    if (id.empty() && log.path == finding.reproducer.tracePath) id = text(log.header.get().getTraceId());
  }
  report_.findings.push_back(std::move(finding));
}

void JobReport::addJob(const RunnableJob& runnable) {
  std::ranges::copy(runnable.notes(), std::back_inserter(report_.notes));
  const JobTraces& job = runnable.recorded();
  if (!job.hasCommunicators()) return;
  Lineup lineup = lineUp(job);
  const auto isShown = [&](const Finding& finding) {
    return finding.kind() == FindingKind::Hang && std::ranges::any_of(places_, [&](const auto& entry) {
             const auto& [place, ranks] = entry.second;
             return report_.findings[place].isHangOrFault() &&
                    std::ranges::count(ranks, finding.reproducer.tracePath, &RankLog::path) > 0;
           });
  };
  if (!lineup.findings.empty()) notes_.removeThoseStarting(kEndedInHang);
  for (Finding& finding : lineup.findings) {
    if (!isShown(finding)) addFinding(job, std::move(finding));
  }
  std::ranges::move(lineup.notes, std::back_inserter(report_.notes));
}

Report JobReport::finish(ReportContext& context) {
  const std::size_t ranks = traces_.size();
  for (const auto& [key, entry] : places_) {
    if (ranks > 1) report_.findings[entry.first].summary += fmt::format(" ({})", nameRanks(entry.second));
  }
  dropNansOfOtherRanks(report_.findings);
  report_.runs = runs_;
  Hasher digest;
  for (const TraceResult& trace : traces_) digest.add(bytesOfText(trace.digest));
  report_.digest = ranks == 1 ? traces_.front().digest : fmt::format("{:016x}", digest.value());
  std::ranges::move(notes_.lines(ranks), std::back_inserter(report_.notes));
  gaps_.removeThoseStarting(kGapOfValues);
  report_.coverage.gaps = gapsOfValues(report_);
  std::ranges::move(gaps_.lines(ranks), std::back_inserter(report_.coverage.gaps));
  report_.coverage.ending = fmt::format("{}", fmt::join(endings_.lines(ranks), "; "));
  if (context.stopReason.empty()) context.stopReason = fmt::format("{}", fmt::join(stops_.lines(ranks), "; "));
  context.traces = std::move(traces_);
  context.traceId.clear();
  return std::move(report_);
}

}  // namespace rewarp
