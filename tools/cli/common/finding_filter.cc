#include "tools/cli/common/finding_filter.h"

#include <fmt/format.h>

#include "tools/reports/remarks.h"

namespace rewarp {

void FindingFilter::apply(Report& report, ReportContext& context) const {
  suppressions.apply(report);
  context.suppressions = suppressions.entries();
  context.known = known.takeFrom(report.findings);
  if (context.known.empty()) return;
  for (const Finding& finding : report.findings) {
    if (!known.resembles(finding)) continue;
    report.notes.push_back(
        fmt::format("the baseline has fewer findings like the {}{} than this run, and cannot tell which is the new one",
                    nameOf(finding.kind()), whereIs(finding)));
  }
}

}  // namespace rewarp
