// The members that campaign_state.capnp carries.
#pragma once

#include "replayer/fuzz/campaign_state.capnp.h"
#include "replayer/fuzz/campaign_state.h"
#include "replayer/run/finding_fields.h"

namespace rewarp {

REWARP_MESSAGE_FIELDS(OperationRace, first, second, firstTouch, secondTouch, bytes, early, needsSymptom);
REWARP_MESSAGE_FIELDS(Candidate, finding, flips, pairs, needsSymptom, betweenThreads, doubt, isUnderLock,
                      isBetweenProxies);
REWARP_MESSAGE_FIELDS(CampaignState::Entry, candidate, evidence, nextFlip, foundByExploring);
REWARP_MESSAGE_FIELDS(CampaignState::PlannedRun, rules, entry);
REWARP_MESSAGE_FIELDS(CampaignState::FailingRun, symptom, rules);
REWARP_MESSAGE_FIELDS(CampaignState::HandedOver, checks, findings, notes);
REWARP_MESSAGE_FIELDS(CheckResult, findings, notes, gaps, explainsDivergence);
REWARP_MESSAGE_FIELDS(Explored, draws, attempts, repeats, swaps, schedules, uses, avoided);
REWARP_MESSAGE_FIELDS(CampaignState, phase, runs, entries, notes, explored, planned, entriesToShrink, failingRun,
                      shrinkerResults, lostRuns, handedOver, checked);
REWARP_MESSAGE_FIELDS(LiveCampaignState::Failure, trace, status, run, timedOut);
REWARP_MESSAGE_FIELDS(LiveCampaignState, begun, unfinished, finished, failures, passingTrace);

}  // namespace rewarp
