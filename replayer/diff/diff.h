// `rewarp diff`: the first operation at which two recordings part.
#pragma once

#include "replayer/diff/recording.h"
#include "replayer/fuzz/known_findings.h"
#include "replayer/fuzz/suppressions.h"

namespace rewarp::diff {

// The report has that operation as its only finding, if there is one. Its outputs are the downloads that both make.
// Throws Status::Usage for windows that do not overlap.
// It goes on behind those that are suppressed or `known`, and lists them before that one.
Report compare(Recording& a, Recording& b, const Suppressions& suppressions, const KnownFindings& known);

}  // namespace rewarp::diff
