#include "tools/reports/remarks.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/core/program.h"

namespace rewarp {
namespace {

constexpr std::size_t kHandOversListed = 12;

std::string endingOf(const Report& report, const ReportContext& context) {
  return context.stopReason.empty() ? report.coverage.ending : context.stopReason;
}

std::vector<std::string> gapsOf(const Report& report) {
  std::vector<std::string> gaps = report.coverage.gaps;
  if (report.coverage.lostRuns > 0)
    gaps.push_back(
        fmt::format("{} lost", counted(report.coverage.lostRuns, "order whose run was", "orders whose runs were")));
  return gaps;
}

std::string describeHandOver(const LaunchCheck& check) {
  return fmt::format("{}, {}{}: {} {}, in {}{}{}", briefName(check.kernel), nameOf(check.launch),
                     check.alike > 1 ? fmt::format(", for {} launches of its shape", check.alike) : "",
                     check.blocksRun < check.blocks ? fmt::format("{} of", check.blocksRun) : "all",
                     counted(check.blocks, "block"), counted(check.orders, "order"),
                     check.shortfall.empty() ? "" : ", and not to the end: ", check.shortfall);
}

// Those that fell short come first, so that a long list does not hide them.
std::vector<std::string> linesOfHandOvers(std::vector<LaunchCheck> checks) {
  std::erase_if(checks, [](const LaunchCheck& check) { return check.blocksRun == 0; });
  std::ranges::stable_sort(checks, {}, [](const LaunchCheck& check) {
    return std::pair(check.shortfall.empty(), check.blocksRun == check.blocks);
  });
  std::vector<std::string> lines;
  for (const LaunchCheck& check : std::span(checks).first(std::min(checks.size(), kHandOversListed)))
    lines.push_back("on the CPU engine: " + describeHandOver(check));
  if (checks.size() > lines.size())
    lines.push_back(fmt::format("on the CPU engine: {}, which --json lists",
                                counted(checks.size() - lines.size(), "more launch", "more launches")));
  return lines;
}

Json jsonOfHandOvers(const std::vector<LaunchCheck>& checks) {
  Json list = Json::array();
  for (const LaunchCheck& check : checks) {
    list.push_back({{"kernel", check.kernel},
                    {"operation", check.launch.operation},
                    {"node", check.launch.node == kNoNode ? Json() : Json(check.launch.node)},
                    {"launches", check.alike},
                    {"blocks", check.blocks},
                    {"blocks_run", check.blocksRun},
                    {"orders", check.orders},
                    {"shortfall", check.shortfall.empty() ? Json() : Json(check.shortfall)}});
  }
  return list;
}

}  // namespace

std::string whereIs(const Finding& finding) {
  std::vector<std::string> places;
  for (const Site& site : finding.sites) {
    const SourceLine& at = site.source.file.empty() ? site.python : site.source;
    const std::string place = fmt::format("{}:{}", at.file, at.line);
    if (!at.file.empty() && std::ranges::count(places, place) == 0) places.push_back(place);
  }
  return places.empty() ? "" : fmt::format(" at {}", fmt::join(places, " and "));
}

std::string remarkOnUnused(const Suppressions::Entry& entry) {
  return fmt::format("unused suppression: line {} matched nothing: {}", entry.line, entry.text);
}

std::vector<std::string> remarksOn(const Report& report, const ReportContext& context) {
  const Coverage& coverage = report.coverage;
  std::vector<std::string> lines;
  std::ranges::transform(report.notes, std::back_inserter(lines),
                         [](const std::string& note) { return "note: " + note; });
  for (const Finding& finding : report.suppressed)
    lines.push_back(fmt::format("suppressed: a {}{}: {}", nameOf(finding.kind()), whereIs(finding), finding.summary));
  for (const Suppressions::Entry& entry : context.suppressions) {
    if (!entry.isUsed) lines.push_back(remarkOnUnused(entry));
  }
  for (const Finding& finding : context.known)
    lines.push_back(fmt::format("known: {}{}: {}", nameOf(finding.kind()), whereIs(finding), finding.summary));
  std::string checked = fmt::format("checked: {} of {} in {}, on the {} engine", counted(report.checked, "output"),
                                    counted(coverage.kernels, "kernel"),
                                    counted(coverage.launches, "launch", "launches"), context.engine);
  if (!coverage.levels.empty()) {
    checked +=
        fmt::format("; the levels {}; the footprints of {} and the threads of {}", fmt::join(coverage.levels, ", "),
                    counted(coverage.kernelsWithFootprints, "kernel"), coverage.kernelsCheckedInside);
  }
  lines.push_back(std::move(checked));
  std::ranges::move(linesOfHandOvers(coverage.handedOver), std::back_inserter(lines));
  for (const std::string& gap : gapsOf(report)) lines.push_back("not checked: " + gap);
  lines.push_back("ended: " + endingOf(report, context));
  return lines;
}

Json coverageJson(const Report& report, const ReportContext& context) {
  const Coverage& coverage = report.coverage;
  Json suppressed = Json::array();
  for (const Finding& finding : report.suppressed) suppressed.push_back(findingJson(finding));
  Json known = Json::array();
  for (const Finding& finding : context.known) known.push_back(findingJson(finding));
  Json unused = Json::array();
  for (const Suppressions::Entry& entry : context.suppressions) {
    if (!entry.isUsed) unused.push_back({{"line", entry.line}, {"entry", entry.text}});
  }
  return {{"checked",
           {{"levels", coverage.levels},
            {"kernels", coverage.kernels},
            {"launches", coverage.launches},
            {"kernels_with_footprints", coverage.kernelsWithFootprints},
            {"kernels_checked_inside", coverage.kernelsCheckedInside}}},
          {"hand_over", jsonOfHandOvers(coverage.handedOver)},
          {"not_checked", gapsOf(report)},
          {"suppressed_findings", suppressed},
          {"unused_suppressions", unused},
          {"known_findings", known},
          {"lost_runs", coverage.lostRuns},
          {"ended", endingOf(report, context)}};
}

}  // namespace rewarp
