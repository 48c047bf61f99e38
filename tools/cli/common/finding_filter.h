#pragma once

#include "replayer/fuzz/known_findings.h"
#include "replayer/fuzz/suppressions.h"
#include "tools/reports/replay_report.h"

namespace rewarp {

// What --suppressions and --baseline leave out.
struct FindingFilter {
  Suppressions suppressions;
  KnownFindings known;

  // For the report of all traces that a command was given. The context learns what is known, and what matched nothing.
  void apply(Report& report, ReportContext& context) const;
};

}  // namespace rewarp
