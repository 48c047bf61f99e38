#pragma once

#include "replayer/fuzz/campaign_state.h"
#include "replayer/fuzz/suppressions.h"

namespace rewarp {

class KnownFindings;

struct CampaignOptions {
  std::uint64_t runs = 50;
  std::uint64_t seed = 0;
  Shard shard;
  std::uint64_t batch = 8;  // schedules that are drawn before any of their outcomes is known
  Strategy strategy{};
  Focus focus;
  bool exploresHang = false;      // even if the recorded order hangs, as most others then will, and slowly
  bool findsAtomicOrder = false;  // outputs that only follow the order of integer atomics are a finding, not a note
  Duration handOverTime{};        // on a GPU, for the CPU engine to check the kernels that have PTX; 0 hands none over
  bool onlyChecks = false;        // as `check` does: no race is looked for, unless volatile data is
  const KnownFindings* known = nullptr;  // they stay in the report, apart from the new ones

  // Called while schedules are drawn. It may throw to stop the campaign, as the executor may.
  std::function<void()> tick;
  // Called for each run that counts towards `runs`, but the first.
  std::function<void(std::uint64_t run, const std::vector<Rule>&)> onRun;
};

// Of a campaign that ends behind its first run, and looks for no races.
CampaignOptions optionsOfCheck(std::set<Analysis> checks);

// All the runs of one `fuzz` on one trace. It detects races in the recorded order, tries to confirm each by a flip,
// which is a schedule that reverses its two sides, and spends the runs that are left on drawn schedules.
//
//   Baseline    runs the recorded order, and makes an entry for each race in it; then Planning
//   Checking    comes between the two; see replayer/values/check.h. If it is interrupted, it is begun again
//   HandingOver follows that on a GPU, and is begun again likewise; see hand_over_stage.h
//   Planning    fills a batch with flips, and goes to Running; with no flip left, it goes to Drawing
//   Drawing     fills a batch from the explorer; then Running
//   Running     runs the batch, and takes its outcomes one by one; then Planning
//   Shrinking   interrupts Running when a drawn schedule shows something new: it cuts that schedule down to the rules
//               that matter, and names the finding
//
// The campaign stops when it has made its runs, or finds nothing new to run. No phase says so, since a larger `runs`
// takes it up again.
//
// A campaign can be stopped by an exception wherever it waits for runs or calls `tick`. So work is noted in the state
// before it is begun, and taken off only when it is done. Saving then needs no special moment, and resuming no special
// path: a resumed campaign makes the same runs as an unbroken one. It only repeats the baseline, whose footprints are
// too large to save. The campaign never touches an engine, so it outlives a run that brings one down.
class Campaign {
 public:
  // Goes on from `state`, which must be of the same program and options, but for the number of runs.
  Campaign(const Program& program, RunExecutor& executor, const ReplayOptions& replayOptions, CampaignOptions options,
           const Suppressions& suppressions, CampaignState state = {});

  // If the executor throws, what was found until then stands.
  void run();
  Report report() const;
  const CampaignState& state() const { return state_; }
  // Null before the recorded order has run.
  const Baseline* baseline() const { return baseline_ ? &*baseline_ : nullptr; }

 private:
  using Entry = CampaignState::Entry;
  using Evidence = CampaignState::Evidence;
  using Phase = CampaignState::Phase;

  const Capabilities& engine() const { return replayOptions_.capabilities(); }
  std::uint64_t runsLeft() const { return options_.runs - std::min(state_.runs, options_.runs); }

  Schedule scheduleOfRace(const Candidate& race, const std::vector<Rule>& rules) const;
  Entry* find(const std::string& key);
  Entry& addEntry(Candidate candidate);
  // Those that are new.
  void addCandidates(std::vector<Candidate> candidates, const std::vector<Rule>& seenUnder);
  void confirm(Entry& entry, const std::vector<Rule>& rules) const;
  // For the first run that reverses one of its pairs.
  void describeByPair(Entry& entry, const OperationRace& pair) const;
  // Of a race inside a kernel. Each order has its own first pair of threads, and a finding must name that of its
  // schedule, which `outcome` is a run of.
  void nameThreadsBy(Candidate& race, const Outcome& outcome) const;
  // A symptom, which needs no confirming. If it is known, it is counted.
  void addFinding(Finding finding, const Schedule& schedule);
  // A race that causes a hang does not say who waits for what, so both are reported.
  void addIfHang(const Outcome& outcome, const std::vector<Rule>& rules);
  // The kernels that the judge has found to vary. The explorer leaves those alone that are findings.
  void adoptVerdicts();
  bool isAsMeant(const Candidate& race) const { return race.isUnderLock && !options_.findsAtomicOrder; }
  // No more runs need be spent on it.
  bool isSettled(const Entry& entry) const;
  bool flipsRaces() const;
  bool ownsFlip(const Entry& entry, const std::vector<Rule>& flip) const;
  bool isLeftToOtherShards(const Entry& entry) const;

  // These two return false if there is nothing more to do.
  bool makeBaseline();
  bool advance();

  void detectRaces();
  void checkValues();
  void handOver();
  void planFlips();
  void planDraws();
  RunRequest requestFor(const CampaignState::PlannedRun& planned) const;
  void runBatch();
  void leaveNamedKernelsOut(CampaignState::PlannedRun& planned, Outcome& outcome);
  void takeOutcome(const Outcome& outcome);
  void takeFlip(Entry& entry, const Outcome& outcome, bool isCaused, std::vector<Rule> rules);
  void adoptReversals(const Outcome& outcome);
  void takeDraw(const Outcome& outcome, std::vector<Rule> rules);
  void shrinkNext();
  void shrinkCandidate(Candidate& race);
  void shrinkFailingRun(const CampaignState::FailingRun& failing);
  bool onlyAddsFloats(const std::vector<Rule>& rules, const Observations& seen);
  bool showsKernelRace(const Outcome& outcome, const Candidate& race) const;
  std::vector<Candidate> racesIn(const Outcome& outcome, const std::vector<Rule>& rules) const;
  std::vector<Candidate> harmfulKernelRacesIn(const Outcome& outcome, const std::vector<Rule>& rules) const;
  bool hasSettledRace(const std::vector<Candidate>& races);
  bool isExplainedByKnownRace(const Outcome& outcome, const std::vector<Rule>& rules);
  bool confirmRacesIn(const Outcome& outcome, const std::vector<Rule>& rules);

  // These are in campaign_report.cc.
  void reportEntries(Report& report) const;
  void reportChecks(Report& report) const;
  Coverage coverage() const;

  const Program& program_;
  RunExecutor& plainExecutor_;
  Judge executor_;
  const ReplayOptions& replayOptions_;
  CampaignOptions options_;
  const Suppressions& suppressions_;
  CampaignState state_;

  // None of these is saved.
  std::unordered_map<std::string, Entry*> byKey_;
  std::optional<Baseline> baseline_;
  std::vector<std::vector<Rule>> hostOrders_;
  std::optional<Explorer> explorer_;
  std::set<std::string> kernelsOfOneThread_;  // where coverage counts by perturbations
  std::deque<Outcome> outcomes_;              // of the first planned runs
  std::vector<Rule> shrunk_;                  // the failing run's rules, as far as they have been cut down
  std::string whyNoExploring_;                // empty if schedules may be drawn
};

}  // namespace rewarp
