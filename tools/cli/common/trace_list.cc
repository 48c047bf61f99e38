#include "tools/cli/common/trace_list.h"

#include <filesystem>
#include <set>

#include "format/base/error.h"

namespace rewarp {

bool namesSeveral(const std::vector<std::string>& given) {
  std::error_code missing;
  return given.size() > 1 || (given.size() == 1 && std::filesystem::is_directory(given.front(), missing));
}

std::vector<std::string> listTraces(const std::vector<std::string>& given) {
  std::vector<std::string> traces;
  for (const std::string& input : given) {
    if (!namesSeveral({input})) {
      traces.push_back(input);
      continue;
    }
    std::set<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(input)) {
      if (entry.path().extension() == ".rwt") found.insert(entry.path());
    }
    if (found.empty()) fail(Status::Usage, "{} is a folder with no .rwt file", input);
    traces.insert(traces.end(), found.begin(), found.end());
  }
  return traces;
}

}  // namespace rewarp
