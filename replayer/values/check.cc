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

RunRequest CheckContext::request() const {
  RunRequest request;
  request.watch.all.keepsPatches = engine().needsPatches && !watched.footprints.places.empty();
  return request;
}

void watchForChecks(Watch& watch, const std::set<Analysis>& checks, const Capabilities& engine) {
  if (std::ranges::none_of(checks, checksValues)) return;
  watch.footprint = std::max(watch.footprint, Watch::Grain::Coarse);
  watch.uninitialised = engine.seesEveryAccess && checks.contains(Analysis::Uninitialised);
  watch.bounds = checks.contains(Analysis::Bounds);
}

bool areOneBug(const Finding& a, const Finding& b) {
  const auto leavesTensor = [](const Finding& finding) {
    return finding.kind() == FindingKind::Bounds && !finding.conflict().inShared && !finding.sites.empty();
  };
  if (!leavesTensor(a) || !leavesTensor(b)) return a.key == b.key;
  return !a.sites.front().kernel.empty() && a.sites.front().kernel == b.sites.front().kernel;
}

void addToReport(CheckResult result, Report& report) {
  if (result.explainsDivergence)
    std::erase_if(report.findings, [](const Finding& finding) { return finding.kind() == FindingKind::Divergence; });
  report.findings.insert(report.findings.begin(), result.findings.begin(), result.findings.end());
  std::ranges::move(result.notes, std::back_inserter(report.notes));
  std::ranges::move(result.gaps, std::back_inserter(report.coverage.gaps));
}

CheckResult checkValues(const CheckContext& context) {
  CheckResult result;
  if (!context.engine().runsKernels) return result;
  if (context.wants(Analysis::Nan)) checkNan(context, result);
  for (Finding& finding : result.findings) finding.reproducer.schedule.analyses = {checkThatFinds(finding.kind())};
  return result;
}

}  // namespace rewarp
