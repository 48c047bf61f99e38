#include "tools/reports/merge.h"

#include <fmt/format.h>

#include "tools/reports/remarks.h"

namespace rewarp {
namespace {

void setCount(SavedFinding& saved, std::uint64_t count) {
  saved.finding.occurrences.count = count;
  std::erase_if(saved.text, [](const std::string& line) { return line.starts_with("  seen: "); });
  const auto isLater = [](const std::string& line) {
    return line.starts_with("  repeats: ") || line.starts_with("  see it again: ");
  };
  if (count > 1) saved.text.insert(std::ranges::find_if(saved.text, isLater), fmt::format("  seen: {} times", count));
}

void absorb(SavedRun& whole, SavedRun part) {
  whole.runs += part.runs;
  whole.lostRuns += part.lostRuns;
  whole.suppressed = std::max(whole.suppressed, part.suppressed);
  if (part.known.size() > whole.known.size()) whole.known = std::move(part.known);
  for (std::string& remark : part.remarks) {
    if (std::ranges::count(whole.remarks, remark) == 0) whole.remarks.push_back(std::move(remark));
  }
  // Findings of one run may share their lines, and differ in what the fingerprint does not see.
  std::map<std::string, std::vector<std::size_t>> unmatched;
  for (std::size_t i = whole.findings.size(); i-- > 0;)
    unmatched[fingerprintOf(whole.findings[i].finding)].push_back(i);
  for (SavedFinding& saved : part.findings) {
    std::vector<std::size_t>& alike = unmatched[fingerprintOf(saved.finding)];
    if (alike.empty()) {
      whole.findings.push_back(std::move(saved));
      continue;
    }
    const auto twin = std::ranges::find(alike.rbegin(), alike.rend(), saved.finding.summary,
                                        [&](std::size_t i) { return whole.findings[i].finding.summary; });
    const auto match = std::prev(twin == alike.rend() ? alike.end() : twin.base());
    SavedFinding& older = whole.findings[*match];
    alike.erase(match);
    // A race is counted in the trace, which each shard has whole. The rest are counted in runs.
    const std::uint64_t count = saved.finding.kind() == FindingKind::Race
                                    ? std::max(older.finding.occurrences.count, saved.finding.occurrences.count)
                                    : older.finding.occurrences.count + saved.finding.occurrences.count;
    if (older.finding.certainty != Certainty::Confirmed && saved.finding.certainty == Certainty::Confirmed)
      older = std::move(saved);
    setCount(older, count);
  }
  std::ranges::stable_partition(
      whole.findings, [](const SavedFinding& saved) { return saved.finding.certainty == Certainty::Confirmed; });
}

// Such as "shards 0, 2-5 of 8 are".
std::string nameShards(const std::vector<std::uint64_t>& indices, std::uint64_t count) {
  std::vector<std::string> stretches;
  for (std::size_t first = 0, last = 0; first < indices.size(); first = ++last) {
    while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) ++last;
    stretches.push_back(first == last ? std::to_string(indices[first])
                                      : fmt::format("{}-{}", indices[first], indices[last]));
  }
  return indices.size() == 1 ? fmt::format("shard {} of {} is", indices[0], count)
                             : fmt::format("shards {} of {} are", fmt::join(stretches, ", "), count);
}

SavedRun joinShards(std::map<std::uint64_t, SavedRun> shards, std::uint64_t count) {
  std::map<std::string, std::vector<std::uint64_t>> wanting;
  for (std::uint64_t index = 0; index < count; ++index) {
    const auto shard = shards.find(index);
    if (shard == shards.end()) {
      wanting["missing"].push_back(index);
    } else if (!shard->second.stopped.empty()) {
      wanting["unfinished: " + shard->second.stopped].push_back(index);
    }
  }
  SavedRun whole = std::move(shards.extract(shards.begin()).mapped());
  for (auto& [index, shard] : shards) absorb(whole, std::move(shard));
  std::vector<std::string> remarks;
  remarks.reserve(wanting.size());
  for (const auto& [why, indices] : wanting) remarks.push_back(nameShards(indices, count) + ' ' + why);
  whole.stopped = fmt::format("{}", fmt::join(remarks, "; "));
  return whole;
}

// One file of suppressions serves a whole suite, so an entry is unused only if it is so in every run.
void dropRemarksOnUsed(std::vector<SavedRun>& runs) {
  std::set<std::string> used;
  for (const SavedRun& run : runs) {
    for (const Suppressions::Entry& entry : run.suppressions) {
      if (entry.isUsed) used.insert(entry.text);
    }
  }
  for (SavedRun& run : runs) {
    std::set<std::string> outdated;
    for (const Suppressions::Entry& entry : run.suppressions) {
      if (used.contains(entry.text)) outdated.insert(remarkOnUnused(entry));
    }
    std::erase_if(run.remarks, [&](const std::string& remark) { return outdated.contains(remark); });
  }
}

}  // namespace

std::vector<SavedRun> mergeRuns(std::vector<SavedRun> runs) {
  dropRemarksOnUsed(runs);
  std::vector<SavedRun> merged;
  const auto add = [&](SavedRun run) {
    const auto known = std::ranges::find(merged, run.name, &SavedRun::name);
    if (known == merged.end()) return merged.push_back(std::move(run));
    if (known->stopped.find(run.stopped) == std::string::npos)
      known->stopped += (known->stopped.empty() ? "" : "; ") + run.stopped;
    absorb(*known, std::move(run));
  };
  std::map<std::pair<std::string, std::uint64_t>, std::map<std::uint64_t, SavedRun>> campaigns;
  for (SavedRun& run : runs) {
    if (!run.campaign || run.campaign->shard.count == 1) {
      add(std::move(run));
      continue;
    }
    SavedRun& shard = campaigns[{run.campaign->id, run.campaign->shard.count}][run.campaign->shard.index];
    if (!shard.campaign || std::pair(run.runs, run.stopped.empty()) > std::pair(shard.runs, shard.stopped.empty()))
      shard = std::move(run);
  }
  for (auto& [campaign, shards] : campaigns) add(joinShards(std::move(shards), campaign.second));
  return merged;
}

}  // namespace rewarp
