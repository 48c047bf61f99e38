// All that a result says besides its findings: notes, what was suppressed or known, and what was and was not checked.
#pragma once

#include "tools/reports/replay_report.h"

namespace rewarp {

// Lines that each begin with their topic, such as "not checked: ". Every format shows these.
std::vector<std::string> remarksOn(const Report& report, const ReportContext& context);
// The same as fields of the result's object.
Json coverageJson(const Report& report, const ReportContext& context);
// The remark on an entry that matched nothing.
std::string remarkOnUnused(const Suppressions::Entry& entry);
// Such as " at a.cu:5 and a.cu:7", or empty.
std::string whereIs(const Finding& finding);

}  // namespace rewarp
