// What a campaign has to say, at any point of it.
#include <fmt/format.h>

#include "format/base/words.h"
#include "replayer/analysis/divergence.h"
#include "replayer/analysis/order_findings.h"
#include "replayer/fuzz/campaign.h"
#include "replayer/fuzz/coverage.h"
#include "replayer/fuzz/known_races.h"

namespace rewarp {
namespace {

constexpr std::size_t kDroppedConflictsNamed = 20;

std::string describeDropped(const Finding& conflict, const std::string& why) {
  std::vector<std::string> sides;
  for (const Site& site : conflict.sites) {
    const std::string line = site.gpuThread && !site.gpuThread->file.empty()
                                 ? fmt::format(" at {}:{}", site.source.file, site.source.line)
                                 : "";
    sides.push_back(fmt::format("the {}{} in {}", nameOf(site.access), line, site.description));
  }
  return fmt::format("not reported: {}, since {}", fmt::join(sides, " and "), why);
}

// A race or an order that is found in a kernel says why it varies.
void dropExplainedVariation(std::vector<Finding>& findings) {
  std::set<std::string> explained;
  for (const Finding& finding : findings) {
    const bool isInOneLaunch = !finding.sites.empty() && finding.sites.front().work() == finding.sites.back().work();
    if (isInOneLaunch && (finding.kind() == FindingKind::Race || finding.kind() == FindingKind::OrderDependent))
      explained.insert(keyOfVaryingKernel(finding.sites.front().kernel));
  }
  std::erase_if(findings, [&](const Finding& finding) { return explained.contains(finding.key); });
}

// Another order may make a block end before the access that was found to be undefined.
void dropFaultsOfUndefinedUses(std::vector<Finding>& findings) {
  std::vector<Site> uses;
  for (const Finding& finding : findings) {
    if (finding.kind() == FindingKind::Undefined) uses.push_back(finding.sites.front());
  }
  std::erase_if(findings, [&](const Finding& finding) {
    if (finding.kind() != FindingKind::Fault || finding.occurrences.firstRun == 1 || finding.sites.empty())
      return false;
    const Site& site = finding.sites.front();
    return site.source.line != 0 && std::ranges::any_of(uses, [&](const Site& use) {
             return use.source == site.source && use.kernel == site.kernel;
           });
  });
}

}  // namespace

void Campaign::reportEntries(Report& report) const {
  std::vector<std::string> dropped;
  std::uint64_t left = 0;
  for (const Entry& entry : state_.entries) {
    const Candidate& candidate = entry.candidate;
    const bool isConfirmed = entry.evidence == Evidence::Confirmed;
    if (!candidate.isInsideKernel() && entry.evidence == Evidence::Tried) {
      dropped.push_back(describeDropped(candidate.finding, "one waited for a flag that the other leads to"));
    } else if (isAsMeant(candidate)) {
      dropped.push_back(
          describeDropped(candidate.finding, candidate.doubt + ", and any order of the turns is allowed"));
    } else if (candidate.needsSymptom && !isConfirmed && engine().runsKernels) {
      dropped.push_back(
          describeDropped(candidate.finding,
                          fmt::format("{}, and {}", candidate.doubt.empty() ? "flags may order them" : candidate.doubt,
                                      entry.evidence == Evidence::None ? "no run tried the other order"
                                                                       : "the other order did no harm")));
    } else if (isLeftToOtherShards(entry)) {
      ++left;
    } else if (Finding& finding = report.findings.emplace_back(candidate.finding);
               finding.certainty == Certainty::Confirmed) {
      finding.certainty =
          candidate.needsSymptom && !engine().runsKernels ? Certainty::Possible : candidate.certainty(isConfirmed);
    }
  }
  if (!dropped.empty()) {
    report.notes.push_back(fmt::format(
        "{} reported{}", counted(dropped.size(), "conflict is not", "conflicts are not"),
        dropped.size() > kDroppedConflictsNamed ? fmt::format("; the first {} follow", kDroppedConflictsNamed) : ""));
    dropped.resize(std::min(dropped.size(), kDroppedConflictsNamed));
    report.notes.insert(report.notes.end(), dropped.begin(), dropped.end());
  }
  if (left > 0)
    report.notes.push_back(
        counted(left, "conflict is left to the shard that tries it", "conflicts are left to the shards that try them"));
}

void Campaign::reportChecks(Report& report) const {
  CheckResult checked = state_.checked;
  // A hand-over may have found the same overrun, and knows its source line better.
  std::erase_if(checked.findings, [&](const Finding& finding) {
    return std::ranges::any_of(state_.handedOver.findings,
                               [&](const Finding& other) { return areOneBug(finding, other); });
  });
  addToReport(std::move(checked), report);
  if (state_.phase == Phase::Checking && engine().runsKernels)
    report.coverage.gaps.emplace_back("values, since their checks did not get to their end");
}

Coverage Campaign::coverage() const {
  if (baseline_ && options_.onlyChecks) return coverageOfCheck(*baseline_, state_.handedOver.checks);
  Coverage coverage;
  if (baseline_) {
    std::set<std::string> explored = state_.explored.avoided;
    explored.insert(kernelsOfOneThread_.begin(), kernelsOfOneThread_.end());
    for (const auto& [kernel, uses] : state_.explored.uses) {
      if (std::ranges::any_of(uses, std::identity())) explored.insert(kernel);
    }
    coverage = coverageOfCampaign(*baseline_, explored, state_.handedOver.checks);
  } else {
    coverage.gaps.emplace_back("anything, since not even the recorded order came to its end");
  }
  if (!flipsRaces())
    coverage.gaps.emplace_back("whether each race does harm: none was run the other way round on purpose");
  coverage.lostRuns = state_.lostRuns;
  if (runsLeft() == 0) {
    coverage.ending =
        fmt::format("the {} over", counted(options_.runs, "run that was asked for is", "runs that were asked for are"));
  } else if (!whyNoExploring_.empty()) {
    coverage.ending = "the recorded order hangs";
  } else {
    coverage.ending = engine().runsKernels ? "no new order was left to try" : "saved footprints allow only one run";
  }
  return coverage;
}

Report Campaign::report() const {
  Report report = baseline_ ? baseline_->recorded().report : Report();
  report.runs = state_.runs - state_.lostRuns;
  report.coverage = coverage();
  report.findings.clear();
  report.notes.insert(report.notes.end(), state_.notes.begin(), state_.notes.end());
  if (!whyNoExploring_.empty()) report.notes.push_back(whyNoExploring_);
  reportEntries(report);
  if (state_.failingRun) {
    const std::vector<Rule>& rules = shrunk_.empty() ? state_.failingRun->rules : shrunk_;
    Finding finding = describeOrder(program_, state_.failingRun->symptom, rules, {});
    finding.occurrences.firstRun = state_.runs;
    finding.reproducer.schedule = scheduleOf(rules);
    const bool lacksControl = !engine().isRepeatable && !finding.isHangOrFault();
    if (lacksControl || std::ranges::any_of(rules, &Rule::movesCalls)) finding.certainty = Certainty::Possible;
    if (!byKey_.contains(finding.key)) report.findings.push_back(std::move(finding));
  }
  dropFaultsOfUndefinedUses(report.findings);
  reportChecks(report);
  // The older version of schedules then means the same, and older releases read it.
  const bool lacksProxyFences =
      baseline_ && baseline_->isWatched() && !baseline_->recorded().hungOrFaulted() &&
      std::ranges::none_of(baseline_->seen(), [](const auto& entry) { return entry.second.issuesAsyncWork; });
  const auto looksInsideKernels = [](const Finding& finding) {
    return finding.reproducer.schedule.analyses.contains(Analysis::Kernels);
  };
  const bool mayShowSeveral = std::ranges::count_if(report.findings, looksInsideKernels) > 1;
  for (Finding& finding : report.findings) {
    Schedule& schedule = finding.reproducer.schedule;
    if (mayShowSeveral && looksInsideKernels(finding)) schedule.finding = hashOfKey(finding.key);
    schedule.traceId = text(program_.trace().header().getTraceId());
    schedule.engine = engine().name;
    if (lacksProxyFences) schedule.version = std::min(schedule.version, kRuleVersion);
    schedule.residentBlocks = replayOptions_.residentBlocks;
  }
  const auto isConfirmed = [](const Finding& finding) { return finding.certainty == Certainty::Confirmed; };
  std::ranges::stable_partition(report.findings, isConfirmed);
  if (baseline_) {
    if (options_.known != nullptr && baseline_->isWatched())
      excuseWrongOutputs(*baseline_, *options_.known, report.findings, baseline_->recorded().unequal, report);
    mergeRacesApart(*baseline_, options_.known, report.findings,
                    [&](const Finding& finding) { return suppressions_.suppresses(finding); });
  }
  // These are merged already, and have schedules of another engine.
  const CampaignState::HandedOver& handedOver = state_.handedOver;
  report.findings.insert(report.findings.begin(), handedOver.findings.begin(), handedOver.findings.end());
  report.notes.insert(report.notes.end(), handedOver.notes.begin(), handedOver.notes.end());
  dropExplainedVariation(report.findings);
  if (!handedOver.findings.empty()) std::ranges::stable_partition(report.findings, isConfirmed);
  const auto incomplete = [](const auto& entry) { return entry.second.incomplete; };
  if (const auto count = baseline_ ? std::ranges::count_if(baseline_->seen(), incomplete) : 0; count > 0) {
    report.notes.push_back(fmt::format("{} more than the analysis may remember, so races may have been missed",
                                       counted(count, "launch touches", "launches touch")));
  }
  return report;
}

}  // namespace rewarp
