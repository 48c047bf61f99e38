#include "tools/reports/results.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tools/reports/remarks.h"
#include "tools/reports/whole_file.h"

namespace rewarp {
namespace {

template <class Write>
std::string unlessItFails(const char* what, Write write) try {
  return write();
} catch (const std::system_error& error) {
  say(fmt::format("{} not saved: {}", what, error.what()));
  return {};
}

std::string nameByHash(const std::string& kind, const std::string& text, std::string_view extension) {
  return fmt::format("{}-{:012x}{}", kind, hash64(bytesOfText(text)) >> 16, extension);
}

}  // namespace

std::string saveSchedule(const Schedule& schedule, const std::filesystem::path& path) {
  return unlessItFails("the schedule is", [&] {
    replaceFile(path, [&](const std::string& unfinished) {
      PrivateFile(unfinished).write(0, bytesOfText(formatSchedule(schedule)));
    });
    return path.string();
  });
}

std::string saveScheduleIn(const Schedule& schedule, const std::filesystem::path& folder, const std::string& kind) {
  return unlessItFails("the schedule is", [&] {
    const std::string text = formatSchedule(schedule);
    const std::filesystem::path path = folder / nameByHash(kind, text, ".json");
    replaceWhole(path, bytesOfText(text));
    return path.string();  // shards that share a folder may write it at once
  });
}

void saveResults(const Report& report, const ReportContext& context, const RunName& run,
                 const std::filesystem::path& folder, bool wanted) {
  unlessItFails("the results are", [&] {
    const std::string subject = std::filesystem::absolute(run.subject).lexically_normal();
    const std::filesystem::path path = folder / nameByHash(run.verb, subject + '\n' + run.variant, kResultsExtension);
    if (std::error_code missing; !wanted && !std::filesystem::exists(path, missing)) return std::string();
    std::filesystem::create_directories(folder);
    Json results = {{"version", kResultsVersion},
                    {"verb", run.verb},
                    {"subject", run.subject},
                    {"run_from", std::filesystem::relative(".", folder)},
                    {"trace_id", context.traceId},
                    {"remarks", remarksOn(report, context)},
                    {"report", reportJson(report, context)}};
    if (run.campaign) {
      results["campaign"] = {
          {"id", run.campaign->id}, {"shard", run.campaign->shard.index}, {"shards", run.campaign->shard.count}};
    }
    for (std::size_t i = 0; i < report.findings.size(); ++i) {
      const Finding& finding = report.findings[i];
      Json& saved = results["report"]["findings"][i];
      saved["trace_id"] =
          (run.verb != "replay" || !context.traces.empty() ? finding.reproducer.schedule : report.schedule).traceId;
    }
    replaceWhole(path, bytesOfText(results.dump(1, ' ', true, Json::error_handler_t::replace) + '\n'));
    return path.string();
  });
}

}  // namespace rewarp
