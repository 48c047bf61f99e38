#include "tools/reports/ranks.h"

#include <fmt/format.h>

#include "format/base/numbers.h"
#include "format/model/endings.h"
#include "format/model/names.h"
#include "replayer/job/lineup.h"
#include "tools/reports/replay_report.h"

namespace rewarp {
namespace {

enum Column : std::uint8_t { kRank, kTrace, kEnding, kLaunches, kCollectives, kHost, kDevice, kRange, kColumns };
using Cells = std::array<std::string, kColumns>;

struct Rank {
  Cells cells;
  std::vector<std::string> waits;
  bool isGroup = false;
};

std::string joined(const std::vector<std::string>& parts, const char* between) {
  return parts.empty() ? "-" : fmt::format("{}", fmt::join(parts, between));
}

Rank describeRank(const RankLog& log) {
  const auto withWaits = log.sizes.empty() ? endingWithWaits(TraceReader(log.path)) : log.ending;
  const schema::Ending::Reader ending = withWaits.get();
  std::vector<std::string> calls;
  std::vector<std::string> works;
  std::vector<std::string> ranges;
  for (const auto thread : ending.getThreads()) {
    if (thread.hasCall() || thread.getCallback() != 0)
      calls.push_back(thread.hasCall() ? text(thread.getCall()) : "a callback");
  }
  for (const auto stream : ending.getStreams())
    works.push_back(stream.hasKernel() ? briefName(text(stream.getKernel())) : text(stream.getCall()));
  for (const auto range : ending.getRanges()) ranges.push_back(text(range));
  const std::string how = describeEnding(ending);
  const bool isCut = ending.getKind() == schema::Ending::Kind::CUT;
  Rank rank{{log.label(), log.path, isCut ? "cut" : how, std::to_string(ending.getLaunches()),
             log.sizes.empty() ? "" : std::to_string(log.collectives), joined(calls, ", "), joined(works, ", "),
             joined(ranges, " > ")},
            describeWaits(ending)};
  if (isCut) rank.waits.insert(rank.waits.begin(), how);
  for (std::string& cell : rank.cells) cell = printable(cell);
  return rank;
}

void addTable(const std::vector<Rank>& ranks, std::vector<std::string>& lines) {
  std::vector<Cells> rows = {{"rank", "trace", "ending", "launches", "", "host is in", "device is in", "range"}};
  for (const Rank& rank : ranks) {
    rows.push_back(rank.cells);
    if (!rank.cells[kCollectives].empty()) rows.front()[kCollectives] = "collectives";
  }
  std::array<std::size_t, kColumns> widths{};
  for (const Cells& row : rows) {
    for (std::size_t i = 0; i < kColumns; ++i) widths.at(i) = std::max(widths.at(i), row.at(i).size());
  }
  for (const Cells& row : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t i = 0; i < kColumns; ++i)
      line += fmt::format("{:<{}}", row.at(i), i + 1 < kColumns && widths.at(i) > 0 ? widths.at(i) + 2 : 0);
  }
}

// Ranks that stopped where fewer than half did. The one that the others wait for is nearly always among them.
void addOddOnes(const std::vector<Rank>& ranks, std::vector<std::string>& lines) {
  if (ranks.size() < 2) return;
  for (const auto& [columns, how] :
       {std::pair(std::array{kDevice, kHost}, "stopped elsewhere than the rest"),
        std::pair(std::array{kLaunches, kLaunches}, "made another number of launches than the rest")}) {
    std::map<std::string, std::vector<std::string>> alike;
    for (const Rank& rank : ranks)
      alike[rank.cells.at(columns[0]) + '\n' + rank.cells.at(columns[1])].push_back(rank.cells[kRank]);
    if (alike.size() == 1) continue;
    std::vector<std::string> odd;
    for (const auto& [place, names] : alike) {
      if (2 * names.size() <= ranks.size()) odd.insert(odd.end(), names.begin(), names.end());
    }
    return lines.push_back(odd.size() == ranks.size() ? "the ranks stopped in different places"
                                                      : fmt::format("rank {} {}", fmt::join(odd, ", "), how));
  }
  lines.emplace_back("all ranks stopped in the same place");
}

void addWaits(const std::vector<Rank>& ranks, std::vector<std::string>& lines) {
  for (const Rank& rank : ranks) {
    if (rank.waits.empty()) continue;
    lines.insert(lines.end(), {"", fmt::format("{} {}:", rank.isGroup ? "ranks" : "rank", rank.cells[kRank])});
    for (const std::string& wait : rank.waits) lines.push_back("  " + printable(wait));
  }
}

// The first of them speaks for all.
Rank describeGroup(const std::vector<const RankLog*>& group) {
  Rank row = describeRank(*group.front());
  row.cells[kRank] = printable(formatRanks(group));
  row.isGroup = group.size() > 1;
  if (row.isGroup) row.cells[kTrace] += fmt::format(" and {} more", group.size() - 1);
  const auto launchesOf = [](const RankLog* log) { return log->ending.get().getLaunches(); };
  const auto [fewest, most] = std::ranges::minmax(group, {}, launchesOf);
  if (launchesOf(fewest) != launchesOf(most))
    row.cells[kLaunches] = fmt::format("{}-{}", launchesOf(fewest), launchesOf(most));
  return row;
}

void addJob(const JobTraces& job, std::vector<std::string>& lines) {
  std::vector<Rank> rows;
  std::ranges::transform(groupRanks(job), std::back_inserter(rows), describeGroup);
  addTable(rows, lines);
  const Lineup lineup = lineUp(job);
  lines.emplace_back();
  for (const Finding& finding : lineup.findings)
    std::ranges::transform(findingLines(finding), std::back_inserter(lines), printable);
  if (lineup.findings.empty())
    lines.emplace_back("the traces agree about their collectives, and show no rank holding up another");
  for (const std::string& note : lineup.notes) lines.push_back(printable("note: " + note));
  addWaits(rows, lines);
}

}  // namespace

std::vector<std::vector<const RankLog*>> groupRanks(const JobTraces& job) {
  std::vector<std::vector<const RankLog*>> groups;
  std::map<Cells, std::size_t> places;
  for (const RankLog& log : job.logs()) {
    Cells alike = describeRank(log).cells;
    alike[kRank] = lineOf(whereaboutsOf(log, ""));
    alike[kTrace] = log.recent.empty() ? "" : job.pool()[log.recent.back().signature].origin;
    alike[kLaunches] = log.recent.empty() ? "" : job.pool()[log.recent.back().signature].description;
    const auto [place, isNew] = places.try_emplace(alike, groups.size());
    (isNew ? groups.emplace_back() : groups[place->second]).push_back(&log);
  }
  return groups;
}

std::vector<std::string> reportRanks(const SortedTraces& traces) {
  std::vector<std::string> lines;
  std::vector<Rank> others;
  for (const JobTraces& job : traces.jobs) {
    if (!job.hasCommunicators()) {
      std::ranges::transform(job.logs(), std::back_inserter(others), describeRank);
      continue;
    }
    if (!lines.empty()) lines.insert(lines.end(), {"", "The traces of another run:"});
    addJob(job, lines);
  }
  if (!others.empty()) {
    if (!lines.empty()) lines.insert(lines.end(), {"", "Processes with no communicator:"});
    std::ranges::stable_sort(others, {},
                             [](const Rank& rank) { return parseNumber(rank.cells[kRank]).value_or(UINT64_MAX); });
    addTable(others, lines);
    addOddOnes(others, lines);
    addWaits(others, lines);
  }
  for (const std::string& note : traces.notes) lines.push_back(printable("note: " + note));
  return lines;
}

}  // namespace rewarp
