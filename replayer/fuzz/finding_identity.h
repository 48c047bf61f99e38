#pragma once

#include <nlohmann/json_fwd.hpp>

#include "replayer/analysis/finding.h"
#include "replayer/analysis/sources.h"

namespace rewarp {

// What a bug keeps from one recording, checkout and day to the next: names, and the text of its source lines. It has no
// line number, folder, address, operation, stream or thread.
//
// It holds nothing that depends on which occurrence of the bug a run happens to show. So a race inside a kernel has no
// launch site, a race between operations has no line of a kernel, and neither says who reads and who writes.
//
// Users commit these, so what goes into one must not change unless the version of the baseline's file does.
struct FindingIdentity {
  struct Line {
    std::string file;      // without its folder
    std::string function;  // of the host
    std::string text;      // empty if the source could not be read

    auto operator<=>(const Line&) const = default;
  };
  struct Side {
    std::string work;         // a kernel, or else a CUDA call
    std::vector<Line> lines;  // innermost first

    auto operator<=>(const Side&) const = default;
  };

  std::string kind;
  std::vector<Side> sides;  // sorted, and each once
  std::string detail;       // a hang's cause, or the summary of a finding that has no site

  auto operator<=>(const FindingIdentity&) const = default;
};

// The finding's own, and then one for each race that is merged into it.
std::vector<FindingIdentity> identitiesOf(const Finding& finding, Sources& sources);

nlohmann::ordered_json identityJson(const FindingIdentity& identity);
// Throws nlohmann's exceptions.
FindingIdentity readIdentity(const nlohmann::ordered_json& json);

}  // namespace rewarp
