#include "tools/reports/results.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "replayer/fuzz/finding_identity.h"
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
    if (std::error_code missing; !wanted && context.known.empty() && !std::filesystem::exists(path, missing))
      return std::string();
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
    for (const Suppressions::Entry& entry : context.suppressions) {
      if (entry.isUsed) results["used_suppressions"].push_back(entry.text);
    }
    // The sources are read now, since they may have changed or be elsewhere when a baseline is written.
    Sources sources(std::vector<std::string>{});
    const auto complete = [&](const Finding& finding, Json& saved) {
      saved["trace_id"] =
          (run.verb != "replay" || !context.traces.empty() ? finding.reproducer.schedule : report.schedule).traceId;
      for (const FindingIdentity& identity : identitiesOf(finding, sources))
        saved["identities"].push_back(identityJson(identity));
    };
    for (std::size_t i = 0; i < report.findings.size(); ++i)
      complete(report.findings[i], results["report"]["findings"][i]);
    for (std::size_t i = 0; i < context.known.size(); ++i)
      complete(context.known[i], results["report"]["known_findings"][i]);
    replaceWhole(path, bytesOfText(results.dump(1, ' ', true, Json::error_handler_t::replace) + '\n'));
    return path.string();
  });
}

}  // namespace rewarp
