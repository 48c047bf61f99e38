#pragma once

#include "replayer/run/replay_session.h"

namespace rewarp {

// Cuts the schedule of a failing run down to the rules that matter, by delta debugging: it drops halves of the rules,
// then quarters and so on, and keeps each smaller schedule that still fails. That works because a rule names no step,
// so any subset of rules is a legal schedule.
//
// Where threads are ordered by timing, one failing run proves little. There a smaller schedule must fail several times
// in a row, and a delay is also given a better seed and narrowed to the fewest instructions.
//
// Its choices follow from the results of its runs alone. So those results are all that need be saved for an interrupted
// shrinking to go on where it stopped.
class Shrinker {
 public:
  using Predicate = std::function<bool(const Outcome&)>;
  struct Rate {
    std::uint64_t shown = 0;
    std::uint64_t tries = 0;
  };

  Shrinker(RunExecutor& executor, const ReplayOptions& options, Predicate fails, WatchList watch = {})
      : executor_(executor),
        isRepeatable_(options.capabilities().isRepeatable),
        fails_(std::move(fails)),
        watch_(std::move(watch)) {}

  // Uses `results` in place of its first runs, and appends those of the runs that it makes.
  Shrinker& remember(std::vector<std::uint64_t>& results) {
    results_ = &results;
    return *this;
  }

  // In place, so that an interruption loses nothing.
  void shrink(std::vector<Rule>& rules);
  // For runs that each take a timeout and a new worker. It only drops rules, and tries few schedules, once each.
  void shrinkBriefly(std::vector<Rule>& rules);
  // In any of a few tries.
  bool failsAgain(const std::vector<Rule>& rules);
  // How often the rules fail. It makes no run unless timing has a say.
  Rate measure(const std::vector<Rule>& rules);

 private:
  bool dependsOnTiming(const std::vector<Rule>& rules) const;
  std::uint64_t countShown(const std::vector<Rule>& rules, std::uint64_t tries);
  std::uint64_t countShownCached(const std::vector<Rule>& rules, std::uint64_t tries);
  bool mayAttempt() const;
  bool stillFails(const std::vector<Rule>& rules);
  void dropRules(std::vector<Rule>& rules);
  void narrowDelay(std::vector<Rule>& rules, std::size_t index);

  RunExecutor& executor_;
  bool isRepeatable_;
  Predicate fails_;
  WatchList watch_;
  std::uint64_t attempts_ = 0;
  std::vector<std::uint64_t>* results_ = nullptr;
  std::size_t nextResult_ = 0;
  bool brief_ = false;
};

}  // namespace rewarp
