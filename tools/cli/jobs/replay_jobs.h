#pragma once

#include "tools/cli/common/engine_flags.h"
#include "tools/reports/replay_report.h"

namespace rewarp {

struct JobsToReplay {
  const EngineFlags& flags;
  const KnownFindings& known;
  std::vector<std::string> given;
  std::optional<std::uint64_t> seed;
  std::optional<std::string> schedulePath;
};

// Runs the traces of each job together, and one job after another. It saves the schedules of their findings.
Report replayJobs(const JobsToReplay& asked, ReportContext& context);

}  // namespace rewarp
