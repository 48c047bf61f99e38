#pragma once

#include <nlohmann/json.hpp>

#include "replayer/schedule/runner.h"
#include "tools/reports/console.h"
#include "tools/reports/gathered.h"

namespace rewarp {

// The orders that the HTML page draws. A "sequence" lists a trace's steps once, in recorded order; each timeline is
// runs of those, so a finding costs the page little however long its trace is. No engine runs.
class Timelines {
 public:
  // Throws Error if the trace or schedule is gone, or no longer the finding's.
  Json of(const SavedFinding& saved);

  Json sequences = Json::array();

 private:
  struct Loaded {
    Loaded(const std::string& path, TraceStart start) : trace(path, start), program(Program::forViewing(trace)) {}

    TraceReader trace;
    Program program;
    std::size_t sequence = 0;
    std::vector<std::uint32_t> stepOf;  // by vertex
    std::uint32_t steps = 0;
  };
  using Order = std::vector<std::uint32_t>;

  const Loaded& load(const SavedFinding& saved);
  Order orderOf(const Schedule& schedule, const Finding& finding) const;
  Json timeline(const char* title, const char* tone, const Order& order, const Finding& finding) const;
  Json ofThreads(const Finding& finding, const Schedule& schedule);

  std::optional<Loaded> loaded_;  // the newest only
  std::map<std::string, std::size_t> sequenceOfTrace_;
};

}  // namespace rewarp
