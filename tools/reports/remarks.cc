#include "tools/reports/remarks.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace rewarp {
namespace {

std::string endingOf(const Report& report, const ReportContext& context) {
  return context.stopReason.empty() ? report.coverage.ending : context.stopReason;
}

std::vector<std::string> gapsOf(const Report& report) {
  std::vector<std::string> gaps = report.coverage.gaps;
  if (report.coverage.lostRuns > 0)
    gaps.push_back(fmt::format("{} orders whose runs were lost", report.coverage.lostRuns));
  return gaps;
}

std::string whereIs(const Finding& finding) {
  std::vector<std::string> places;
  for (const Site& site : finding.sites) {
    const SourceLine& at = site.source.file.empty() ? site.python : site.source;
    const std::string place = fmt::format("{}:{}", at.file, at.line);
    if (!at.file.empty() && std::ranges::count(places, place) == 0) places.push_back(place);
  }
  return places.empty() ? "" : fmt::format(" at {}", fmt::join(places, " and "));
}

}  // namespace

std::vector<std::string> remarksOn(const Report& report, const ReportContext& context) {
  const Coverage& coverage = report.coverage;
  std::vector<std::string> lines;
  std::ranges::transform(report.notes, std::back_inserter(lines),
                         [](const std::string& note) { return "note: " + note; });
  for (const Finding& finding : report.suppressed)
    lines.push_back(fmt::format("suppressed: a {}{}: {}", nameOf(finding.kind()), whereIs(finding), finding.summary));
  std::string checked = fmt::format("checked: {} outputs of {} kernels in {} launches, on the {} engine",
                                    report.checked, coverage.kernels, coverage.launches, context.engine);
  if (!coverage.levels.empty()) {
    checked +=
        fmt::format("; the levels {}; the footprints of {} kernels and the threads of {}",
                    fmt::join(coverage.levels, ", "), coverage.kernelsWithFootprints, coverage.kernelsCheckedInside);
  }
  lines.push_back(std::move(checked));
  for (const std::string& gap : gapsOf(report)) lines.push_back("not checked: " + gap);
  lines.push_back("ended: " + endingOf(report, context));
  return lines;
}

Json coverageJson(const Report& report, const ReportContext& context) {
  const Coverage& coverage = report.coverage;
  Json suppressed = Json::array();
  for (const Finding& finding : report.suppressed) suppressed.push_back(findingJson(finding));
  return {{"checked",
           {{"levels", coverage.levels},
            {"kernels", coverage.kernels},
            {"launches", coverage.launches},
            {"kernels_with_footprints", coverage.kernelsWithFootprints},
            {"kernels_checked_inside", coverage.kernelsCheckedInside}}},
          {"not_checked", gapsOf(report)},
          {"suppressed_findings", suppressed},
          {"lost_runs", coverage.lostRuns},
          {"ended", endingOf(report, context)}};
}

}  // namespace rewarp
