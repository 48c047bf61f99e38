#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>

#include "format/base/words.h"
#include "format/model/names.h"
#include "tools/reports/console.h"
#include "tools/reports/writers.h"

namespace rewarp {
namespace {

// XML has no way to hold a control character, or bytes that are no UTF-8.
std::string fitForXml(const std::string& text) {
  std::string valid = Json::parse(Json(printable(text)).dump(-1, ' ', false, Json::error_handler_t::replace));
  for (const char* noCharacter : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (std::size_t at = valid.find(noCharacter); at != std::string::npos; at = valid.find(noCharacter, at))
      valid[at + 2] = '\xBD';
  }
  return valid;
}

pugi::xml_node addCase(pugi::xml_node suite, const SavedRun& run, const std::string& name) {
  pugi::xml_node test = suite.append_child("testcase");
  test.append_attribute("classname") = fitForXml(run.name).c_str();
  test.append_attribute("name") = fitForXml(name).c_str();
  return test;
}

// It is the same in each run, so that CI can follow it.
std::string nameOfCase(const Finding& finding) {
  std::set<std::string> places;
  for (const Site& site : finding.sites) {
    const std::string file = std::filesystem::path(site.source.file).filename();
    places.insert(file.empty() ? briefName(site.kernel) : fmt::format("{}:{}", file, site.source.line));
  }
  places.erase("");
  return fmt::format("{} {} [{}]", nameOf(finding.kind()), fmt::join(places, ", "),
                     fingerprintOf(finding).substr(0, 8));
}

void count(pugi::xml_node node) {
  node.append_attribute("tests") = node.select_nodes(".//testcase").size();
  node.append_attribute("failures") = node.select_nodes(".//failure").size();
  node.append_attribute("errors") = node.select_nodes(".//error").size();
  node.append_attribute("skipped") = node.select_nodes(".//skipped").size();
}

}  // namespace

std::string junitReport(const std::vector<SavedRun>& runs) {
  pugi::xml_document document;
  pugi::xml_node suites = document.append_child("testsuites");
  suites.append_attribute("name") = "rewarp";
  for (const SavedRun& run : runs) {
    pugi::xml_node suite = suites.append_child("testsuite");
    suite.append_attribute("name") = fitForXml(run.name).c_str();
    pugi::xml_node summarized = suite;
    if (run.findings.empty()) {
      summarized = addCase(suite, run, "no findings");
      if (run.lostRuns > 0) {
        summarized.append_child("error").append_attribute("message") =
            fmt::format("{} lost", counted(run.lostRuns, "run was", "runs were")).c_str();
      } else if (!run.stopped.empty() && run.runs <= 1) {
        summarized.append_child("skipped").append_attribute("message") = fitForXml(run.stopped).c_str();
      } else if (!run.isAnalysed) {
        summarized.append_child("skipped").append_attribute("message") = "nothing has analysed this trace";
      }
    }
    for (const SavedFinding& saved : run.findings) {
      pugi::xml_node failure = addCase(suite, run, nameOfCase(saved.finding)).append_child("failure");
      failure.append_attribute("type") = fitForXml(nameOf(saved.finding.kind())).c_str();
      failure.append_attribute("message") = fitForXml(saved.finding.summary).c_str();
      std::string text;
      for (const std::string& line : saved.text) text += fitForXml(line) + '\n';
      failure.text() = text.c_str();
    }
    std::string said = fitForXml(
        fmt::format("{}{}{}", counted(run.runs, "run"), run.stopped.empty() ? "" : "; stopped early: ", run.stopped));
    for (const std::string& remark : run.remarks) said += '\n' + fitForXml(remark);
    summarized.append_child("system-out").text() = said.c_str();
    count(suite);
  }
  count(suites);
  std::ostringstream xml;
  document.save(xml, "  ");
  return xml.str();
}

}  // namespace rewarp
