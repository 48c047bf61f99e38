#include "replayer/values/nan_survey.h"

namespace rewarp::first_nan {
namespace {

// With float atomics, each run may have an overflow in a launch that the last had none in.
constexpr int kMostRunsOfSurvey = 3;

std::optional<WorkKey> workThatFails(const Outcome& outcome) {
  if (!outcome.hungOrFaulted() || outcome.report.findings.back().sites.empty()) return std::nullopt;
  return outcome.report.findings.back().sites.front().work();
}

bool holdsNonFinite(const std::vector<FloatScan>& scans) {
  return std::ranges::any_of(scans, [](const FloatScan& scan) { return scan.countOf(kNonFiniteBits) > 0; });
}

// From the scans of the pieces with floats, one for each piece.
std::vector<FloatScan> spreadOver(const std::vector<Piece>& pieces, const std::vector<FloatScan>& scans) {
  std::vector<FloatScan> spread;
  spread.reserve(pieces.size());
  std::size_t next = 0;
  for (const Piece& piece : pieces) spread.push_back(piece.hasFloats() ? scans.at(next++) : FloatScan());
  return spread;
}

bool symbolHas(const Surveyor& surveyor, StepId step, std::string_view word) {
  if (!surveyor.flow()[step].isLaunch) return false;
  const std::uint32_t function = surveyor.vertexOf(step).work.getLaunch().getFunction();
  const std::string_view symbol = surveyor.program().graph().objects().function(function).getName().cStr();
  return symbol.find(word) != std::string_view::npos;
}

}  // namespace

bool checksForOverflow(const Surveyor& surveyor, StepId step) { return symbolHas(surveyor, step, "non_finite_check"); }

bool updatesLossScale(const Surveyor& surveyor, StepId step) { return symbolHas(surveyor, step, "amp_update_scale"); }

std::uint64_t Survey::nonFiniteIn(StepId output) const {
  std::uint64_t count = 0;
  if (!found.contains(output)) return count;
  for (const FloatScan& scan : found.at(output)) count += scan.countOf(kNonFiniteBits);
  return count;
}

Surveyor::Surveyor(const CheckContext& context)
    : context_(context),
      end_(workThatFails(context.watched)),
      flow_(context.program, context.watched.footprints, end_) {}

Outcome Surveyor::run(RunRequest request, std::optional<StepId> last) {
  request.inspections.insert(request.inspections.begin(), repairs.begin(), repairs.end());
  request.watch.all = context_.request().watch.all;
  request.stopsBefore = end_;
  for (StepId next = last ? *last + 1 : SIZE_MAX; next < flow_.steps().size(); ++next) {
    if (!program().isChoice(flow_[next].vertex)) continue;
    request.stopsBefore = keyOf(next);
    break;
  }
  // How far an output is from the recorded one is slow to measure, and of no use here.
  for (const RecordedOp& op : program().graph().operations()) {
    if (op.get().isDownload()) request.drifting.insert(request.drifting.end(), op.id);
  }
  ++runs_;
  Outcome outcome = context_.executor.tryRun(request);
  for (InspectionResult& result : outcome.inspected) result.inspection -= repairs.size();
  return outcome;
}

Survey Surveyor::scan(bool onlyOutputs) {
  RunRequest request;
  std::vector<StepId> steps;
  const auto ask = [&](StepId step, const std::vector<Piece>& pieces, bool isAfter) {
    Inspection inspection{.kind = Inspection::Kind::Scan, .work = keyOf(step), .isAfter = isAfter, .bytes = {}};
    for (const Piece& piece : pieces | std::views::filter(&Piece::hasFloats)) {
      inspection.floats.push_back(piece.floats());
      // Of a copy or a collective, only what it sends matters.
      if (!isAfter && !flow_[step].isLaunch && piece.role != Piece::Role::Read) inspection.floats.back().bytes = {};
    }
    if (inspection.floats.empty()) return;
    request.inspections.push_back(std::move(inspection));
    steps.push_back(step);
  };
  for (StepId step = 0; step < flow_.steps().size(); ++step) {
    const bool computes = !onlyOutputs && (flow_[step].isLaunch || vertexOf(step).work.isCollectives());
    if (computes || flow_[step].isOutput) ask(step, flow_[step].found, false);
    if (computes) ask(step, flow_[step].written, true);
  }

  Survey survey;
  if (steps.empty()) return survey;
  std::vector<bool> isAfter;
  isAfter.reserve(request.inspections.size());
  for (const Inspection& inspection : request.inspections) isAfter.push_back(inspection.isAfter);
  const Outcome outcome = run(std::move(request), std::nullopt);
  if (outcome.hungOrFaulted()) survey.failure = outcome.report.findings.back().summary;
  if (outcome.error) survey.failure = outcome.error->message;
  for (const InspectionResult& result : outcome.inspected) {
    const StepId step = steps.at(result.inspection);
    if (!isAfter[result.inspection]) {
      survey.found[step] = spreadOver(flow_[step].found, result.scans);
    } else if (holdsNonFinite(result.scans)) {
      survey.written[step] = spreadOver(flow_[step].written, result.scans);
    }
  }
  return survey;
}

Survey Surveyor::surveyOutputs() { return scan(true); }

Survey Surveyor::survey() {
  for (int runs = 1;; ++runs) {
    Survey survey = scan(false);
    std::set<StepId> lacking;
    for (const auto& [step, scans] : survey.written) {
      if (!flow_[step].isDetailed) lacking.insert(step);
    }
    if (lacking.empty() || runs == kMostRunsOfSurvey) return survey;
    for (StepId step = 0; step < flow_.steps().size(); ++step) {
      if (checksForOverflow(*this, step)) lacking.insert(step);
    }
    flow_.detail(lacking);
  }
}

}  // namespace rewarp::first_nan
