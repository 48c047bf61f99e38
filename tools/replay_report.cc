#include "tools/replay_report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "format/model/names.h"
#include "tools/console.h"

namespace rewarp {
namespace {

Json textOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace

void printTextReport(const Report& report, const ReplayContext& context) {
  for (const Finding& finding : report.findings) {
    print(fmt::format("{} ({}): {}", finding.kind, finding.certainty, finding.summary));
    for (const Site& site : finding.sites) print("  " + site.description);
    if (context.schedule.empty()) continue;
    print(fmt::format("  see it again: rewarp replay {} --schedule {}", shellWord(context.trace),
                      shellWord(context.schedule)));
  }
  for (const std::string& note : report.notes) print("note: " + note);
  print(fmt::format("{} steps; {} outputs checked: {} equal, {} differing, {} rounding; digest {}", report.steps,
                    report.checked, report.checked - report.differing - report.rounding, report.differing,
                    report.rounding, report.digest));
}

void printJsonReport(const Report& report, const ReplayContext& context) {
  Json findings = Json::array();
  for (const Finding& finding : report.findings) {
    Json sites = Json::array();
    for (const Site& site : finding.sites) {
      sites.push_back(
          {{"kernel", site.kernel}, {"file", site.file}, {"line", site.line}, {"operation", site.operation}});
    }
    findings.push_back({{"kind", finding.kind},
                        {"certainty", finding.certainty},
                        {"summary", finding.summary},
                        {"schedule", textOrNull(context.schedule)},
                        {"sites", sites}});
  }
  printJson({{"engine", report.schedule.engine},
             {"runs", 1},
             {"seed", context.seed ? Json(*context.seed) : Json()},
             {"steps", report.steps},
             {"digest", report.digest},
             {"outputs", {{"checked", report.checked}, {"differing", report.differing}, {"rounding", report.rounding}}},
             {"findings", findings},
             {"notes", report.notes},
             {"stopped", textOrNull(context.stopReason)}});
}

}  // namespace rewarp
