#pragma once

#include <filesystem>
#include <optional>

#include "replayer/report.h"

namespace rewarp {

struct ReportContext {
  std::string engine;
  std::optional<std::uint64_t> seed;
  std::string stopReason;
  bool fuzzed = false;
  std::string schedule{};                 // of a replay: its path, or empty if it was not saved
  std::vector<std::string> keptTraces{};  // of live runs that failed
};

void printReport(const Report& report, const ReportContext& context, bool json);

// These return the path, or say why not and return none: a schedule that cannot be saved must not cost the report.
std::string saveSchedule(const Schedule& schedule, const std::filesystem::path& path);
std::string saveScheduleIn(const Schedule& schedule, const std::filesystem::path& folder, const std::string& kind);

}  // namespace rewarp
