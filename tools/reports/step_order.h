#pragma once

#include "replayer/schedule/runner.h"

namespace rewarp {

// A step is a piece of work that a timeline draws. Steps are numbered in the recorded order.
using Step = std::uint32_t;
constexpr Step kNoStep = UINT32_MAX;

// An order of steps, as stretches of consecutive ones. It is short as long as it stays close to the recording.
class StepOrder {
 public:
  struct Stretch {
    Step first = 0;
    std::uint32_t count = 0;
  };

  void append(Step first, std::uint32_t count = 1);
  // Before the step `next`, or last if it lacks that.
  void insert(Step step, Step next);
  // Drops all that comes behind the step, if it has it.
  void endWith(Step step);

  // Counts from 0. A step that it lacks is behind all others.
  std::uint64_t placeOf(Step step) const;
  // Whether the steps below `end` are in the recorded order.
  bool risesBelow(Step end) const;
  const std::vector<Stretch>& stretches() const { return stretches_; }

 private:
  std::vector<Stretch> stretches_;
};

// The vertices that touch memory, as they begin if all work ends at once.
std::vector<VertexId> stepsUnder(const Program& program, Scheduler& scheduler);

// A program's steps in the recorded order, and the orders that are one rule away from it.
//
// A long trace may have thousands of races, each with a schedule of its own, so a dry run for each would take time
// quadratic in their number. Nearly all those schedules say only "A before B". The scheduler then runs A, with all that
// A still needs, at the moment at which B would have run. That is found here by walking back from A, and only through
// vertices that wait for B's step or a later one.
class RecordedSteps {
 public:
  // The program must outlast it.
  explicit RecordedSteps(const Program& program);

  const std::vector<VertexId>& vertices() const { return vertices_; }
  Step count() const { return vertices_.size(); }
  // These two give kNoStep for what is no step.
  Step stepOf(VertexId id) const { return stepOf_[id]; }
  Step stepOf(WorkKey work) const;
  // The first step of a later vertex, or kNoStep.
  Step firstStepAfter(VertexId id) const { return firstStepAfter_[id]; }

  // None if it takes a dry run to tell.
  std::optional<StepOrder> orderUnder(const Schedule& schedule) const;

 private:
  std::optional<StepOrder> withFirst(WorkKey first, WorkKey second) const;

  const Program& program_;
  std::vector<VertexId> vertices_;
  std::vector<Step> stepOf_;
  std::vector<Step> firstStepAfter_;
  SuccessorLists predecessors_;
  std::vector<Step> stepsAwaited_;  // by vertex: one more than the latest choice that it is, or waits for
};

}  // namespace rewarp
