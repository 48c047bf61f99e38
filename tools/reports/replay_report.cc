#include "tools/reports/replay_report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "format/base/words.h"
#include "format/container/trace_reader.h"
#include "format/model/names.h"
#include "tools/reports/remarks.h"

namespace rewarp {
namespace {

Json textOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

void printForPeople(const Report& report, const ReportContext& context) {
  for (const Finding& finding : report.findings) std::ranges::for_each(findingLines(finding), print);
  std::ranges::for_each(remarksOn(report, context), print);
  for (const std::string& trace : context.keptTraces) print("kept: " + trace);
  std::string leftOut = context.known.empty() ? "" : fmt::format("; {} known", context.known.size());
  if (!report.suppressed.empty()) leftOut += fmt::format("; {} suppressed", report.suppressed.size());
  const std::string lost =
      report.coverage.lostRuns == 0 ? "" : fmt::format("; {} lost", counted(report.coverage.lostRuns, "run"));
  if (context.fuzzed)
    return print(fmt::format("{}; {}{}{}", counted(report.runs, "run"), counted(report.findings.size(), "finding"),
                             leftOut, lost));
  if (report.matched) {
    print(fmt::format("{} the recording, after {}{}{}", *report.matched ? "this order matches" : "no order matches",
                      counted(report.runs, "run"),
                      context.schedule.empty() ? ""
                      : *report.matched        ? ": "
                                               : "; the closest is ",
                      context.schedule));
  }
  print(fmt::format("{}; {} checked: {} equal, {} differing, {} rounding{}; digest {}", counted(report.steps, "step"),
                    counted(report.checked, "output"), report.checked - report.differing - report.rounding,
                    report.differing, report.rounding, leftOut, report.digest));
}

// The confirmed ones first, since the schedule is that of one of them.
std::vector<std::string> linesOfMerged(std::vector<MergedRace> races) {
  constexpr std::size_t kMostListed = 5;
  if (races.empty()) return {};
  std::vector<std::string> lines = {fmt::format("  that also orders: {} of sites", counted(races.size(), "more pair"))};
  std::ranges::stable_sort(races, {}, &MergedRace::certainty);
  for (const MergedRace& race : std::span(races).first(std::min(races.size(), kMostListed))) {
    for (const Site& site : race.sites) {
      const std::string lead = &site == race.sites.data() ? nameOf(race.certainty) + ':' : "";
      lines.push_back(fmt::format("    {:11}{}: {}", lead, nameOf(site.access), site.description));
    }
  }
  if (races.size() > kMostListed) lines.push_back(fmt::format("    and {} more", races.size() - kMostListed));
  return lines;
}

Json jsonOf(const SourceLine& source) {
  return source.file.empty() ? Json() : Json{{"file", source.file}, {"line", source.line}};
}

Json jsonOf(const DeviceStack& stack) {
  Json frames = Json::array();
  for (const DeviceFrame& frame : stack)
    frames.push_back({{"function", frame.function}, {"file", frame.file}, {"line", frame.line}});
  return frames;
}

Json jsonOf(const Site& site) {
  return {{"kernel", site.kernel},
          {"file", site.source.file},
          {"line", site.source.line},
          {"operation", site.operation},
          {"node", site.node == kNoNode ? Json() : Json(site.node)},
          {"description", site.description},
          {"access", textOrNull(nameOf(site.access))},
          {"stream", site.stream},
          {"thread", site.thread},
          {"rank", site.rank ? Json(*site.rank) : Json()},
          {"call", jsonOf(site.call)},
          {"python", jsonOf(site.python)},
          {"gpu_block", site.gpuThread ? Json(site.gpuThread->block) : Json()},
          {"gpu_thread", site.gpuThread ? Json(site.gpuThread->thread) : Json()},
          {"gpu_stack", site.gpuThread ? jsonOf(site.gpuThread->stack) : Json::array()}};
}

Json jsonOf(const StuckSite& stuck) {
  const Json word = {{"address", fmt::format("{:#x}", stuck.word.begin)},
                     {"size", stuck.word.size()},
                     {"shared", stuck.shared},
                     {"value", stuck.value ? Json(*stuck.value) : Json()},
                     {"last_writer", stuck.writer ? jsonOf(*stuck.writer) : Json()}};
  return {{"doing", nameOf(stuck.doing)},
          {"threads", stuck.threads},
          {"blocks", stuck.blocks},
          {"site", jsonOf(stuck.site)},
          {"word", stuck.word.empty() ? Json() : word}};
}

Json jsonOf(const Edit& edit) {
  const bool joinsNodes = edit.action == Edit::Action::AddGraphEdge;
  return {{"file", edit.at.file},
          {"line", edit.at.line},
          {"placement", nameOf(edit.placement)},
          {"action", nameOf(edit.action)},
          {"text", edit.action == Edit::Action::Code ? Json(edit.text) : Json()},
          {"replaces", textOrNull(edit.replaces)},
          {"stream", edit.stream == 0 ? Json() : Json(edit.stream)},
          {"nodes", joinsNodes ? Json::array({edit.fromNode, edit.toNode}) : Json()}};
}

Json jsonOf(const MergedRace& race) {
  Json sites = Json::array();
  for (const Site& site : race.sites) sites.push_back(jsonOf(site));
  return {{"sites", sites}, {"certainty", nameOf(race.certainty)}, {"count", race.count}};
}

// Every finding has every field, so that a script need not ask for its kind first.
Json jsonOf(const Finding& finding) {
  const auto& hang = finding.get<HangDetails>();
  const std::uint64_t faultAddress = finding.get<FaultDetails>().address;
  Json stuck = Json::array();
  for (const StuckSite& group : hang.stuck) stuck.push_back(jsonOf(group));
  Json sites = Json::array();
  for (const Site& site : finding.sites) sites.push_back(jsonOf(site));
  Json edits = Json::array();
  for (const Edit& edit : finding.edits) edits.push_back(jsonOf(edit));
  Json merged = Json::array();
  for (const MergedRace& race : finding.get<RaceDetails>().merged) merged.push_back(jsonOf(race));
  Json waitFor = Json::array();
  for (const WaitEdge& edge : hang.waitGraph) waitFor.push_back({{"waiter", edge.waiter}, {"awaited", edge.awaited}});
  const Json bytes = {{"address", fmt::format("{:#x}", finding.conflict().bytes.begin)},
                      {"size", finding.conflict().bytes.size()},
                      {"allocation", textOrNull(finding.conflict().allocation)}};
  return {{"kind", nameOf(finding.kind())},
          {"certainty", nameOf(finding.certainty)},
          {"summary", finding.summary},
          {"schedule", textOrNull(finding.reproducer.schedulePath)},
          {"sites", sites},
          {"bytes", finding.conflict().bytes.empty() ? Json() : bytes},
          {"same_value", finding.storesSameValue()},
          {"cause", hang.cause ? Json(nameOf(*hang.cause)) : Json()},
          {"stuck", stuck},
          {"unstarted_blocks", hang.unstartedBlocks},
          {"waits", finding.waits()},
          {"wait_for", waitFor},
          {"address", faultAddress == 0 ? Json() : Json(fmt::format("{:#x}", faultAddress))},
          {"missing", textOrNull(finding.conflict().missing)},
          {"facts", std::vector(finding.facts().begin(), finding.facts().end())},
          {"fix", textOrNull(finding.fix)},
          {"edits", edits},
          {"merged", merged},
          {"count", finding.occurrences.count},
          {"run", finding.occurrences.firstRun},
          {"repeats", finding.occurrences.tries == 0
                          ? Json()
                          : Json{{"shown", finding.occurrences.repeated}, {"tries", finding.occurrences.tries}}},
          {"trace", finding.reproducer.tracePath},
          {"command", textOrNull(commandOf(finding))},
          {"text", findingLines(finding)}};
}

}  // namespace

Json findingJson(const Finding& finding) { return jsonOf(finding); }

std::string commandOf(const Finding& finding) {
  if (finding.reproducer.schedulePath.empty()) return {};
  std::string command = "rewarp replay";
  for (const std::string& trace : finding.reproducer.job) command += ' ' + shellWord(trace);
  if (finding.reproducer.job.empty()) command += ' ' + shellWord(finding.reproducer.tracePath);
  command += " --schedule " + shellWord(finding.reproducer.schedulePath);
  if (startOfTraceId(finding.reproducer.schedule.traceId) == TraceStart::Latest) command += " --from latest";
  for (const std::string& replacement : finding.reproducer.replacements)
    command += " --replace " + shellWord(replacement);
  return command;
}

std::vector<std::string> findingLines(const Finding& finding) {
  std::vector<std::string> lines = {
      fmt::format("{} ({}): {}", nameOf(finding.kind()), nameOf(finding.certainty), finding.summary)};
  for (const Site& site : finding.sites) {
    const std::string stream = site.stream == 0 ? "" : fmt::format("stream {}, ", site.stream);
    const std::string rank = site.rank ? fmt::format("rank {}, ", *site.rank) : "";
    lines.push_back(site.access == AccessKind::None ? "  " + site.description
                                                    : fmt::format("  {}: {}; {}{}host thread {}", nameOf(site.access),
                                                                  site.description, rank, stream, site.thread));
    if (!site.gpuThread) continue;
    lines.push_back("    " + site.gpuThread->describe());
    for (const std::string& call : site.gpuThread->describeStack()) lines.push_back("      " + call);
  }
  const auto line = [&](const char* name, const std::string& text) {
    if (!text.empty()) lines.push_back(fmt::format("  {}: {}", name, text));
  };
  const auto& hang = finding.get<HangDetails>();
  if (hang.cause) line("cause", nameOf(*hang.cause));
  for (const StuckSite& stuck : hang.stuck) {
    lines.push_back("  " + stuck.text);
    for (const std::string& detail : stuck.details) lines.push_back("    " + detail);
  }
  if (hang.unstartedBlocks > 0)
    lines.push_back(fmt::format("  {} never became resident", counted(hang.unstartedBlocks, "block")));
  for (const std::string& wait : finding.waits()) lines.push_back("  " + wait);
  if (!finding.conflict().bytes.empty()) {
    line("bytes", fmt::format("{} at {:#x}{}{}", finding.conflict().bytes.size(), finding.conflict().bytes.begin,
                              finding.conflict().allocation.empty() ? "" : ", ", finding.conflict().allocation));
  }
  for (const std::string& fact : finding.facts()) lines.push_back("  " + fact);
  line("missing", finding.conflict().missing);
  line("likely fix", finding.fix);
  std::ranges::move(linesOfMerged(finding.get<RaceDetails>().merged), std::back_inserter(lines));
  if (finding.occurrences.count > 1) line("seen", fmt::format("{} times", finding.occurrences.count));
  if (finding.occurrences.tries > 0)
    line("repeats", fmt::format("{} of {}", counted(finding.occurrences.repeated, "time"), finding.occurrences.tries));
  line("see it again", commandOf(finding));
  return lines;
}

void putDivergencesLast(std::vector<Finding>& findings) {
  if (std::ranges::none_of(findings, &Finding::isHangOrFault)) return;
  std::ranges::stable_partition(findings, [](const Finding& one) { return one.kind() != FindingKind::Divergence; });
}

void printReport(const Report& report, const ReportContext& context, bool json) {
  if (json) {
    printJson(reportJson(report, context));
  } else {
    printForPeople(report, context);
  }
}

Json reportJson(const Report& report, const ReportContext& context) {
  Json findings = Json::array();
  for (const Finding& finding : report.findings) findings.push_back(jsonOf(finding));
  Json object = {
      {"engine", context.engine},
      {"runs", report.runs},
      {"seed", context.seed ? Json(*context.seed) : Json()},
      {"steps", report.steps},
      {"digest", report.digest},
      {"outputs", {{"checked", report.checked}, {"differing", report.differing}, {"rounding", report.rounding}}},
      {"unchecked_outputs", report.unchecked},
      {"findings", findings},
      {"suppressed", report.suppressed.size()},
      {"known", context.known.size()},
      {"notes", report.notes},
      {"stopped", textOrNull(context.stopReason)}};
  object.update(coverageJson(report, context));
  if (report.matched) {
    object["matched"] = *report.matched;
    object["schedule"] = textOrNull(context.schedule);
  }
  for (const TraceResult& trace : context.traces) {
    object["traces"].push_back(
        {{"trace", trace.path},
         {"trace_id", trace.id},
         {"rank", trace.rank ? Json(*trace.rank) : Json()},
         {"digest", trace.digest},
         {"outputs", {{"checked", trace.checked}, {"differing", trace.differing}, {"rounding", trace.rounding}}}});
  }
  if (context.fuzzed) object["kept_traces"] = context.keptTraces;
  return object;
}

}  // namespace rewarp
