#pragma once

#include "replayer/values/check.h"
#include "replayer/values/nan_flow.h"

namespace rewarp::first_nan {

// Inspections that make what one operation wrote finite.
using Repairs = std::vector<Inspection>;

// Where the NaNs and infinities of one run are.
struct Survey {
  // By step, with a scan for each piece. A step whose pieces are all finite has no entry in `written`.
  std::map<StepId, std::vector<FloatScan>> written;
  std::map<StepId, std::vector<FloatScan>> found;
  std::string failure;  // why the run did not get to its end, or empty

  // Of what an output holds, or a collective sends.
  std::uint64_t nonFiniteIn(StepId output) const;
};

// Makes the runs of the search. All follow the recorded order, and have the repairs that were made so far.
class Surveyor {
 public:
  explicit Surveyor(const CheckContext& context);

  const CheckContext& context() const { return context_; }
  const Program& program() const { return context_.program; }
  const FloatFlow& flow() const { return flow_; }
  WorkKey keyOf(StepId step) const { return program().keyOf(flow_[step].vertex); }
  const Vertex& vertexOf(StepId step) const { return program().vertex(flow_[step].vertex); }

  // With the inputs of each launch that writes a NaN or an infinity. It takes one run if there is none. References to
  // the flow's steps do not outlast it.
  Survey survey();
  // The same for outputs alone.
  Survey surveyOutputs();
  // The run ends behind the step, if there is one.
  Outcome run(RunRequest request, std::optional<StepId> last);
  std::uint64_t runs() const { return runs_; }

  Repairs repairs;

 private:
  Survey scan(bool onlyOutputs);

  const CheckContext& context_;
  std::optional<WorkKey> end_;  // the work that hangs or faults
  FloatFlow flow_;
  std::uint64_t runs_ = 0;
};

// Whether the step is a loss scaler's: the kernel that looks for overflows in gradients, or the one that ends its step.
bool checksForOverflow(const Surveyor& surveyor, StepId step);
bool updatesLossScale(const Surveyor& surveyor, StepId step);

}  // namespace rewarp::first_nan
