#include "tools/cli/common/check_list.h"

#include <ranges>

#include "format/base/error.h"

namespace rewarp {

std::vector<std::string> splitAtCommas(const std::string& list) {
  if (list.empty()) return {list};
  std::vector<std::string> parts;
  for (const auto part : std::views::split(list, ',')) parts.emplace_back(part.begin(), part.end());
  return parts;
}

std::set<Analysis> parseChecks(const std::string& list) {
  constexpr std::array kChecks = {Analysis::Uninitialised, Analysis::Bounds, Analysis::Lifetime,
                                  Analysis::Undefined,     Analysis::Nan,    Analysis::Volatile};
  std::set<Analysis> checks;
  if (list == "none") return checks;
  for (const std::string& name : splitAtCommas(list)) {
    const auto* found = std::ranges::find_if(
        kChecks, [&](Analysis check) { return nameOf(check) == (name == "uninitialized" ? "uninitialised" : name); });
    if (found == kChecks.end()) {
      fail(Status::Usage,
           "--checks takes uninitialised, bounds, lifetime, undefined, nan and volatile, with commas between, or none; "
           "not \"{}\"",
           name);
    }
    checks.insert(*found);
  }
  return checks;
}

}  // namespace rewarp
