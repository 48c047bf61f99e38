#pragma once

#include "replayer/fuzz/variation.h"

namespace rewarp {

// Makes runs through another executor, and decides what their differences from the recording mean.
//
// An output that descends from a kernel which varies by itself says nothing about the run's schedule. If that kernel
// adds floats atomically, or only puts the same values in other places, the output counts as rounding, however far it
// has drifted. Otherwise the kernel is the finding. Either way the output is taken out of `Outcome::unequal`, so that
// no other work is blamed for it.
//
// Such outputs can then show no harm either. So where rules steer a run that seems well, it is made once more with
// controls, which compare right behind the steered work. A result that differs there, and is not just overwritten, is
// a symptom like a wrong output.
//
// The verdict on a run does not depend on the runs that were judged before, so a campaign need not save any of this.
class Judge final : public RunExecutor {
 public:
  // With `findsAtomicOrder`, a kernel that only puts its values in other places is a finding too.
  Judge(const Program& program, RunExecutor& executor, const ReplayOptions& options, bool findsAtomicOrder = false)
      : program_(program),
        options_(options),
        findsAtomicOrder_(findsAtomicOrder),
        variation_(program, executor, options) {}

  std::vector<Outcome> runAll(const std::vector<RunRequest>& requests) override;
  // For runs that only watch.
  RunExecutor& unjudged() { return variation_; }
  Variation& variation() { return variation_; }

  // Of the kernels that were found to vary, each once.
  const std::vector<Finding>& findings() const { return findings_; }
  const std::set<std::string>& notes() const { return notes_; }
  void addVerdictsTo(Report& report) const;

 private:
  // For launches that were handed over, and have been compared with their controls already.
  void judgeTrials(Outcome& outcome);
  void searchForSources(const RunRequest& request, const Outcome& outcome);
  std::vector<UnequalOutput> unexplainedIn(const Outcome& outcome) const;
  bool isRepeatedBy(const RunRequest& request, const Outcome& outcome);
  // Returns the outputs that it takes out.
  std::set<OpId> excuseOutputs(const RunRequest& request, Outcome& outcome);
  void noteVarying(const VaryingKernel& kernel, const Outcome& outcome);
  std::vector<Control> controlsFor(const RunRequest& request, bool hasExcusedOutputs);
  bool isHarm(const Control& control, const ControlResult& result, const std::set<OpId>& excused);
  bool reachesUser(const Control& control, const ControlResult& result, const std::set<OpId>& excused);

  const Program& program_;
  const ReplayOptions& options_;
  bool findsAtomicOrder_;
  Variation variation_;
  std::vector<std::vector<UnequalOutput>> repeated_;
  std::set<std::string> namedKernels_;
  std::vector<Finding> findings_;
  std::set<std::string> notes_;
};

}  // namespace rewarp
