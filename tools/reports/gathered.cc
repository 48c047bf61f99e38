#include "tools/reports/gathered.h"

#include <nlohmann/json.hpp>

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/model/endings.h"
#include "format/model/names.h"
#include "replayer/analysis/order_findings.h"
#include "replayer/fuzz/shard.h"
#include "replayer/job/lineup.h"
#include "tools/reports/merge.h"

namespace rewarp {
namespace {

constexpr const char* kNotAnalysed =
    "not checked: outputs and races, since no result of `replay` or `fuzz` on this trace was given";

constexpr std::uint64_t kLargestResults = 64 * kMiB;

std::string textAt(const Json& object, const char* key) {
  return object.at(key).is_null() ? "" : object.at(key).get<std::string>();
}

SourceLine readSourceLine(const Json& json) {
  return json.is_null() ? SourceLine() : SourceLine{json.at("file"), json.at("line")};
}

Site readSite(const Json& json) {
  Site site;
  site.operation = json.at("operation");
  site.node = json.at("node").is_null() ? kNoNode : json.at("node").get<std::int32_t>();
  site.kernel = json.at("kernel");
  site.description = json.at("description");
  site.access = parseAccessKind(textAt(json, "access"));
  site.source = readSourceLine(json);
  site.call = readSourceLine(json.at("call"));
  site.python = readSourceLine(json.at("python"));
  site.stream = json.at("stream");
  site.thread = json.at("thread");
  if (const Json rank = json.value("rank", Json()); !rank.is_null()) site.rank = rank;
  if (!json.at("gpu_block").is_null()) site.gpuThread = {json.at("gpu_block"), json.at("gpu_thread"), {}, 0};
  for (const Json& frame : json.value("gpu_stack", Json::array())) {
    if (site.gpuThread) site.gpuThread->stack.push_back({frame.at("function"), frame.at("file"), frame.at("line")});
  }
  return site;
}

Edit readEdit(const Json& json) {
  Edit edit{readSourceLine(json), parsePlacement(textAt(json, "placement")), parseEditAction(textAt(json, "action")),
            textAt(json, "text"), textAt(json, "replaces")};
  if (!json.at("stream").is_null()) edit.stream = json.at("stream");
  if (const Json& nodes = json.at("nodes"); !nodes.is_null()) {
    edit.fromNode = nodes.at(0);
    edit.toNode = nodes.at(1);
  }
  return edit;
}

MergedRace readMergedRace(const Json& json) {
  MergedRace race{{}, parseCertainty(textAt(json, "certainty")), json.at("count")};
  for (const Json& site : json.at("sites")) race.sites.push_back(readSite(site));
  return race;
}

// Without its lines of text.
StuckSite readStuckGroup(const Json& json) {
  StuckSite stuck;
  stuck.site = readSite(json.at("site"));
  stuck.doing = parseDoing(textAt(json, "doing"));
  stuck.threads = json.at("threads");
  stuck.blocks = json.at("blocks");
  const Json& word = json.at("word");
  if (word.is_null()) return stuck;
  stuck.word = Range::sized(std::strtoull(textAt(word, "address").c_str(), nullptr, 16), word.at("size"));
  stuck.shared = word.at("shared");
  if (!word.at("value").is_null()) stuck.value = word.at("value");
  if (!word.at("last_writer").is_null()) stuck.writer = readSite(word.at("last_writer"));
  return stuck;
}

// The folder may have been moved, with or without what lay around it.
std::string findAgain(const std::filesystem::path& folder, const std::filesystem::path& runFrom,
                      const std::filesystem::path& path) {
  for (const auto& place : {folder / runFrom / path, path, folder / path.filename(),
                            folder / path.parent_path().filename() / path.filename()}) {
    if (std::error_code missing; std::filesystem::is_regular_file(place, missing)) return place.lexically_normal();
  }
  return {};
}

// Only what reports draw. The rest is in the finding's saved text.
Finding::Details readDetails(const Json& json) {
  Finding::Details details = infoOf(parseFindingKind(textAt(json, "kind"))).emptyDetails;
  if (auto* race = std::get_if<RaceDetails>(&details)) {
    race->conflict.missing = textAt(json, "missing");
    for (const Json& other : json.value("merged", Json::array())) race->merged.push_back(readMergedRace(other));
  }
  if (auto* order = std::get_if<OrderDetails>(&details)) order->conflict.missing = textAt(json, "missing");
  if (auto* hang = std::get_if<HangDetails>(&details)) {
    if (!json.at("cause").is_null()) hang->cause = parseHangCause(textAt(json, "cause"));
    for (const Json& edge : json.at("wait_for")) hang->waitGraph.push_back({edge.at("waiter"), edge.at("awaited")});
    for (const Json& group : json.at("stuck")) hang->stuck.push_back(readStuckGroup(group));
    hang->unstartedBlocks = json.at("unstarted_blocks");
    hang->waits = json.at("waits");
  }
  const auto readFacts = [&](auto& own) {
    if constexpr (requires { own.facts; }) own.facts = json.value("facts", own.facts);
  };
  std::visit(readFacts, details);
  return details;
}

SavedFinding readFinding(const Json& json, const std::filesystem::path& folder, const std::string& runFrom) {
  SavedFinding saved{{}, json.at("trace_id"), json.at("text"), textAt(json, "command")};
  Finding& finding = saved.finding;
  finding.details = readDetails(json);
  finding.certainty = parseCertainty(textAt(json, "certainty"));
  finding.summary = json.at("summary");

  finding.fix = textAt(json, "fix");
  for (const Json& edit : json.value("edits", Json::array())) finding.edits.push_back(readEdit(edit));
  finding.occurrences.count = json.value("count", finding.occurrences.count);
  finding.reproducer.tracePath = findAgain(folder, runFrom, textAt(json, "trace"));
  finding.reproducer.schedulePath = findAgain(folder, runFrom, textAt(json, "schedule"));
  for (const Json& site : json.at("sites")) finding.sites.push_back(readSite(site));
  for (const Json& identity : json.value("identities", Json::array()))
    saved.identities.push_back(readIdentity(identity));
  return saved;
}

// Without what `others` have found already. A rank's own hang or fault counts only if the lineup does not explain it.
SavedRun readJobAsRun(JobTraces traces, const std::vector<SavedRun>& others,
                      const std::set<std::string>& withFindings) {
  const auto job = std::make_shared<const JobTraces>(std::move(traces));
  const std::vector<RankLog>& logs = job->logs();
  const std::string more = logs.size() > 1 ? fmt::format(" and {} more", logs.size() - 1) : "";
  SavedRun run{"record " + logs.front().path + more, 1, "", {}};
  run.isAnalysed = false;
  run.job = job;
  run.remarks = {"checked: how the recordings ended, and that the ranks agree about their collectives", kNotAnalysed};
  const Lineup lineup = lineUp(*job);
  for (const std::string& note : lineup.notes) run.remarks.push_back("note: " + note);
  std::set<std::string> known;
  for (const SavedRun& other : others) {
    for (const SavedFinding& saved : other.findings) known.insert(fingerprintOf(saved.finding));
    for (const SavedFinding& saved : other.known) known.insert(fingerprintOf(saved.finding));
  }
  for (const Finding& finding : lineup.findings) {
    if (!known.contains(fingerprintOf(finding))) run.findings.push_back({finding, {}, findingLines(finding), {}});
  }
  for (const RankLog& log : logs) {
    const auto ending = log.ending.get().getKind();
    const bool isOwn =
        ending == schema::Ending::Kind::FAULT || (ending == schema::Ending::Kind::HANG && lineup.findings.empty());
    if (!isOwn || withFindings.contains(text(log.header.get().getTraceId()))) continue;
    for (SavedFinding& saved : readEndingAsRun(log.path).findings) {
      if (known.insert(fingerprintOf(saved.finding)).second) run.findings.push_back(std::move(saved));
    }
  }
  return run;
}

}  // namespace

std::set<std::string> resultsBelow(const std::filesystem::path& folder) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(
           folder, std::filesystem::directory_options::skip_permission_denied)) {
    if (entry.path().extension() == kResultsExtension && !entry.is_directory()) paths.insert(entry.path());
  }
  return paths;
}

ReportInputs::ReportInputs(const std::vector<std::string>& given) {
  const auto take = [&](const std::string& path) {
    std::vector<std::string>& paths = path.ends_with(kResultsExtension) ? results : traces;
    paths.push_back(path);
  };
  for (const std::string& input : given) {
    if (!std::filesystem::is_directory(input)) {
      take(input);
      continue;
    }
    std::set<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(input)) {
      if (entry.path().extension() == ".rwt" || entry.path().extension() == kResultsExtension)
        found.insert(entry.path());
    }
    if (found.empty()) found = resultsBelow(input);
    if (found.empty()) fail(Status::Usage, "{} holds no .rwt file, and no results of `fuzz --out`", input);
    std::ranges::for_each(found, take);
  }
}

SavedRun readResults(const std::filesystem::path& path) try {
  const InputFile file(path);
  if (file.size() > kLargestResults)
    fail(Status::BadFile, "{} is over {}", path.string(), formatBytes(kLargestResults));
  const Json json = Json::parse(file.read(0, file.size()));
  if (json.at("version").get<int>() > kResultsVersion)
    fail(Status::BadFile, "{} was written by a newer rewarp: upgrade this one", path.string());
  const Json& report = json.at("report");
  SavedRun run{fmt::format("{} {}", textAt(json, "verb"), textAt(json, "subject")),
               report.at("runs"),
               textAt(report, "stopped"),
               {}};
  run.suppressed = report.at("suppressed");
  run.lostRuns = report.value("lost_runs", run.lostRuns);
  run.traceIds = {json.value("trace_id", "")};
  for (const Json& trace : report.value("traces", Json::array())) run.traceIds.push_back(trace.at("trace_id"));
  run.remarks = json.value("remarks", run.remarks);
  for (const Json& entry : report.value("unused_suppressions", Json::array()))
    run.suppressions.push_back({entry.at("line"), entry.at("entry")});
  for (const Json& entry : json.value("used_suppressions", Json::array())) run.suppressions.push_back({0, entry, true});
  // The first release saved no remarks. These two follow from what it did save.
  if (!json.contains("remarks")) {
    for (const std::string note : report.at("notes")) run.remarks.push_back("note: " + note);
    if (run.suppressed > 0) run.remarks.push_back(fmt::format("suppressed: {}", counted(run.suppressed, "finding")));
  }
  try {
    for (const Json& finding : report.at("findings"))
      run.findings.push_back(readFinding(finding, path.parent_path(), json.at("run_from")));
    for (const Json& finding : report.value("known_findings", Json::array()))
      run.known.push_back(readFinding(finding, path.parent_path(), json.at("run_from")));
  } catch (const Error& error) {
    fail(error.status(), "{} was written by a newer rewarp, or is damaged: {}", path.string(), error.what());
  }
  if (const auto part = json.find("campaign"); part != json.end()) {
    const Shard shard{part->at("shard"), part->at("shards")};
    if (shard.count > kMostShards || shard.index >= shard.count)
      fail(Status::BadFile, "{} is no file of results: there is no shard {}/{}", path.string(), shard.index,
           shard.count);
    run.campaign = {part->at("id"), shard};
  }
  return run;
} catch (const Json::exception& error) {
  fail(Status::BadFile, "{} is no file of results: {}", path.string(), error.what());
}

SavedRun readEndingAsRun(const std::string& trace) {
  const TraceReader reader(trace);
  const auto ending = reader.ending();
  SavedRun run{"record " + trace, 1, ending.getKind() == schema::Ending::Kind::CUT ? describeEnding(ending) : "", {}};
  run.isAnalysed = false;
  run.remarks = {"checked: only how the recording ended", kNotAnalysed};
  if (ending.getKind() != schema::Ending::Kind::HANG && ending.getKind() != schema::Ending::Kind::FAULT) return run;
  Finding finding = describeEnding(reader, false);
  finding.reproducer.tracePath = trace;
  if (auto* hang = std::get_if<HangDetails>(&finding.details)) hang->waits = describeWaits(ending);
  if (auto* fault = std::get_if<FaultDetails>(&finding.details)) fault->waits = describeWaits(ending);
  for (const auto stream : ending.getStreams()) {
    Site& site = finding.sites.emplace_back();
    const auto call = callerFrame(stream.getStack());
    const auto python = pythonFrame(stream.getPython());
    site.operation = stream.getFirst();
    site.stream = stream.getStream();
    site.kernel = text(stream.getKernel());
    site.description = describeFirstWork(stream);
    site.call = {text(call.getFile()), call.getLine()};
    site.source = site.call;
    site.python = {text(python.getFile()), python.getLine()};
  }
  run.findings.push_back(
      {finding, text(reader.header().getTraceId()), findingLines(finding), "rewarp replay " + shellWord(trace)});
  return run;
}

std::vector<SavedRun> gatherRuns(const ReportInputs& inputs) {
  std::vector<SavedRun> runs;
  std::ranges::transform(inputs.results, std::back_inserter(runs), readResults);
  runs = mergeRuns(std::move(runs));
  std::ranges::stable_sort(runs, {}, &SavedRun::name);  // the names of their files are hashes
  std::set<std::string> examined;
  std::set<std::string> withFindings;
  for (const SavedRun& run : runs) {
    for (const std::string& id : run.traceIds) examined.insert(withoutStartMark(id));
    for (const SavedFinding& saved : run.findings) withFindings.insert(std::string(withoutStartMark(saved.traceId)));
    for (const SavedFinding& saved : run.known) withFindings.insert(std::string(withoutStartMark(saved.traceId)));
  }
  const auto idOf = [](const RankLog& log) { return text(log.header.get().getTraceId()); };
  const auto isExamined = [&](const RankLog& log) { return examined.contains(idOf(log)); };
  const auto add = [&](SavedRun run, bool wasExamined) {
    if (wasExamined) std::erase(run.remarks, kNotAnalysed);
    if (!wasExamined || !run.findings.empty() || run.job) runs.push_back(std::move(run));
  };
  SortedTraces sorted = sortIntoJobs(inputs.traces);
  for (JobTraces& job : sorted.jobs) {
    if (!job.hasCommunicators()) {
      for (const RankLog& log : job.logs()) {
        if (!withFindings.contains(idOf(log))) add(readEndingAsRun(log.path), isExamined(log));
      }
      continue;
    }
    const bool areAllExamined = std::ranges::all_of(job.logs(), isExamined);
    SavedRun run = readJobAsRun(std::move(job), runs, withFindings);
    for (const std::string& note : sorted.notes) run.remarks.push_back("note: " + note);
    add(std::move(run), areAllExamined);
  }
  return runs;
}

std::string fingerprintOf(const Finding& finding, const std::function<std::string(const SourceLine&)>& placeOf) {
  std::set<std::string> sides;
  for (const Site& site : finding.sites) {
    std::string side = site.kernel + '\n' + nameOf(site.access);
    for (const SourceLine* at : {&site.source, &site.python}) {
      side += fmt::format("\n{}:{}", std::filesystem::path(at->file).filename().string(),
                          placeOf ? placeOf(*at) : std::to_string(at->line));
    }
    sides.insert(std::move(side));
  }
  std::string all = nameOf(finding.kind());
  for (const std::string& side : sides) all += '\0' + side;
  return fmt::format("{:016x}", hash64(bytesOfText(all)));
}

}  // namespace rewarp
