#include "replayer/fuzz/suppressions.h"

#include <fmt/format.h>

#include <ranges>

#include "format/base/error.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kMaxSuppressionBytes = kMiB;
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
  constexpr std::string_view kSpace = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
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

}  // namespace

Suppressions::Suppressions(const std::string& path) {
  const InputFile file(path);
  if (file.size() > kMaxSuppressionBytes)
    fail(Status::BadFile, "{} is over 1 MiB, which is too much for suppressions", path);
  const Bytes bytes = file.read(0, file.size());
  std::string_view rest = textOfBytes(bytes);
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  const std::vector<std::string_view> kinds = suppressibleKinds();
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::size_t end = std::min(rest.find('\n'), rest.size());
    const std::string_view line = trimmed(rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
    if (line.empty() || line.starts_with('#')) continue;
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
  }
}

bool Suppressions::Line::matches(const Finding& finding) const {
  if (kind && kind != finding.kind()) return false;
  if (onlySameValue && !finding.storesSameValue()) return false;
  return pattern == kAnyName || std::ranges::any_of(finding.sites, [&](const Site& site) {
           return (!site.kernel.empty() && fits(pattern, site.kernel)) || fits(pattern, site.source) ||
                  fits(pattern, site.call) || fits(pattern, site.python);
         });
}

bool Suppressions::suppresses(const Finding& finding) const {
  const auto isMatched = [&](const Finding& one) {
    return std::ranges::any_of(lines_, [&](const Line& line) { return line.matches(one); });
  };
  return isMatched(finding) && std::ranges::all_of(finding.get<RaceDetails>().merged, [&](const MergedRace& race) {
           Finding pair;
           pair.details = RaceDetails();
           pair.sites = race.sites;
           return isMatched(pair);
         });
}

void Suppressions::apply(Report& report) const {
  for (Finding& finding : std::exchange(report.findings, {})) {
    std::vector<Finding>& into = suppresses(finding) ? report.suppressed : report.findings;
    into.push_back(std::move(finding));
  }
}

}  // namespace rewarp
