#pragma once

#include <deque>

#include "replayer/fuzz/explorer.h"
#include "replayer/values/check.h"

// The enums of this file are saved by number, so each only grows at its end.
namespace rewarp {

// All that a campaign on a trace has learnt and has yet to do. It is consistent whenever the campaign waits for runs,
// so it can be saved then, and another process can go on from it. `Campaign` explains the phases.
struct CampaignState {
  enum class Phase : std::uint8_t { Baseline, Planning, Drawing, Running, Shrinking, HandingOver, Checking };

  // What runs have shown of a candidate. It only rises.
  enum class Evidence : std::uint8_t {
    None,
    Tried,      // a flip was run, but a flag in memory kept the two sides in their order
    Reversed,   // a flip met no such flag, and showed no symptom
    Confirmed,  // a run showed a symptom
  };

  struct Entry {
    Candidate candidate;
    Evidence evidence = Evidence::None;
    std::size_t nextFlip = 0;
    bool foundByExploring = false;  // so other shards may not know of it
  };
  struct PlannedRun {
    std::vector<Rule> rules;
    std::optional<std::size_t> entry{};  // whose flip it is; none for a drawn schedule
  };
  // A run that showed a symptom which no known race explains.
  struct FailingRun {
    Finding symptom;
    std::vector<Rule> rules;
  };
  // What the CPU engine made of the launches that a GPU handed to it.
  struct HandedOver {
    std::vector<LaunchCheck> checks;
    std::vector<Finding> findings;
    std::vector<std::string> notes;
  };

  Phase phase = Phase::Baseline;
  std::uint64_t runs = 0;
  std::deque<Entry> entries;
  std::set<std::string> notes;
  Explored explored;
  std::deque<PlannedRun> planned;

  // The work of Phase::Shrinking, in this order.
  std::deque<std::size_t> entriesToShrink;
  std::optional<FailingRun> failingRun;
  std::vector<std::uint64_t> shrinkerResults;  // so far, of the first of those; see `Shrinker::remember`

  std::uint64_t lostRuns = 0;  // of `runs`
  HandedOver handedOver{};
  CheckResult checked{};

  // The phase that follows from the work that is waiting.
  Phase nextPhase() const {
    if (!entriesToShrink.empty() || failingRun) return Phase::Shrinking;
    return planned.empty() ? Phase::Planning : Phase::Running;
  }
};

// The same for a campaign that runs the program itself. Its runs are numbered from 0.
struct LiveCampaignState {
  struct Failure {
    std::string trace;  // its path from the campaign's folder
    int status = 0;
    std::uint64_t run = 0;  // as reports count, from 1
    bool timedOut = false;
  };

  std::uint64_t begun = 0;
  std::set<std::uint64_t> unfinished;
  std::uint64_t finished = 0;
  std::vector<Failure> failures;
  std::string passingTrace;  // of the first run that passed, as for a failure
};

// Version 1 is CBOR, and later ones are messages of campaign_state.capnp. An added field needs no new version, if the
// campaign does right with its zero. Any other change needs one, and states of it frozen under tests/campaigns.
constexpr int kCampaignStateVersion = 2;

struct SavedState {
  int version = kCampaignStateVersion;
  Bytes bytes;
};

Bytes encodeState(const CampaignState& state);
Bytes encodeState(const LiveCampaignState& state);
// Of any version up to this one. They throw Status::BadFile.
CampaignState decodeState(const SavedState& saved);
LiveCampaignState decodeLiveState(const SavedState& saved);

}  // namespace rewarp
