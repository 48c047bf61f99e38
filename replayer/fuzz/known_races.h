// What known races mean for the other findings of a run.
#pragma once

#include "replayer/fuzz/baseline.h"
#include "replayer/fuzz/known_findings.h"

namespace rewarp {

// As `mergeRaces`, but a known race is merged only with known ones. `known` may be null.
void mergeRacesApart(const Baseline& baseline, const KnownFindings* known, std::vector<Finding>& findings,
                     const std::function<bool(const Finding&)>& isLeftAlone = {});

// Turns the report's divergence into a note, and returns true, if each of the `wrong` outputs descends from a known
// race and none from a new one. `found` has the trace's races, not yet merged. `baseline` must have been watched.
bool excuseWrongOutputs(const Baseline& baseline, const KnownFindings& known, std::vector<Finding> found,
                        std::span<const UnequalOutput> wrong, Report& report);

// For a replay, which may have looked for no race: looks for them if the report has a divergence, and adds the known
// ones if they excuse that. It also takes out a fault that the schedule of a known race has brought about.
void excuseHarmInReplay(const Program& program, Judge& judge, const ReplayOptions& options, const KnownFindings& known,
                        std::span<const UnequalOutput> wrong, Report& report);

}  // namespace rewarp
