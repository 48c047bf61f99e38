#include "replayer/fuzz/finding_identity.h"

#include <nlohmann/json.hpp>
#include <set>

#include "format/base/numbers.h"
#include "format/model/names.h"

namespace rewarp {
namespace {

constexpr std::size_t kLongestLineText = 200;

bool isOfIdentifier(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Calls `replace` with each identifier or number, and the result so far.
std::string withWordsReplaced(std::string_view words,
                              const std::function<std::string_view(std::string_view, const std::string&)>& replace) {
  std::string result;
  while (!words.empty()) {
    const std::size_t length = std::ranges::find_if_not(words, isOfIdentifier) - words.begin();
    result += length == 0 ? words.substr(0, 1) : replace(words.substr(0, length), result);
    words.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

// It must come back from JSON as it went in, whatever its encoding was.
std::string asPlainAscii(std::string_view words) {
  std::string plain;
  for (const char c : words) {
    if (c == ' ' && (plain.empty() || plain.back() == ' ')) continue;
    plain += c >= ' ' && c <= '~' ? c : '?';
  }
  if (plain.ends_with(' ')) plain.pop_back();
  return plain;
}

// nvcc names some scopes after a hash of the file's path, and CUB and Thrust after their version and the architectures.
std::string lastingName(std::string_view name) {
  return withWordsReplaced(asPlainAscii(name), [](std::string_view word, const std::string& /*before*/) {
    const bool isOfBuild = (word.starts_with("CUB_") || word.starts_with("THRUST_") || word.starts_with("_V_")) &&
                           word.find("_SM") != std::string_view::npos;
    return isOfBuild || word.starts_with("_INTERNAL_") || word.starts_with("_GLOBAL__N_") ? "_" : word;
  });
}

// How the program ended is all that tells such findings apart.
std::string lastingSummary(std::string_view summary) {
  return withWordsReplaced(asPlainAscii(summary), [](std::string_view word, const std::string& before) {
    const bool isCode = before.ends_with("status ") || before.ends_with("signal ") || before.ends_with("error ");
    return std::isdigit(word.front()) != 0 && !isCode ? "N" : word;
  });
}

std::string_view withoutComment(std::string_view line, std::string_view mark) {
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (quote == 0 && line.substr(at).starts_with(mark)) return line.substr(0, at);
    if (line[at] == '\\') {
      ++at;
    } else if (line[at] == quote) {
      quote = 0;
    } else if (quote == 0 && (line[at] == '"' || line[at] == '\'')) {
      quote = line[at];
    }
  }
  return line;
}

FindingIdentity::Line lastingLine(const SourceLine& at, std::string_view function, Sources& sources) {
  FindingIdentity::Line line{asPlainAscii(at.file.substr(at.file.rfind('/') + 1)), lastingName(function), {}};
  const std::vector<std::string>& lines = sources.linesOf(at.file);
  if (at.line == 0 || at.line > lines.size()) return line;
  const std::string code = asPlainAscii(withoutComment(lines[at.line - 1], at.file.ends_with(".py") ? "#" : "//"));
  line.text = code.substr(0, kLongestLineText);
  return line;
}

std::string_view textBehind(std::string_view words, std::string_view mark) {
  const std::size_t at = words.find(mark);
  return at == std::string_view::npos ? "" : words.substr(at + mark.size());
}

std::string_view textBefore(std::string_view words, std::initializer_list<std::string_view> marks) {
  for (const std::string_view mark : marks) words = words.substr(0, words.find(mark));
  return words;
}

// The parts of "operation 7 (cudaMemcpy) from upload (util.h:4) for main.cu:31". Saved results and states have them
// only in these words, which `siteOf` writes.
struct DescribedCall {
  explicit DescribedCall(std::string_view description)
      : name(textBefore(textBehind(textBehind(description, "operation "), " ("), {")"})) {
    const std::string_view origin =
        textBefore(textBehind(description, ") from "), {" through ", ", in a", " in process "});
    if (origin.find(" (") != std::string_view::npos) function = textBefore(origin, {" ("});
    const std::string_view caller = textBehind(origin, ") for ");
    const std::size_t colon = caller.rfind(':');
    if (const auto line = parseNumber(caller.substr(colon + 1)); line && colon != std::string_view::npos)
      callerOfHelper = {std::string(caller.substr(0, colon)), static_cast<std::uint32_t>(*line)};
  }

  std::string_view name;
  std::string_view function;
  SourceLine callerOfHelper;
};

void addKernelLines(const Site& site, Sources& sources, FindingIdentity::Side& side) {
  if (site.source.file.empty() || site.source == site.call) return;
  for (const DeviceFrame& frame : site.gpuThread ? site.gpuThread->stack : DeviceStack()) {
    if (!isToolkitHeader(frame.file)) side.lines.push_back(lastingLine({frame.file, frame.line}, "", sources));
  }
  if (side.lines.empty()) side.lines.push_back(lastingLine(site.source, "", sources));
}

void addHostLines(const Site& site, const DescribedCall& call, Sources& sources, FindingIdentity::Side& side) {
  // Its site is whichever call came to look at the memory.
  if (call.name == "host write") return;
  const SourceLine& at = site.python.file.empty() ? site.call : site.python;
  if (!at.file.empty() || !call.function.empty()) side.lines.push_back(lastingLine(at, call.function, sources));
  if (!call.callerOfHelper.file.empty()) side.lines.push_back(lastingLine(call.callerOfHelper, "", sources));
}

FindingIdentity identityOfSites(const Finding& finding, const std::vector<Site>& sites, Sources& sources) {
  const FindingKind kind = finding.kind();
  const bool isInOneLaunch = std::ranges::all_of(
      sites, [&](const Site& site) { return !site.kernel.empty() && site.work() == sites.front().work(); });
  const bool isOfThreads = isInOneLaunch && (kind == FindingKind::Race || kind == FindingKind::Undefined ||
                                             kind == FindingKind::OrderDependent);
  // Where a thread of a hung or perturbed kernel happens to stand depends on the schedule.
  const bool hasLastingKernelLines =
      kind == FindingKind::Race
          ? isInOneLaunch
          : kind != FindingKind::Hang && kind != FindingKind::OrderDependent && kind != FindingKind::Divergence;
  std::set<FindingIdentity::Side> sides;
  for (const Site& site : sites) {
    const DescribedCall call(site.description);
    // A hang or a fault gives its thread a site of its own, before that of the launch.
    const bool isOnlyThread = finding.isHangOrFault() && &site != &sites.back() && call.name.empty() &&
                              !site.kernel.empty() && (&site + 1)->work() == site.work();
    if (isOnlyThread && !hasLastingKernelLines) continue;
    FindingIdentity::Side side{lastingName(site.kernel.empty() ? call.name : site.kernel), {}};
    if (hasLastingKernelLines) addKernelLines(site, sources, side);
    if (!isOfThreads && !isOnlyThread) addHostLines(site, call, sources, side);
    sides.insert(std::move(side));
  }
  const std::optional<HangCause> cause = finding.get<HangDetails>().cause;
  std::string detail = cause ? nameOf(*cause) : sites.empty() ? lastingSummary(finding.summary) : "";
  return {nameOf(kind), {sides.begin(), sides.end()}, std::move(detail)};
}

}  // namespace

std::vector<FindingIdentity> identitiesOf(const Finding& finding, Sources& sources) {
  std::vector<FindingIdentity> identities = {identityOfSites(finding, finding.sites, sources)};
  for (const MergedRace& race : finding.get<RaceDetails>().merged)
    identities.push_back(identityOfSites(finding, race.sites, sources));
  return identities;
}

nlohmann::ordered_json identityJson(const FindingIdentity& identity) {
  using nlohmann::ordered_json;
  ordered_json json = {{"kind", identity.kind}};
  if (!identity.detail.empty()) json["detail"] = identity.detail;
  json["sites"] = ordered_json::array();
  for (const FindingIdentity::Side& side : identity.sides) {
    ordered_json lines = ordered_json::array();
    for (const FindingIdentity::Line& line : side.lines) {
      ordered_json& saved = lines.emplace_back(ordered_json::object());
      if (!line.file.empty()) saved["file"] = line.file;
      if (!line.function.empty()) saved["function"] = line.function;
      if (!line.text.empty()) saved["text"] = line.text;
    }
    json["sites"].push_back({{"work", side.work}, {"lines", std::move(lines)}});
  }
  return json;
}

FindingIdentity readIdentity(const nlohmann::ordered_json& json) {
  using List = const nlohmann::ordered_json::array_t&;
  std::set<FindingIdentity::Side> sides;
  for (const auto& site : json.at("sites").get_ref<List>()) {
    FindingIdentity::Side side{site.at("work").get<std::string>(), {}};
    for (const auto& line : site.at("lines").get_ref<List>())
      side.lines.push_back({line.value("file", ""), line.value("function", ""), line.value("text", "")});
    sides.insert(std::move(side));
  }
  return {json.at("kind").get<std::string>(), {sides.begin(), sides.end()}, json.value("detail", "")};
}

}  // namespace rewarp
