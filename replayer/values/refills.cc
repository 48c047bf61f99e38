#include "replayer/values/refills.h"

#include "format/model/thresholds.h"

namespace rewarp {
namespace {

// Each run of bytes costs a GPU several copies.
constexpr std::size_t kMostRefilledRuns = 1024;

std::optional<Control> controlOfRefill(const Program& program, const DoubtfulRead& refill) {
  Control control{Control::Kind::Refill, {{program.keyOf(refill.use.work)}}, refill.use.written};
  for (const Range range : refill.bytes.ranges() | std::views::take(kMostRefilledRuns)) control.refilled.add(range);
  control.written.add(refill.use.guessed);
  // What is filled, and not known to be written, would pass for a result.
  control.written = control.written.bridged().without(control.refilled.without(refill.use.written));
  if (refill.use.waited || control.written.size() + control.refilled.size() > thresholds::kLargestControl)
    return std::nullopt;
  return control;
}

Dependence dependenceIn(const ControlResult& result) {
  if (result.steered == Spread::None) return Dependence::None;
  if (result.steered > result.natural) return Dependence::Result;
  return result.natural == Spread::Slight ? Dependence::None : Dependence::Unknown;
}

}  // namespace

std::vector<Dependence> tryRefills(const CheckContext& context, const std::vector<DoubtfulRead>& refills) {
  std::vector<Dependence> found(refills.size());
  std::map<WorkKey, std::size_t> open;
  for (std::size_t i = 0; i < refills.size(); ++i) open[context.program.keyOf(refills[i].use.work)] = i;
  // A fault ends the run, so the rest need another.
  for (bool faulted = true; faulted;) {
    RunRequest request = context.request();
    for (const auto& [work, index] : open) {
      if (auto control = controlOfRefill(context.program, refills[index]))
        request.controls.push_back(std::move(*control));
    }
    if (request.controls.empty()) break;
    const Outcome outcome = context.executor.tryRun(request);
    for (const ControlResult& result : outcome.controls)
      found[open.extract(request.controls[result.control].works.front().work).mapped()] = dependenceIn(result);
    faulted = false;
    if (!outcome.report.endsIn(FindingKind::Fault)) break;
    for (const Site& site : outcome.report.findings.back().sites) {
      if (!open.contains(site.work())) continue;
      found[open.extract(site.work()).mapped()] = Dependence::Fault;
      faulted = true;
    }
  }
  return found;
}

}  // namespace rewarp
