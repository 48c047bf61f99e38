#include "replayer/fuzz/known_races.h"

#include "replayer/analysis/data_flow.h"
#include "replayer/analysis/divergence.h"
#include "replayer/analysis/race_merging.h"
#include "replayer/analysis/sites.h"
#include "replayer/core/outputs.h"

namespace rewarp {
namespace {

bool isRaceInOneLaunch(const Finding& race) { return race.sites.front().work() == race.sites.back().work(); }

// A finding shows one occurrence, and stands for all work from the same lines, or for all launches of its kernel.
std::set<VertexId> workOfRaces(const Program& program, const std::vector<Finding>& races) {
  std::set<std::string> sites;
  std::set<std::string> kernels;
  for (const Finding& race : races) {
    if (isRaceInOneLaunch(race)) {
      kernels.insert(race.sites.front().kernel);
      continue;
    }
    for (const Site& site : race.sites) sites.insert(siteKeyOf(program, program.find(site.work()).value_or(0)));
  }
  std::set<VertexId> work;
  SiteKeys keys;
  for (VertexId id = 0; id < program.size() && !races.empty(); ++id) {
    if (program.find(program.keyOf(id)) != id) continue;
    const bool isLaunch = program.vertex(id).work.isLaunch();
    if (sites.contains(keys.of(program, id).text) || (isLaunch && kernels.contains(program.kernelName(id))))
      work.insert(id);
  }
  return work;
}

std::size_t countDescendants(const Program& program, const DataFlow& flow, const std::vector<Finding>& races,
                             std::span<const UnequalOutput> outputs) {
  const std::set<VertexId> work = workOfRaces(program, races);
  DataFlow::Sources sources;
  for (const VertexId id : work) sources[id] = flow.writtenBy(id);
  const std::map<OpId, VertexId> descendants = flow.outputsOf(sources);
  return std::ranges::count_if(outputs, [&](const UnequalOutput& output) {
    if (descendants.contains(output.id)) return true;
    // The download may itself be a side, and come before the write.
    const auto source = checkOf(program.vertex(program.find({output.id}).value_or(0)).op->get()).getSource();
    const std::optional<VertexId> download = program.find({source.getOperation(), source.getNode()});
    return download && work.contains(*download);
  });
}

bool isDivergenceFinding(const Finding& finding) { return finding.kind() == FindingKind::Divergence; }

void excuseFault(const KnownFindings& known, Report& report) {
  if (report.schedule.rules.empty() || !report.endsIn(FindingKind::Fault)) return;
  std::vector<Finding> causes = report.findings;
  std::erase_if(causes, [](const Finding& finding) {
    return finding.kind() != FindingKind::Race || finding.certainty != Certainty::Confirmed;
  });
  if (known.takeFrom(causes).empty() || !causes.empty()) return;
  report.notes.push_back("a known race ends this order in a fault: " + report.findings.back().summary);
  report.findings.pop_back();
}

}  // namespace

void mergeRacesApart(const Baseline& baseline, const KnownFindings* known, std::vector<Finding>& findings,
                     const std::function<bool(const Finding&)>& isLeftAlone) {
  std::vector<Finding> older = known != nullptr ? known->takeFrom(findings) : std::vector<Finding>();
  mergeRaces(baseline.program, baseline.footprints(), findings, isLeftAlone);
  mergeRaces(baseline.program, baseline.footprints(), older, isLeftAlone);
  // A hang or fault that ends a run stays its last finding.
  const bool isLast = !older.empty() && older.back().isHangOrFault();
  findings.insert(isLast ? findings.end() : findings.begin(), older.begin(), older.end());
}

bool excuseWrongOutputs(const Baseline& baseline, const KnownFindings& known, std::vector<Finding> found,
                        std::span<const UnequalOutput> wrong, Report& report) {
  if (wrong.empty() || std::ranges::none_of(report.findings, isDivergenceFinding)) return false;
  std::erase_if(found, [](const Finding& finding) {
    return finding.kind() != FindingKind::Race || finding.sites.empty() || finding.storesSameValue();
  });
  const std::vector<Finding> older = known.takeFrom(found);
  if (older.empty()) return false;
  const DataFlow flow(baseline.program, baseline.footprints());
  if (countDescendants(baseline.program, flow, older, wrong) < wrong.size() ||
      countDescendants(baseline.program, flow, found, wrong) > 0)
    return false;
  std::set<std::string> explained = {nameOf(FindingKind::Divergence)};
  for (const Finding& race : older) {
    if (isRaceInOneLaunch(race)) explained.insert(keyOfVaryingKernel(race.sites.front().kernel));
  }
  if (std::erase_if(report.findings, [&](const Finding& finding) { return explained.contains(finding.key); }) == 0)
    return false;
  report.notes.emplace_back("each output that differs from the recording descends from a known race");
  return true;
}

void excuseHarmInReplay(const Program& program, Judge& judge, const ReplayOptions& options, const KnownFindings& known,
                        std::span<const UnequalOutput> wrong, Report& report) {
  if (!known.hasRaces()) return;
  excuseFault(known, report);
  if (wrong.empty() || std::ranges::none_of(report.findings, isDivergenceFinding) || report.endsIn(FindingKind::Hang))
    return;
  ReplayOptions watching = options;
  watching.patches |= options.patchesOnDemand;
  Baseline baseline(program, judge, watching, Focus{.checks = {}});
  const std::vector<std::vector<Rule>> hostOrders = baseline.hostOrders();
  baseline.watch(hostOrders, baseline.kernelWatch());
  std::vector<Candidate> candidates = baseline.kernelRacesIn(baseline.seen(), {});
  for (const std::vector<Rule>& hostOrder : hostOrders)
    std::ranges::move(baseline.operationRaces(hostOrder), std::back_inserter(candidates));
  std::vector<Finding> races;
  std::set<std::string> keys;
  for (Candidate& race : candidates) {
    // A doubtful conflict is no finding unless a run has borne it out, as one has for those that are known.
    const bool counts = (!race.needsSymptom && !race.isUnderLock) || known.resembles(race.finding);
    race.finding.certainty = race.certainty(false);
    if (counts && keys.insert(race.finding.key).second) races.push_back(std::move(race.finding));
  }
  if (!excuseWrongOutputs(baseline, known, races, wrong, report)) return;
  if (std::ranges::count(report.findings, FindingKind::Race, &Finding::kind) > 0) return;
  std::vector<Finding> older = known.takeFrom(races);
  mergeRaces(program, baseline.footprints(), older);
  report.findings.insert(report.findings.begin(), older.begin(), older.end());
}

}  // namespace rewarp
