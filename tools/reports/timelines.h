#pragma once

#include <nlohmann/json.hpp>

#include "tools/reports/console.h"
#include "tools/reports/gathered.h"
#include "tools/reports/step_order.h"
#include "tools/reports/stuck_threads.h"

namespace rewarp {

// The orders that the HTML page draws. A "sequence" lists a trace's steps once, in recorded order; each timeline is
// runs of those, so a finding costs the page little however long its trace is. No engine runs.
//
// A finding may name operations that are no steps, such as an event's record or a host callback. Its timelines then
// have those as `extras`, which are numbered on from the sequence's last step.
class Timelines {
 public:
  struct OfFinding {
    Json timelines;
    std::vector<StuckHostThread> hosts{};
  };

  // Throws Error if the trace or schedule is gone, or no longer the finding's. Ask for one trace's findings in a row.
  OfFinding of(const SavedFinding& saved);

  Json sequences = Json::array();

 private:
  struct Loaded {
    Loaded(const std::string& path, TraceStart start)
        : trace(path, start), program(Program::forViewing(trace)), steps(program) {}

    TraceReader trace;
    Program program;
    RecordedSteps steps;
    std::size_t sequence = 0;
  };

  const Loaded& load(const SavedFinding& saved);

  std::optional<Loaded> loaded_;  // the newest only
  std::map<std::string, std::size_t> sequenceOfTrace_;
};

}  // namespace rewarp
