// What `replay` and `fuzz` leave in their folder: a schedule for each finding, and a file of results for `report`.
#pragma once

#include <filesystem>

#include "replayer/fuzz/shard.h"
#include "tools/reports/replay_report.h"

namespace rewarp {

constexpr std::string_view kResultsExtension = ".results";
constexpr int kResultsVersion = 1;

struct PartOfCampaign {
  std::string id;  // equal for all its shards
  Shard shard;
};

// The same run again replaces its file.
struct RunName {
  std::string verb;
  std::string subject;  // a trace, or a live command
  std::string variant;
  std::optional<PartOfCampaign> campaign{};
};

// What cannot be saved must not cost the report, so these say why and go on. The first two return the path, or none.
std::string saveSchedule(const Schedule& schedule, const std::filesystem::path& path);
std::string saveScheduleIn(const Schedule& schedule, const std::filesystem::path& folder, const std::string& kind);
// Unless `wanted`, or there are known findings, it only brings an older file up to date.
void saveResults(const Report& report, const ReportContext& context, const RunName& run,
                 const std::filesystem::path& folder, bool wanted);

}  // namespace rewarp
