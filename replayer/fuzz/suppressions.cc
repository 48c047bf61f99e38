#include "replayer/fuzz/suppressions.h"

#include <fmt/format.h>

#include <ranges>

#include "format/base/error.h"
#include "replayer/fuzz/text_file.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kMostMebibytesOfSuppressions = 1;
constexpr std::string_view kSameValueName = "same-value";
constexpr std::string_view kAnyName = "*";

// What may stand before a line's colon.
std::vector<std::string_view> suppressibleKinds() {
  std::vector<std::string_view> names;
  for (const FindingKindInfo& kind : findingKinds()) {
    names.emplace_back(kind.name);
    if (&kind == &infoOf(FindingKind::Race)) names.push_back(kSameValueName);
  }
  names.push_back(kAnyName);
  return names;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

// A line ends in LF, CRLF or CR.
std::string_view takeLine(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
  rest.remove_prefix(line.size());
  rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
  return line;
}

// A # that follows no blank is part of a name, as in {lambda()#1}.
std::size_t startOfComment(std::string_view line) {
  return line.starts_with('#') ? 0 : std::min(line.find(" #"), line.find("\t#"));
}

// Only * is special: kernels' names are full of brackets, which fnmatch would read.
bool fits(std::string_view pattern, std::string_view text) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, star))) return false;
  std::size_t used = star;
  while (true) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    const std::string_view part = pattern.substr(0, star);
    if (star == std::string_view::npos) return text.substr(used).ends_with(part);
    used = text.find(part, used);
    if (used == std::string_view::npos) return false;
    used += part.size();
  }
}

bool fits(const std::string& pattern, const SourceLine& source) {
  const std::string anywhere = "*/" + pattern;
  for (const std::string& name : {source.file, fmt::format("{}:{}", source.file, source.line)}) {
    if (!source.file.empty() && (fits(pattern, name) || fits(anywhere, name))) return true;
  }
  return false;
}

bool fits(const std::string& pattern, const Site& site) {
  return (!site.kernel.empty() && fits(pattern, site.kernel)) || fits(pattern, site.source) ||
         fits(pattern, site.call) || fits(pattern, site.python);
}

}  // namespace

Suppressions::Suppressions(const std::string& path) {
  const std::string content = readTextFile(path, kMostMebibytesOfSuppressions, "suppressions");
  std::string_view rest = content;
  const std::vector<std::string_view> kinds = suppressibleKinds();
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view whole = trimmed(takeLine(rest));
    const std::string_view line = trimmed(whole.substr(0, startOfComment(whole)));
    if (line.empty()) continue;
    const std::size_t colon = std::min(line.find(':'), line.size());
    const std::string_view kind = trimmed(line.substr(0, colon));
    const std::string_view pattern = trimmed(line.substr(std::min(colon + 1, line.size())));
    if (std::ranges::count(kinds, kind) == 0 || pattern.empty()) {
      fail(Status::BadFile, "{}:{}: a line must be KIND:PATTERN, in UTF-8, where KIND is one of {}", path, number,
           fmt::join(kinds, ", "));
    }
    Line& parsed = lines_.emplace_back();
    parsed.onlySameValue = kind == kSameValueName;
    if (kind != kAnyName && !parsed.onlySameValue) parsed.kind = parseFindingKind(kind);
    parsed.pattern = pattern;
    if (whole != line) parsed.uncut = trimmed(whole.substr(colon + 1));
    parsed.entry = {number, std::string(line)};
  }
}

bool Suppressions::Line::matches(const Finding& finding) const {
  if (kind && kind != finding.kind()) return false;
  if (onlySameValue && !finding.storesSameValue()) return false;
  return pattern == kAnyName || std::ranges::any_of(finding.sites, [&](const Site& site) {
           return fits(pattern, site) || (!uncut.empty() && fits(uncut, site));
         });
}

bool Suppressions::suppresses(const Finding& finding) const {
  const auto isMatched = [&](const Finding& one) {
    bool isAny = false;
    for (const Line& line : lines_) {
      if ((isAny && line.entry.isUsed) || !line.matches(one)) continue;
      line.entry.isUsed = true;
      isAny = true;
    }
    return isAny;
  };
  bool areAll = isMatched(finding);
  for (const MergedRace& race : finding.get<RaceDetails>().merged) {
    Finding pair;
    pair.details = RaceDetails();
    pair.sites = race.sites;
    areAll &= isMatched(pair);
  }
  return areAll;
}

std::vector<Suppressions::Entry> Suppressions::entries() const {
  std::vector<Entry> all(lines_.size());
  std::ranges::transform(lines_, all.begin(), &Line::entry);
  return all;
}

void Suppressions::apply(Report& report) const {
  for (Finding& finding : std::exchange(report.findings, {})) {
    std::vector<Finding>& into = suppresses(finding) ? report.suppressed : report.findings;
    into.push_back(std::move(finding));
  }
}

}  // namespace rewarp
