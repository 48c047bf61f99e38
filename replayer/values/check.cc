#include "replayer/values/check.h"

#include "replayer/analysis/data_flow.h"
#include "replayer/analysis/sites.h"
#include "replayer/values/block_uses.h"
#include "replayer/values/nan_check.h"
#include "replayer/values/shadows.h"
#include "replayer/values/stack_copies.h"
#include "replayer/values/unwritten_reads.h"
#include "replayer/values/work_uses.h"

namespace rewarp {
namespace {

Analysis checkThatFinds(FindingKind kind) {
  if (kind == FindingKind::Uninitialised) return Analysis::Uninitialised;
  if (kind == FindingKind::Bounds) return Analysis::Bounds;
  return kind == FindingKind::Lifetime ? Analysis::Lifetime : Analysis::Nan;
}

void dropRepeats(std::vector<Finding>& findings) {
  for (Finding& finding : std::exchange(findings, {})) {
    if (std::ranges::none_of(findings, [&](const Finding& known) { return areOneBug(known, finding); }))
      findings.push_back(std::move(finding));
  }
}

void checkMemory(const CheckContext& context, CheckResult& result) {
  checkStackCopies(context, result);
  const bool lacksFootprints = context.watched.footprints.places.empty() && !context.watched.hungOrFaulted();
  if (lacksFootprints && !context.program.launchesByKernel().empty()) {
    result.gaps.emplace_back("the values in memory, since no footprints could be taken");
    return;
  }
  checkUsesOfBlocks(context, result);
  checkUnwrittenReads(context, result);
}

// A replay has other leftovers in memory than the recording had.
void explainDivergence(const CheckContext& context, CheckResult& result) {
  const Program& program = context.program;
  if (context.watched.unequal.empty()) return;
  SiteKeys keys;
  const auto nameOfWork = [&](VertexId id) {
    return program.vertex(id).work.isLaunch() ? program.kernelName(id) : keys.of(program, id).text;
  };
  std::set<std::string> readers;
  for (const Finding& finding : result.findings) {
    const bool reads = !finding.sites.empty() && !isWrite(finding.sites.front().access);
    if (reads && finding.certainty == Certainty::Confirmed)
      readers.insert(nameOfWork(program.find(finding.sites.front().work()).value_or(0)));
  }
  if (readers.empty()) return;
  const DataFlow flow(program, context.watched.footprints);
  DataFlow::Sources sources;
  for (const VertexId work : workInOrder(context)) {
    if (readers.contains(nameOfWork(work))) sources[work] = flow.writtenBy(work);
  }
  const std::map<OpId, VertexId> reached = flow.outputsOf(sources);
  result.explainsDivergence = std::ranges::all_of(
      context.watched.unequal, [&](const UnequalOutput& output) { return reached.contains(output.id); });
  if (result.explainsDivergence)
    result.notes.emplace_back(
        "the outputs that differ from the recording's all descend from bytes that should not be read");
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
  watch.uninitialised = engine.stepsThreads && checks.contains(Analysis::Uninitialised);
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
  if (!context.engine().runsKernels || std::ranges::none_of(context.checks, checksValues)) return result;
  checkShadows(context, result);
  // The launches that are handed over are checked inside, and the GPU's own run has had the rest.
  if (!context.engine().comparesInPlace) checkMemory(context, result);
  dropRepeats(result.findings);
  explainDivergence(context, result);
  if (context.wants(Analysis::Nan) && !context.engine().comparesInPlace) checkNan(context, result);
  for (Finding& finding : result.findings) finding.reproducer.schedule.analyses = {checkThatFinds(finding.kind())};
  return result;
}

}  // namespace rewarp
