#pragma once

#include <optional>

#include "replayer/analysis/report.h"
#include "replayer/fuzz/suppressions.h"
#include "tools/reports/console.h"

namespace rewarp {

// What one of several traces showed.
struct TraceResult {
  std::string path;
  std::string id;
  std::optional<std::uint32_t> rank;
  std::string digest;
  std::uint64_t checked = 0;
  std::uint64_t differing = 0;
  std::uint64_t rounding = 0;
};

struct ReportContext {
  std::string engine;
  std::optional<std::uint64_t> seed;
  std::string stopReason;
  bool fuzzed = false;
  std::string schedule{};                 // of a replay: its path, or empty if it was not saved
  std::vector<std::string> keptTraces{};  // of live runs that failed
  std::string traceId{};                  // empty for a live program, or for several
  std::vector<TraceResult> traces{};
  std::vector<Finding> known{};  // that --baseline took out of the report
  std::vector<Suppressions::Entry> suppressions{};
};

// A hang or fault is what the user came for, and other bytes before it may be a mere consequence of timing.
void putDivergencesLast(std::vector<Finding>& findings);

void printReport(const Report& report, const ReportContext& context, bool json);
Json reportJson(const Report& report, const ReportContext& context);
Json findingJson(const Finding& finding);
std::vector<std::string> findingLines(const Finding& finding);
// That shows it again; empty if it has no schedule.
std::string commandOf(const Finding& finding);

}  // namespace rewarp
