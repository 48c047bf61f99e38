// The page is tools/reports/page/, with the findings in it as JSON. Its script puts text only into text nodes.
#include <fmt/format.h>

#include "format/base/installation.h"
#include "format/model/names.h"
#include "tools/reports/rank_timeline.h"
#include "tools/reports/timelines.h"
#include "tools/reports/writers.h"

namespace rewarp {
namespace {

constexpr std::uint32_t kLinesAround = 4;
constexpr std::size_t kLongestExcerptLine = 400;

std::string partOfPage(const char* name) {
  const InputFile file(libraryFolder() / "page" / name);
  const Bytes bytes = file.read(0, file.size());
  return {bytes.begin(), bytes.end()};
}

Json excerptOf(const SourceLine& at, Sources& sources) {
  const std::vector<std::string>& lines = sources.linesOf(at.file);
  const std::uint64_t first = std::max(at.line, kLinesAround + 1) - kLinesAround;
  Json shown = Json::array();
  for (std::uint64_t number = first;
       number <= std::min<std::uint64_t>(std::uint64_t{at.line} + kLinesAround, lines.size()); ++number)
    shown.push_back(lines[number - 1].substr(0, kLongestExcerptLine));
  return {{"file", at.file}, {"line", at.line}, {"first", first}, {"lines", shown}};
}

// Each of a card's excerpts may have a `note`, which the page puts beside its line.
void addExcerpts(Json& card, const Site& site, const char* note, Sources& sources) {
  const auto add = [&](const SourceLine& at, const char* words) {
    card["excerpts"].push_back(excerptOf(at, sources));
    card["excerpts"].back()["note"] = words;
  };
  for (const SourceLine* at : {&site.source, &site.python}) {
    if (!at->file.empty()) add(*at, note);
  }
  // The program's own calls that lead to the line.
  for (const DeviceFrame& frame : site.gpuThread ? site.gpuThread->stack : DeviceStack()) {
    const SourceLine at{frame.file, frame.line};
    if (at != site.source && !isToolkitHeader(at.file)) add(at, "");
  }
}

Json cardOf(const std::string& label, const std::string& description, const std::vector<std::string>& details) {
  return {{"access", label}, {"description", description}, {"details", details}, {"excerpts", Json::array()}};
}

Json cardOf(const Site& site, Sources& sources) {
  std::vector<std::string> who;
  if (site.gpuThread) who.push_back(site.gpuThread->describe());
  if (site.rank) who.push_back(fmt::format("rank {}", *site.rank));
  if (site.stream != 0) who.push_back(fmt::format("stream {}", site.stream));
  if (site.thread != 0) who.push_back(fmt::format("host thread {}", site.thread));
  Json card = cardOf(nameOf(site.access), site.description, {fmt::format("{}", fmt::join(who, "; "))});
  addExcerpts(card, site, "", sources);
  return card;
}

Json cardOf(const StuckSite& group, Sources& sources) {
  const auto whoOf = [](const Site& site) {
    return site.gpuThread ? fmt::format("{} of {}", site.gpuThread->describe(), nameOf(site.work())) : site.description;
  };
  const std::string blocks = group.blocks > 1 ? fmt::format(" in {} blocks", group.blocks) : "";
  const std::string count = group.threads > 1 ? fmt::format("{} threads{}, such as ", group.threads, blocks) : "";
  std::vector<std::string> details;
  if (!group.word.empty()) details.push_back("Waits on " + describeAwaitedWord(group) + '.');
  if (group.writer) details.push_back("Last written by " + whoOf(*group.writer) + '.');
  Json card = cardOf(describe(group.doing), count + whoOf(group.site), details);
  addExcerpts(card, group.site, "stuck", sources);
  if (group.writer) addExcerpts(card, *group.writer, "last write", sources);
  return card;
}

// A hang's stuck threads come first, those of the GPU and then those of the host. A site that they tell of is left out.
Json cardsOf(const Finding& finding, const std::vector<StuckHostThread>& hosts, Sources& sources) {
  const std::vector<StuckSite>& groups = finding.get<HangDetails>().stuck;
  Json cards = Json::array();
  for (const StuckSite& group : groups) cards.push_back(cardOf(group, sources));
  for (const StuckHostThread& host : hosts) {
    cards.push_back(cardOf(host.lane, host.site.description, {}));
    addExcerpts(cards.back(), host.site, "stuck", sources);
  }
  for (const Site& site : finding.sites) {
    const auto tellsOfIt = [&](const StuckSite& group) {
      return group.site.work() == site.work() && group.site.source == site.source;
    };
    if (std::ranges::none_of(groups, tellsOfIt)) cards.push_back(cardOf(site, sources));
  }
  return cards;
}

// `job` is the timeline of the recordings that have the finding, or null.
Json pageJsonOf(const SavedFinding& saved, const RankTimeline* job, Sources& sources, Timelines& timelines,
                RankTimelines& ranks) {
  const Finding& finding = saved.finding;
  Json json = {{"kind", nameOf(finding.kind())},
               {"certainty", nameOf(finding.certainty)},
               {"summary", finding.summary},
               {"missing", finding.conflict().missing},
               {"fix", finding.fix},
               {"facts", std::vector(finding.facts().begin(), finding.facts().end())},
               {"command", saved.command},
               {"text", saved.text},
               {"waitFor", Json::array()}};
  for (const WaitEdge& edge : finding.get<HangDetails>().waitGraph)
    json["waitFor"].push_back(Json::array({edge.waiter, edge.awaited}));
  Timelines::OfFinding drawn{Json::array()};
  try {
    const bool isOfOneTrace = !isBetweenRanks(saved);
    if (isOfOneTrace) drawn = timelines.of(saved);
    if (job == nullptr && !isOfOneTrace) job = &ranks.of(saved);
    if (job != nullptr) drawn.timelines.push_back(job->marking(finding.sites));
  } catch (const Error& error) {
    json["noTimeline"] = error.what();
    say(fmt::format("a finding ({}) has no timeline: {}", nameOf(finding.kind()), error.what()));
  }
  json["timelines"] = std::move(drawn.timelines);
  json["sites"] = cardsOf(finding, drawn.hosts, sources);
  json["waits"] = drawn.hosts.empty() ? finding.waits() : std::vector<std::string>();
  return json;
}

// What follows "#" in a link. It does not depend on what else the report has, but for a number behind it among equals.
class Addresses {
 public:
  std::string make(const std::string& kind, const std::string& identity) {
    const std::string address = fmt::format("{}-{:010x}", kind, hash64(bytesOfText(identity)) >> 24);
    const std::size_t uses = ++uses_[address];
    return uses == 1 ? address : fmt::format("{}-{}", address, uses);
  }

 private:
  std::unordered_map<std::string, std::size_t> uses_;
};

Json pageJsonOf(const SavedRun& run, Sources& sources, Timelines& timelines, RankTimelines& ranks,
                Addresses& addresses) {
  const RankTimeline* job = run.job ? &ranks.of(*run.job) : nullptr;
  std::multimap<std::string, std::size_t> byTrace;  // so that each is loaded once
  for (std::size_t i = 0; i < run.findings.size(); ++i) byTrace.emplace(run.findings[i].traceId, i);
  Json::array_t findings(run.findings.size());
  for (const auto& [trace, i] : byTrace) findings[i] = pageJsonOf(run.findings[i], job, sources, timelines, ranks);
  for (std::size_t i = 0; i < run.findings.size(); ++i) {
    const Finding& finding = run.findings[i].finding;
    findings[i]["address"] = addresses.make(nameOf(finding.kind()), run.name + '\n' + fingerprintOf(finding));
  }
  return {{"name", run.name},
          {"address", addresses.make("run", run.name)},
          {"runs", run.runs},
          {"stopped", run.stopped},
          {"remarks", run.remarks},
          {"suppressed", run.suppressed},
          {"known", run.known.size()},
          {"lostRuns", run.lostRuns},
          {"isAnalysed", run.isAnalysed},
          {"timelines", job != nullptr ? Json::array({job->marking({})}) : Json::array()},
          {"findings", std::move(findings)}};
}

}  // namespace

std::string htmlReport(const std::vector<SavedRun>& runs, Sources& sources) {
  Timelines timelines;
  RankTimelines ranks(timelines.sequences);
  Addresses addresses;
  for (const SavedRun& run : runs) {
    if (run.job) ranks.of(*run.job);
  }
  Json data = {{"runs", Json::array()}, {"sequences", nullptr}};
  for (const SavedRun& run : runs) data["runs"].push_back(pageJsonOf(run, sources, timelines, ranks, addresses));
  data["sequences"] = std::move(timelines.sequences);
  // With no "<" in it, nothing can end its element.
  std::string inert;
  for (const char c : data.dump(-1, ' ', true, Json::error_handler_t::replace)) {
    if (c == '<') {
      inert += "\\u003c";
    } else {
      inert += c;
    }
  }
  std::string script;
  for (const char* part :
       {"elements.js", "steps.js", "timeline.js", "viewer.js", "wait_graph.js", "finding.js", "page.js"})
    script += partOfPage(part);
  return fmt::format(fmt::runtime(partOfPage("page.html")), fmt::arg("style", partOfPage("page.css")),
                     fmt::arg("data", inert), fmt::arg("script", script));
}

}  // namespace rewarp
