#include "replayer/fuzz/known_findings.h"

#include <nlohmann/json.hpp>
#include <set>

#include "format/base/error.h"
#include "replayer/fuzz/text_file.h"

namespace rewarp {
namespace {

constexpr std::int64_t kKnownFindingsVersion = 1;
constexpr std::uint64_t kMostMebibytesOfKnown = 16;
constexpr std::int64_t kDeepestKnown = 32;

// The library copies values recursively, and its own hook for a limit takes quadratic time on a long list.
std::int64_t nestingOf(std::string_view json) {
  std::int64_t depth = 0;
  std::int64_t deepest = 0;
  bool isInString = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '\\') ++at;
    if (c == '"') isInString = !isInString;
    if (!isInString && (c == '[' || c == '{')) deepest = std::max(deepest, ++depth);
    if (!isInString && (c == ']' || c == '}')) --depth;
  }
  return deepest;
}

FindingIdentity withoutText(FindingIdentity identity) {
  for (FindingIdentity::Side& side : identity.sides) {
    for (FindingIdentity::Line& line : side.lines) line.text.clear();
  }
  const std::set sides(identity.sides.begin(), identity.sides.end());
  identity.sides.assign(sides.begin(), sides.end());
  return identity;
}

// Text counts only where both have it, since the sources may be on just one of two machines.
bool coversSides(const FindingIdentity& a, const FindingIdentity& b) {
  const auto mayBeOneLine = [](const FindingIdentity::Line& x, const FindingIdentity::Line& y) {
    return x.file == y.file && x.function == y.function && (x.text == y.text || x.text.empty() || y.text.empty());
  };
  return std::ranges::all_of(a.sides, [&](const FindingIdentity::Side& x) {
    return std::ranges::any_of(b.sides, [&](const FindingIdentity::Side& y) {
      return x.work == y.work && std::ranges::equal(x.lines, y.lines, mayBeOneLine);
    });
  });
}

// A finding, or one race that is merged into it.
struct SeenIdentity {
  FindingIdentity identity;
  std::vector<std::uint32_t> lines;
  std::size_t finding = 0;
};

// In the order of the source, so that the same ones of several alike are known however the run came upon them.
std::vector<SeenIdentity> identitiesSeenIn(std::span<const Finding> findings, Sources& sources) {
  std::vector<SeenIdentity> seen;
  for (std::size_t index = 0; index < findings.size(); ++index) {
    const Finding& finding = findings[index];
    std::vector<FindingIdentity> identities = identitiesOf(finding, sources);
    for (std::size_t i = 0; i < identities.size(); ++i) {
      std::vector<std::uint32_t> lines;
      for (const Site& site : i == 0 ? finding.sites : finding.get<RaceDetails>().merged[i - 1].sites)
        lines.insert(lines.end(), {site.source.line, site.call.line, site.python.line});
      std::ranges::sort(lines, std::greater());
      seen.push_back({std::move(identities[i]), std::move(lines), index});
    }
  }
  std::ranges::stable_sort(seen, {}, &SeenIdentity::lines);
  return seen;
}

}  // namespace

KnownFindings::KnownFindings(const std::string& path) try {
  const std::string content = readTextFile(path, kMostMebibytesOfKnown, "a baseline");
  if (nestingOf(content) > kDeepestKnown) fail(Status::BadFile, "{} is no baseline: it nests too deeply", path);
  const auto json = nlohmann::ordered_json::parse(content);
  if (json.at("version").get<std::int64_t>() > kKnownFindingsVersion)
    fail(Status::BadFile, "{} was written by a newer rewarp: upgrade this one", path);
  if (!json.contains("known_findings") || json.at("version") != kKnownFindingsVersion)
    fail(Status::BadFile, "{} is no baseline: `rewarp baseline` writes one from results", path);
  for (const auto& entry : json.at("known_findings").get_ref<const nlohmann::ordered_json::array_t&>()) {
    const FindingIdentity identity = readIdentity(entry);
    if (std::ranges::count(findingKinds(), identity.kind, &FindingKindInfo::name) == 0)
      fail(Status::BadFile, "{}: this rewarp does not know the kind of finding \"{}\"", path, identity.kind);
    if (!entry.at("count").is_number_unsigned()) fail(Status::BadFile, "{}: a count must be a whole number", path);
    // A merge of two branches may have kept an entry twice.
    counts_[identity] = std::max(counts_[identity], entry.at("count").get<std::uint64_t>());
  }
} catch (const nlohmann::json::exception& error) {
  fail(Status::BadFile, "{} is no baseline: {}", path, error.what());
}

void KnownFindings::addRun(const std::vector<FindingIdentity>& identities) {
  std::map<FindingIdentity, std::uint64_t> counts;
  for (const FindingIdentity& identity : identities) ++counts[identity];
  for (const auto& [identity, count] : counts) counts_[identity] = std::max(counts_[identity], count);
}

std::string KnownFindings::format() const {
  nlohmann::ordered_json entries = nlohmann::ordered_json::array();
  for (const auto& [identity, count] : counts_) entries.emplace_back(identityJson(identity))["count"] = count;
  const nlohmann::ordered_json file = {{"version", kKnownFindingsVersion}, {"known_findings", std::move(entries)}};
  return file.dump(2) + '\n';
}

bool KnownFindings::hasRaces() const {
  return std::ranges::any_of(counts_, [](const auto& entry) { return entry.first.kind == nameOf(FindingKind::Race); });
}

// Those that fit an entry exactly go first, so that one whose text is lacking does not take their place.
std::vector<bool> KnownFindings::whichAreKnown(std::span<const Finding> findings) const {
  std::vector<bool> areKnown(findings.size(), !counts_.empty());
  if (counts_.empty() || findings.empty()) return areKnown;
  std::map<FindingIdentity, std::uint64_t> left = counts_;
  std::vector<SeenIdentity> inexact;
  for (SeenIdentity& seen : identitiesSeenIn(findings, sources_)) {
    if (const auto entry = left.find(seen.identity); entry != left.end() && entry->second > 0) {
      --entry->second;
    } else {
      inexact.push_back(std::move(seen));
    }
  }
  std::multimap<FindingIdentity, decltype(left)::pointer> byNames;
  for (auto& entry : left) byNames.emplace(withoutText(entry.first), &entry);
  for (const SeenIdentity& seen : inexact) {
    const auto [first, last] = byNames.equal_range(withoutText(seen.identity));
    const auto found = std::find_if(first, last, [&](const auto& candidate) {
      const auto& [known, count] = *candidate.second;
      return count > 0 && coversSides(known, seen.identity) && coversSides(seen.identity, known);
    });
    if (found == last) {
      areKnown[seen.finding] = false;
    } else {
      --found->second->second;
    }
  }
  return areKnown;
}

std::vector<Finding> KnownFindings::takeFrom(std::vector<Finding>& findings) const {
  const std::vector<bool> areKnown = whichAreKnown(findings);
  std::vector<Finding> known;
  std::vector<Finding> fresh;
  for (std::size_t i = 0; i < findings.size(); ++i) (areKnown[i] ? known : fresh).push_back(std::move(findings[i]));
  findings = std::move(fresh);
  return known;
}

bool KnownFindings::resembles(const Finding& finding) const { return whichAreKnown({&finding, 1}).front(); }

}  // namespace rewarp
