#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "format/model/names.h"
#include "tools/reports/console.h"
#include "tools/reports/writers.h"

namespace rewarp {
namespace {

const char* sarifLevelOf(Certainty certainty) {
  if (certainty == Certainty::Confirmed) return "error";
  return certainty == Certainty::Unordered ? "warning" : "note";
}

std::string percentEncoded(const std::string& path) {
  std::string uri;
  for (const unsigned char c : path) {
    const bool plain =
        std::isalnum(c) != 0 || std::string_view("/-._~").find(static_cast<char>(c)) != std::string_view::npos;
    uri += plain && c < 0x80 ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return uri;
}

// In a message string, "{0}" is a placeholder and "[a](1)" a link (SARIF 2.1.0, 3.11.5 and 3.11.6). Braces are always
// doubled. A backslash escapes only within a link, so brackets get one only in a text that could be read as a link.
Json messageOf(const std::string& text, const std::string& link = "") {
  const std::string plain = printable(text);
  const bool couldLink = plain.find("](") != std::string::npos;
  std::string escaped;
  for (const char c : plain) {
    if (c == '{' || c == '}') escaped += c;
    if (couldLink && (c == '[' || c == ']' || c == '\\')) escaped += '\\';
    escaped += c;
  }
  escaped += link;
  return {{"text", escaped}};
}

// Viewers match paths with the checkout, which is taken to be the current folder.
Json artifactOf(const std::string& file, const Sources& sources) {
  const std::filesystem::path path = std::filesystem::absolute(sources.find(file).value_or(file)).lexically_normal();
  const std::filesystem::path inside = path.lexically_relative(std::filesystem::current_path());
  if (*inside.begin() == "..") return {{"uri", "file://" + percentEncoded(path)}};
  return {{"uri", percentEncoded(inside)}, {"uriBaseId", "SRCROOT"}};
}

Json locationOf(const Site& site, const Sources& sources) {
  const bool isInKernel = site.source.file != site.call.file || site.source.line != site.call.line;
  const SourceLine& at = isInKernel || site.python.file.empty() ? site.source : site.python;
  Json location = {
      {"message",
       messageOf(site.access == AccessKind::None ? site.description : nameOf(site.access) + ": " + site.description)}};
  if (!at.file.empty()) location["physicalLocation"]["artifactLocation"] = artifactOf(at.file, sources);
  if (!at.file.empty() && at.line > 0) location["physicalLocation"]["region"] = {{"startLine", at.line}};
  if (!site.kernel.empty())
    location["logicalLocations"] = {{{"fullyQualifiedName", site.kernel}, {"kind", "function"}}};
  return location;
}

// SARIF takes only literal text, so a fix with any other edit has none. Code goes on a line of its own, which is right
// only next to a line that is one whole statement.
std::optional<Json> replacementOf(const Edit& edit, Sources& sources) {
  const std::vector<std::string>& lines = sources.linesOf(edit.at.file);
  if (edit.action != Edit::Action::Code || edit.placement == Edit::Placement::Within ||
      edit.at.line - 1 >= lines.size() || edit.at.line < 2)
    return std::nullopt;
  const auto lastOfCode = [](const std::string& line) {
    const std::string code = line.substr(0, line.find("//"));
    const std::size_t last = code.find_last_not_of(' ');
    return last == std::string::npos ? ';' : code[last];
  };
  const std::string& line = lines[edit.at.line - 1];
  if (lastOfCode(line) != ';' || std::string_view(";{}").find(lastOfCode(lines[edit.at.line - 2])) == std::string::npos)
    return std::nullopt;
  const std::uint32_t number = edit.at.line + (edit.placement == Edit::Placement::After ? 1 : 0);
  const std::string indent = line.substr(0, line.find_first_not_of(' '));
  return Json{{"deletedRegion", {{"startLine", number}, {"startColumn", 1}, {"endColumn", 1}}},
              {"insertedContent", {{"text", indent + printable(edit.text) + '\n'}}}};
}

Json fixesOf(const Finding& finding, Sources& sources) {
  std::map<std::string, Json> replacements;
  for (const Edit& edit : finding.edits) {
    const std::optional<Json> replacement = replacementOf(edit, sources);
    if (!replacement) return Json::array();
    replacements[edit.at.file].push_back(*replacement);
  }
  Json changes = Json::array();
  for (const auto& [file, list] : replacements)
    changes.push_back({{"artifactLocation", artifactOf(file, sources)}, {"replacements", list}});
  if (changes.empty()) return changes;
  return Json::array({{{"description", messageOf(finding.fix)}, {"artifactChanges", changes}}});
}

Json resultOf(const SavedFinding& saved, Sources& sources) {
  const Finding& finding = saved.finding;
  const auto wordsOfLine = [&](const SourceLine& at) {
    const std::vector<std::string>& lines = sources.linesOf(at.file);
    std::string words = at.line - 1 < lines.size() ? lines[at.line - 1] : std::to_string(at.line);
    std::erase(words, ' ');
    return words;
  };
  const std::string advice = finding.fix.empty() ? "" : " Likely fix: " + finding.fix + ".";
  const bool hasOtherAccess = finding.kind() == FindingKind::Race && finding.sites.size() > 1;
  Json result = {
      {"ruleId", nameOf(finding.kind())},
      {"level", sarifLevelOf(finding.certainty)},
      {"message", messageOf(finding.summary + '.' + advice, hasOtherAccess ? " See [the other access](1)." : "")},
      {"locations", Json::array()},
      {"relatedLocations", Json::array()},
      {"partialFingerprints",
       {{"rewarpLines/v1", fingerprintOf(finding)}, {"rewarpSourceText/v1", fingerprintOf(finding, wordsOfLine)}}},
      {"properties", {{"certainty", nameOf(finding.certainty)}, {"command", saved.command}}}};
  for (std::size_t i = 0; i < finding.sites.size(); ++i) {
    Json location = locationOf(finding.sites[i], sources);
    if (i > 0) location["id"] = i;
    result[i == 0 ? "locations" : "relatedLocations"].push_back(std::move(location));
  }
  if (Json fixes = fixesOf(finding, sources); !fixes.empty()) result["fixes"] = std::move(fixes);
  return result;
}

}  // namespace

std::string sarifReport(const std::vector<SavedRun>& runs, Sources& sources) {
  Json rules = Json::array();
  for (const FindingKindInfo& kind : findingKinds())
    rules.push_back({{"id", kind.name}, {"shortDescription", messageOf(kind.meaning)}});
  Json results = Json::array();
  Json notices = Json::array();
  for (const SavedRun& run : runs) {
    for (const SavedFinding& saved : run.findings) results.push_back(resultOf(saved, sources));
    if (!run.stopped.empty())
      notices.push_back(
          {{"level", "warning"}, {"message", messageOf(fmt::format("{} stopped early: {}", run.name, run.stopped))}});
    for (const std::string& remark : run.remarks)
      notices.push_back({{"level", "note"}, {"message", messageOf(fmt::format("{}: {}", run.name, remark))}});
  }
  const Json run = {{"tool", {{"driver", {{"name", "rewarp"}, {"version", REWARP_VERSION}, {"rules", rules}}}}},
                    {"invocations",
                     {{{"executionSuccessful", std::ranges::none_of(runs, &SavedRun::lostRuns)},
                       {"toolExecutionNotifications", notices}}}},
                    {"originalUriBaseIds",
                     {{"SRCROOT", {{"uri", "file://" + percentEncoded(std::filesystem::current_path() / "")}}}}},
                    {"results", results}};
  const Json log = {
      {"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
      {"version", "2.1.0"},
      {"runs", Json::array({run})}};
  return log.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace rewarp
