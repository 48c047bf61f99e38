#include "replayer/run/float_experiment.h"

#include "replayer/run/ahead_of_turn.h"
#include "replayer/run/packed_memory.h"

namespace rewarp {

FloatExperiment::FloatExperiment(const Program& program, Engine& engine, VertexId launch, const Inspection& inspection)
    : program_(program),
      engine_(engine),
      memory_(*engine.memory()),
      launch_(launch),
      target_(inspection.floats.at(0)),
      inputs_(std::span(inspection.floats).subspan(1)) {
  RangeSet changing = inspection.bytes;
  for (const Floats& input : inputs_) changing.add(input.bytes);
  saved_ = bridgedWhereHeld(memory_, changing);
  savePacked(memory_, saved_, before_);
}

FloatScan FloatExperiment::tryWith(std::span<const Floats> replaced, StandIn standIn) {
  memory_.scanFloats(replaced, standIn);
  runAheadOfTurn(program_, engine_, launch_);
  const FloatScan scan = memory_.scanFloats({&target_, 1}, std::nullopt).front();
  restorePacked(memory_, saved_, before_);
  return scan;
}

std::size_t FloatExperiment::fewestThatRaise(std::uint64_t floor, std::size_t least, std::size_t most,
                                             std::size_t kept) {
  // The inputs come by falling likelihood, so the first guess is the least.
  for (std::size_t guess = least; least < most; guess = (least + most) / 2) {
    std::vector<Floats> replaced;
    for (std::size_t i = guess; i < inputs_.size(); ++i) {
      if (i != kept) replaced.push_back(inputs_[i]);
    }
    if (tryWith(replaced, StandIn::Half).countOf(target_.classes) > floor) {
      most = guess;
    } else {
      least = guess + 1;
    }
  }
  return most;
}

void FloatExperiment::attribute(InspectionResult& result) {
  result.scans = {tryWith({}, StandIn::Half)};
  result.scans.push_back(inputs_.empty() ? result.scans.front() : tryWith(inputs_, StandIn::Half));
  const std::uint64_t own = result.scans.back().countOf(target_.classes);
  if (result.scans.front().countOf(target_.classes) <= own) return;
  const std::size_t needed = fewestThatRaise(own, 1, inputs_.size(), SIZE_MAX) - 1;
  // It may take two, as infinity minus infinity does. The likelier of them is then the cause.
  const std::size_t partners = fewestThatRaise(own, 0, needed, needed);
  result.cause = partners == 0 ? needed : partners - 1;
}

void FloatExperiment::flatten(InspectionResult& result) {
  result.scans = {tryWith(inputs_, StandIn::Half), tryWith(inputs_, StandIn::Zero)};
  if (inputs_.size() < 2) return;
  // Equal inputs would not show that the logarithm of a difference depends on them.
  memory_.scanFloats(inputs_.first(1), StandIn::Zero);
  result.scans.push_back(tryWith(inputs_.subspan(1), StandIn::Half));
}

}  // namespace rewarp
