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

Json pageJsonOf(const Site& site, Sources& sources) {
  Json excerpts = Json::array();
  for (const SourceLine* at : {&site.source, &site.python}) {
    if (!at->file.empty()) excerpts.push_back(excerptOf(*at, sources));
  }
  // The program's own calls that lead to the line.
  for (const DeviceFrame& frame : site.gpuThread ? site.gpuThread->stack : DeviceStack()) {
    const SourceLine at{frame.file, frame.line};
    if (at != site.source && !isToolkitHeader(at.file)) excerpts.push_back(excerptOf(at, sources));
  }
  const std::string who =
      site.gpuThread ? ThreadSite{site.gpuThread->block, site.gpuThread->thread, {}, 0}.describe() + "; " : "";
  return {{"access", nameOf(site.access)},
          {"description", site.description},
          {"who", fmt::format("{}{}{}host thread {}", who, site.rank ? fmt::format("rank {}, ", *site.rank) : "",
                              site.stream == 0 ? "" : fmt::format("stream {}, ", site.stream), site.thread)},
          {"excerpts", excerpts}};
}

Json pageJsonOf(const SavedFinding& saved, Sources& sources, Timelines& timelines, const RankTimeline* ranks) {
  const Finding& finding = saved.finding;
  Json json = {{"kind", nameOf(finding.kind())},
               {"certainty", nameOf(finding.certainty)},
               {"summary", finding.summary},
               {"missing", finding.conflict().missing},
               {"fix", finding.fix},
               {"command", saved.command},
               {"text", saved.text},
               {"sites", Json::array()},
               {"waitFor", Json::array()},
               {"timelines", Json::array()}};
  for (const Site& site : finding.sites) json["sites"].push_back(pageJsonOf(site, sources));
  for (const WaitEdge& edge : finding.get<HangDetails>().waitGraph)
    json["waitFor"].push_back(Json::array({edge.waiter, edge.awaited}));
  try {
    json["timelines"] = ranks != nullptr ? Json::array({ranks->marking(finding.sites)}) : timelines.of(saved);
  } catch (const Error& error) {
    json["noTimeline"] = error.what();
    say(fmt::format("a {} has no timeline: {}", nameOf(finding.kind()), error.what()));
  }
  return json;
}

}  // namespace

std::string htmlReport(const std::vector<SavedRun>& runs, Sources& sources) {
  Timelines timelines;
  Json data = {{"runs", Json::array()}};
  for (const SavedRun& run : runs) {
    Json findings = Json::array();
    const auto ranks = run.job ? std::make_unique<RankTimeline>(*run.job, timelines.sequences) : nullptr;
    for (const SavedFinding& saved : run.findings)
      findings.push_back(pageJsonOf(saved, sources, timelines, ranks.get()));
    data["runs"].push_back({{"name", run.name},
                            {"runs", run.runs},
                            {"stopped", run.stopped},
                            {"remarks", run.remarks},
                            {"suppressed", run.suppressed},
                            {"lostRuns", run.lostRuns},
                            {"isAnalysed", run.isAnalysed},
                            {"timelines", ranks ? Json::array({ranks->marking({})}) : Json::array()},
                            {"findings", std::move(findings)}});
  }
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
  return fmt::format(
      fmt::runtime(partOfPage("page.html")), fmt::arg("style", partOfPage("page.css")), fmt::arg("data", inert),
      fmt::arg("script", partOfPage("timeline.js") + partOfPage("wait_graph.js") + partOfPage("page.js")));
}

}  // namespace rewarp
