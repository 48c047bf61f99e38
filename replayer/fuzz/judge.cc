#include "replayer/fuzz/judge.h"

#include "replayer/analysis/divergence.h"

namespace rewarp {
namespace {

using Cause = VaryingKernel::Cause;

bool movesKernelThreads(const RunRequest& request) {
  return std::ranges::any_of(request.schedule.rules, &Rule::movesKernelThreads);
}

// Its last rule is then the one that reverses a race.
bool isFlip(const RunRequest& request) {
  const std::set<Analysis>& analyses = request.schedule.analyses;
  return !request.schedule.rules.empty() &&
         (analyses.contains(Analysis::Operations) || analyses.contains(Analysis::Kernels));
}

// As when `trim --kernel` has cut a launch out: what it writes is then the only result there is.
bool lacksOutputs(const Program& program) {
  const auto isOutput = [](const RecordedOp& op) { return op.get().isDownload() || op.get().isHostRead(); };
  return std::ranges::none_of(program.graph().operations(), isOutput);
}

std::set<OpId> idsOf(const std::vector<UnequalOutput>& outputs) {
  std::set<OpId> ids;
  for (const UnequalOutput& output : outputs) ids.insert(output.id);
  return ids;
}

}  // namespace

std::vector<Outcome> Judge::runAll(const std::vector<RunRequest>& requests) {
  std::vector<Outcome> outcomes = variation_.runAll(requests);
  std::vector<RunRequest> controlled;
  std::vector<std::pair<Outcome*, std::set<OpId>>> waiting;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    Outcome& outcome = outcomes[i];
    if (outcome.error || !options_.capabilities().runsKernels) continue;
    if (options_.capabilities().comparesInPlace) {
      judgeTrials(outcome);
      continue;
    }
    if (requests[i].isRecordedOrder()) variation_.noteRecordedOrder(outcome);
    if (!outcome.unequal.empty()) searchForSources(requests[i], outcome);
    std::set<OpId> excused = excuseOutputs(requests[i], outcome);
    if (outcome.hasSymptom()) continue;
    std::vector<Control> controls = controlsFor(requests[i], !excused.empty() || outcome.report.unchecked > 0);
    if (controls.empty()) continue;
    // A delay takes long, and only those of the controls are of use here.
    Schedule schedule = requests[i].schedule;
    std::erase_if(schedule.rules, [&](const Rule& rule) {
      const auto has = [&](const Control& control) {
        return std::ranges::count(control.works, rule.work, &ControlledWork::work) > 0;
      };
      return rule.kind == Rule::Kind::Delay && std::ranges::none_of(controls, has);
    });
    controlled.push_back({.schedule = std::move(schedule), .controls = std::move(controls)});
    waiting.emplace_back(&outcome, std::move(excused));
  }
  if (controlled.empty()) return outcomes;

  std::vector<Outcome> experiments = variation_.runAll(controlled);
  for (std::size_t i = 0; i < controlled.size(); ++i) {
    auto& [outcome, excused] = waiting[i];
    for (ControlResult& result : experiments[i].controls) {
      const Control& control = controlled[i].controls[result.control];
      if (!outcome->controls.empty() || !isHarm(control, result, excused)) continue;
      std::vector<WorkKey> works;
      std::ranges::transform(control.works, std::back_inserter(works), &ControlledWork::work);
      outcome->report.findings.push_back(describeOtherResult(program_, works, result.changed));
      outcome->controls.push_back(std::move(result));
    }
  }
  return outcomes;
}

void Judge::judgeTrials(Outcome& outcome) {
  for (const HandOverResult& trial : outcome.handOvers) {
    const ControlResult& result = trial.compared;
    if (result.steered == Spread::None) continue;
    if (result.steered == Spread::Slight && variation_.traitsOf(program_.find(trial.launch).value_or(0)).addsFloats) {
      ++outcome.report.rounding;
      continue;
    }
    ++outcome.report.differing;
    if (outcome.hasSymptom()) continue;
    outcome.report.findings.push_back(describeOtherResult(program_, {&trial.launch, 1}, result.changed));
    outcome.controls.push_back(result);
  }
}

void Judge::addVerdictsTo(Report& report) const {
  const auto failure = std::ranges::find_if(report.findings, &Finding::isHangOrFault);
  report.findings.insert(failure, findings_.begin(), findings_.end());
  report.notes.insert(report.notes.begin(), notes_.begin(), notes_.end());
}

std::vector<UnequalOutput> Judge::unexplainedIn(const Outcome& outcome) const {
  std::vector<UnequalOutput> outputs = outcome.unequal;
  std::erase_if(outputs, [&](const UnequalOutput& output) { return variation_.sourceOf(output.id) != nullptr; });
  return outputs;
}

// What an order of work causes comes back the same.
bool Judge::isRepeatedBy(const RunRequest& request, const Outcome& outcome) {
  std::vector<UnequalOutput> wrong = unexplainedIn(outcome);
  if (std::ranges::count(repeated_, wrong) > 0) return true;
  if (outcome.hungOrFaulted()) return true;  // which says more than its outputs, and is slow to repeat
  if (unexplainedIn(variation_.tryRun({request.schedule, {}, request.seed})) != wrong) return false;
  repeated_.push_back(std::move(wrong));
  return true;
}

void Judge::searchForSources(const RunRequest& request, const Outcome& outcome) {
  const std::set<OpId> outputs = idsOf(outcome.unequal);
  variation_.searchHostAtomics();
  variation_.searchFloatAtomics(outputs);
  if (unexplainedIn(outcome).empty()) return;
  // On an exact engine the schedule is the cause of all that the recorded order does not show.
  const bool mayBeChance =
      !options_.capabilities().isRepeatable && (movesKernelThreads(request) || !isRepeatedBy(request, outcome));
  if (request.isRecordedOrder() || mayBeChance) variation_.searchOtherKernels(outputs);
}

std::set<OpId> Judge::excuseOutputs(const RunRequest& request, Outcome& outcome) {
  Report& report = outcome.report;
  std::set<OpId> excused;
  const auto steers = [&](const VaryingKernel& kernel) {
    return std::ranges::any_of(request.schedule.rules, [&](const Rule& rule) {
      return rule.movesKernelThreads() &&
             program_.kernelName(program_.find(rule.work).value_or(0)) == program_.kernelName(kernel.launch);
    });
  };
  const VaryingKernel* suspect = nullptr;
  std::erase_if(outcome.unequal, [&](const UnequalOutput& output) {
    const VaryingKernel* source = variation_.sourceOf(output.id);
    // Kernels that ran side by side in the recording may add in an order that none has alone.
    const auto adder =
        source == nullptr && output.isInLastDigits ? variation_.floatAtomicsBefore(output.id) : std::nullopt;
    const VaryingKernel assumed{Cause::FloatAtomics, adder.value_or(0)};
    if (adder) source = &assumed;
    if (source == nullptr) return false;
    if (source->cause == Cause::Unknown) {
      // Where its threads can be steered into the harm, the schedule that does so is worth more than its name.
      const bool needsSteering = source->shown && source->shown->natural == Spread::None;
      if (options_.capabilities().isRepeatable || (needsSteering && steers(*source))) {
        if (suspect == nullptr && request.isRecordedOrder()) suspect = source;
        return false;
      }
    } else if (source->cause != Cause::AtomicOrder || !findsAtomicOrder_) {
      --report.differing;
      ++report.rounding;
    }
    noteVarying(*source, outcome);
    excused.insert(output.id);
    return true;
  });
  if (excused.empty() && suspect == nullptr) return excused;

  std::erase_if(report.findings, [](const Finding& finding) { return finding.kind() == FindingKind::Divergence; });
  if (outcome.unequal.empty()) return excused;
  report.firstDiffering = outcome.unequal.front().id;
  Finding divergence = describeDivergence(program_, outcome.spans, outcome.unequal, report.checked);
  if (suspect != nullptr) blameVaryingKernel(program_, suspect->launch, divergence);
  report.findings.insert(report.findings.begin(), std::move(divergence));
  return excused;
}

void Judge::noteVarying(const VaryingKernel& kernel, const Outcome& outcome) {
  if (namedKernels_.contains(program_.kernelName(kernel.launch))) return;
  if (kernel.cause == Cause::Unknown) {
    const ControlResult shown = kernel.shown.value_or(ControlResult());
    const auto writer = variation_.findWriter(kernel.launch, shown.changed.ranges().front().begin);
    Finding& finding =
        findings_.emplace_back(describeVaryingKernel(program_, kernel.launch, writer, shown.natural == Spread::None));
    finding.reproducer.schedule = outcome.report.schedule;
  } else if (kernel.cause == Cause::AtomicOrder && findsAtomicOrder_) {
    Finding& finding = findings_.emplace_back(describeAtomicOrder(program_, kernel.launch));
    finding.reproducer.schedule = outcome.report.schedule;
    finding.reproducer.schedule.version = kRuleVersion;
    finding.reproducer.schedule.analyses = {Analysis::Atomics};
  } else if (kernel.cause == Cause::AtomicOrder) {
    notes_.insert(noteOnAtomicOrder(program_, kernel.launch, true));
  } else if (kernel.cause == Cause::FloatAtomics) {
    notes_.insert(noteOnDrift(program_, kernel.launch, variation_.traitsOf(kernel.launch), kernel.shown.has_value()));
  }
  if (!variation_.hasFootprints())
    notes_.insert("no footprints could be taken, so every later output is taken to descend from that kernel");
  namedKernels_.insert(program_.kernelName(kernel.launch));
}

std::vector<Control> Judge::controlsFor(const RunRequest& request, bool hasExcusedOutputs) {
  std::vector<Control> controls;
  const auto add = [&](const std::vector<VertexId>& works) {
    if (auto control = variation_.controlOf(Control::Kind::Compare, works)) controls.push_back(std::move(*control));
  };
  const auto vertexOf = [&](WorkKey work) { return program_.find(work).value_or(0); };
  if (isFlip(request)) {
    const Rule& flip = request.schedule.rules.back();
    if (flip.kind == Rule::Kind::Before) add({vertexOf(flip.other), vertexOf(flip.work)});
    const auto primary = flip.kind == Rule::Kind::StartEarly ? program_.triggerOf(vertexOf(flip.work)) : std::nullopt;
    if (primary) add({*primary, vertexOf(flip.work)});
    if (flip.movesKernelThreads()) add({vertexOf(flip.work)});
    if (!controls.empty()) return controls;
  }
  if (!hasExcusedOutputs) return controls;
  std::set<std::string> kernels;
  for (const Rule& rule : request.schedule.rules) {
    if (rule.movesKernelThreads() && kernels.insert(program_.kernelName(vertexOf(rule.work))).second)
      add({vertexOf(rule.work)});
  }
  return controls;
}

bool Judge::isHarm(const Control& control, const ControlResult& result, const std::set<OpId>& excused) {
  if (result.steered == Spread::None) return false;
  const VertexId last = program_.find(control.works.back().work).value_or(0);
  const bool isOneLaunch = control.works.size() == 1;
  // Late blocks regroup a scan's whole sum, which in 16 bits changes its first digits.
  if (isOneLaunch && variation_.traitsOf(last).isFloatScan) return false;
  std::size_t adders = 0;
  for (const ControlledWork& one : control.works)
    adders += variation_.traitsOf(program_.find(one.work).value_or(0)).addsFloats;
  // An exact engine adds in one order, unless the order of those very additions is what was changed.
  const bool mayRound = options_.capabilities().isRepeatable ? adders == control.works.size() : adders > 0;
  if (mayRound) {
    if (result.steered != Spread::Gross || result.natural == Spread::Gross) return false;
  } else if (isOneLaunch && variation_.traitsOf(last).hasAtomics && !options_.capabilities().seesThreadRaces &&
             !findsAtomicOrder_) {
    // Without a race detector, a race cannot be told from an order of atomics that the program allows.
    if (reachesUser(control, result, excused) && namedKernels_.insert(program_.kernelName(last)).second)
      notes_.insert(noteOnAtomicOrder(program_, last, result.isPermutation));
    return false;
  } else if (!isOneLaunch && result.natural >= result.steered) {
    return false;
  }
  return reachesUser(control, result, excused);
}

bool Judge::reachesUser(const Control& control, const ControlResult& result, const std::set<OpId>& excused) {
  if (result.changesDownload) return true;
  const DataFlow& flow = variation_.flow();
  DataFlow::Sources changed;
  for (const ControlledWork& one : control.works) changed[program_.find(one.work).value_or(0)] = result.changed;
  const DataFlow::Fate fate = flow.fateOf(changed);
  if (fate == DataFlow::Fate::Overwritten) return false;
  if (fate == DataFlow::Fate::Kept) {
    if (changed.size() == 1) return lacksOutputs(program_);
    // Of two writes that nobody reads, either may stay.
    const VertexId first = changed.begin()->first;
    const VertexId second = changed.rbegin()->first;
    return (flow.readBy(first).firstCommon(flow.writtenBy(second)) ||
            flow.readBy(second).firstCommon(flow.writtenBy(first)));
  }
  // Outputs that could have shown it, and did not, have the last word.
  const std::map<OpId, VertexId> outputs = flow.outputsOf(changed);
  const auto isExcused = [&](const auto& output) {
    return excused.contains(output.first) || output.first > program_.peerData().firstStandIn();
  };
  return outputs.empty() ? changed.size() > 1 : std::ranges::any_of(outputs, isExcused);
}

}  // namespace rewarp
