#include "replayer/values/check.h"

#include "replayer/values/nan_check.h"

namespace rewarp {
namespace {

Analysis checkThatFinds(FindingKind kind) {
  if (kind == FindingKind::Uninitialised) return Analysis::Uninitialised;
  if (kind == FindingKind::Bounds) return Analysis::Bounds;
  return kind == FindingKind::Lifetime ? Analysis::Lifetime : Analysis::Nan;
}

}  // namespace

void watchForChecks(Watch& watch, const std::set<Analysis>& checks, const Capabilities& engine) {
  if (std::ranges::none_of(checks, checksValues)) return;
  watch.footprint = std::max(watch.footprint, Watch::Grain::Coarse);
  watch.uninitialised = engine.seesEveryAccess && checks.contains(Analysis::Uninitialised);
  watch.bounds = checks.contains(Analysis::Bounds);
}

CheckResult checkValues(const CheckContext& context) {
  CheckResult result;
  if (context.wants(Analysis::Nan)) checkNan(context, result);
  for (Finding& finding : result.findings) finding.reproducer.schedule.analyses = {checkThatFinds(finding.kind())};
  return result;
}

}  // namespace rewarp
