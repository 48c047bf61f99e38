#pragma once

#include "replayer/analysis/flag_order.h"
#include "replayer/fuzz/judge.h"
#include "replayer/values/check.h"

namespace rewarp {

// The levels, kernels and checks that a search is limited to.
struct Focus {
  Levels levels{};
  std::vector<std::string> kernels{};           // parts of names; none means all
  std::set<Analysis> checks = defaultChecks();  // from Undefined on
  std::set<WorkKey> launches{};                 // if there are any, only their threads are explored

  bool takes(const std::string& kernel) const;
  Watch insideKernel() const;
};

// A possible race, with a few of the pairs of operations that have it.
struct Candidate {
  Finding finding;
  std::vector<std::vector<Rule>> flips;  // each puts one pair in the other order
  std::vector<OperationRace> pairs;      // one for each flip; none for a race inside a kernel
  bool needsSymptom = false;    // the conflict may not be real, so it is reported only if a run shows a symptom
  bool betweenThreads = false;  // only another order of the host's threads leaves it unordered
  std::string doubt{};          // why it needs a symptom, in words
  bool isUnderLock = false;     // each side was seen to take its turn by flags, so any order of the two is as meant
  bool isBetweenProxies = false;

  bool isInsideKernel() const { return pairs.empty(); }
  // Whether a schedule can make it change an output. The engine has no proxies, and gives an undefined use one meaning.
  bool mayDoHarm() const {
    return !finding.storesSameValue() && finding.kind() != FindingKind::Undefined && !isBetweenProxies;
  }
  Certainty certainty(bool hasSymptom) const {
    if (betweenThreads || finding.certainty == Certainty::Possible) return Certainty::Possible;
    if (finding.kind() == FindingKind::Undefined) return Certainty::Confirmed;  // the run has made that very use
    return hasSymptom ? Certainty::Confirmed : Certainty::Unordered;
  }
};

// The rules that are about host threads.
std::vector<Rule> hostOrderOf(const std::vector<Rule>& rules);

// What a program does in the recorded order, and which races follow from that. Every other run is judged against it.
//
// It runs the recorded order plainly first, since watching slows kernels and may change what they do. `watch` then runs
// it again to take each launch's footprint. Two pieces of work whose footprints conflict, and which the graph leaves
// unordered, are a candidate for a race. The footprints are taken to hold in every order of the work, so they are taken
// once, and serve for other orders of the host's threads too. Races inside a kernel depend on the path that its threads
// take, so they are read from each run's own observations.
//
// It is the control of every `confirmed`. The judge has taken out the outputs whose kernels are known to vary. If the
// recorded order still does not repeat itself on a GPU, `differs` counts only a hang, a fault or an earlier wrong
// output.
class Baseline {
 public:
  // Runs the recorded order.
  Baseline(const Program& trace, Judge& judge, const ReplayOptions& options, Focus where);

  const Program& program;
  const ReplayOptions& replayOptions;
  const Focus focus;

  const Capabilities& engine() const { return replayOptions.capabilities(); }

  const Outcome& recorded() const { return recorded_; }
  // Whether the run came out otherwise than the recorded order does.
  bool differs(const Outcome& outcome) const;
  // For a run that `differs`: whether its schedule is the cause, and not chance. On a GPU that takes more runs.
  bool isCausedBy(const RunRequest& request, const Outcome& outcome) const;

  // Runs it again, watched: coarsely, and then exactly where that leaves a doubt under any of the `hostOrders`.
  void watch(const std::vector<std::vector<Rule>>& hostOrders, WatchList others);
  bool isWatched() const { return isWatched_; }
  // Once, after `watch`. It takes more runs only where that one has left a doubt.
  CheckResult checkValues(RunExecutor& executor);
  const Observations& seen() const { return seen_; }
  const Footprints& footprints() const { return footprints_; }
  // Orders of the host's threads, as rules: the recorded one, for each thread one in which that thread is late, and a
  // few that swap two calls.
  std::vector<std::vector<Rule>> hostOrders() const;
  // What to watch for races inside kernels, if the engine can see them.
  WatchList kernelWatch() const;
  // The same, for only those launches whose threads the rules order.
  WatchList kernelWatch(const std::vector<Rule>& rules) const;

  std::vector<Candidate> operationRaces(const std::vector<Rule>& hostOrder) const;
  // Those whose pairs the run had in the other order, or as one of its rules asks.
  std::vector<Candidate> operationRacesIn(const Outcome& outcome, const std::vector<Rule>& rules) const;
  std::vector<Candidate> kernelRacesIn(const Observations& observed, const std::vector<Rule>& rules) const;
  // Whether the run shows that a flag in memory keeps the two in their order.
  bool waitedForFlag(const OperationRace& pair, const Outcome& outcome) const {
    return flags_.madeOneWait(pair, outcome.spans) && !flags_.unfencedHandOver(pair, recorded_.spans);
  }
  // Finds the thread and source line of each side, with one more run.
  void addSourceLines(std::span<Candidate> candidates) const;

 private:
  void takeFootprints(const std::vector<std::vector<Rule>>& hostOrders, WatchList others);
  void takeGuards();
  void mergeObservations(Outcome run);
  // Why the pair may be no race, or empty. It may turn the pair into another conflict of the same work.
  std::string doubtAbout(OperationRace& pair) const;
  OperationRace oriented(OperationRace race) const;
  std::vector<Candidate> group(const std::vector<Rule>& hostOrder,
                               const std::function<bool(const OperationRace&)>& counts) const;

  Judge& executor_;
  Outcome recorded_;
  bool repeatable_ = true;
  bool takesFootprints_ = false;
  bool isWatched_ = false;
  Outcome watched_;  // until its values are checked
  Observations seen_;
  Footprints footprints_;
  FlagOrder flags_;
  std::vector<std::vector<Rule>> raceFreeOrders_;  // of host threads, by those footprints
};

}  // namespace rewarp
