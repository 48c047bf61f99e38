#include "recorder/supervisor/process_tree.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

namespace rewarp {
namespace {

std::map<pid_t, std::set<pid_t>> childrenByParent(bool withZombies) {
  std::map<pid_t, std::set<pid_t>> children;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry("/proc", gone), end; entry != end; entry.increment(gone)) {
    pid_t process = 0;
    if (!(std::istringstream(entry->path().filename()) >> process)) continue;
    std::string line;
    std::getline(std::ifstream(entry->path() / "stat"), line, '\0');
    std::istringstream behindName(line.substr(line.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (behindName >> state >> parent && (withZombies || state != 'Z')) children[parent].insert(process);
  }
  return children;
}

}  // namespace

std::set<pid_t> childrenOf(pid_t parent) { return childrenByParent(/*withZombies=*/true)[parent]; }

std::vector<pid_t> descendantsOf(pid_t ancestor) {
  auto children = childrenByParent(/*withZombies=*/false);
  std::vector<pid_t> found = {ancestor};
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (const auto own = children.extract(found[i]))
      found.insert(found.end(), own.mapped().begin(), own.mapped().end());
  }
  found.erase(found.begin());
  return found;
}

}  // namespace rewarp
