// The members that finding.capnp carries.
#pragma once

#include "replayer/analysis/report.h"
#include "replayer/run/finding.capnp.h"
#include "replayer/run/message_codec.h"

namespace rewarp {

REWARP_MESSAGE_FIELDS(Range, begin, end);
REWARP_MESSAGE_FIELDS(WorkKey, operation, node);
REWARP_MESSAGE_FIELDS(DeviceFrame, function, file, line, column);
REWARP_MESSAGE_FIELDS(ThreadSite, block, thread, file, line, stack);
REWARP_MESSAGE_FIELDS(ThreadHold, block, warp, lanes, instruction);
REWARP_MESSAGE_FIELDS(Rule, kind, work, other, value, hold, level, sites, only);
REWARP_MESSAGE_FIELDS(Decision, step, action, operation, node, value);
REWARP_MESSAGE_FIELDS(HandOver, launch, blocks, rounds);
REWARP_MESSAGE_FIELDS(LaunchCheck, kernel, launch, alike, blocks, blocksRun, orders, shortfall);
REWARP_MESSAGE_FIELDS(Schedule, traceId, engine, decisions, residentBlocks, version, rules, analyses, handOvers,
                      finding);
REWARP_MESSAGE_FIELDS(SourceLine, file, line);
REWARP_MESSAGE_FIELDS(Site, operation, node, kernel, source, description, stream, thread, call, python, access,
                      gpuThread, rank);
REWARP_MESSAGE_FIELDS(StuckSite, site, doing, threads, blocks, text, word, shared, value, writer, details);
REWARP_MESSAGE_FIELDS(WaitEdge, waiter, awaited);
REWARP_MESSAGE_FIELDS(Conflict, bytes, inShared, allocation, missing);
REWARP_MESSAGE_FIELDS(MergedRace, sites, certainty, count);
REWARP_MESSAGE_FIELDS(RaceDetails, conflict, sameValue, merged, isReadUnused);
REWARP_MESSAGE_FIELDS(OrderDetails, conflict);
REWARP_MESSAGE_FIELDS(HangDetails, cause, stuck, unstartedBlocks, waits, waitGraph);
REWARP_MESSAGE_FIELDS(FaultDetails, address, waits);
REWARP_MESSAGE_FIELDS(UninitialisedDetails, conflict, facts);
REWARP_MESSAGE_FIELDS(BoundsDetails, conflict, facts);
REWARP_MESSAGE_FIELDS(LifetimeDetails, conflict, facts);
REWARP_MESSAGE_FIELDS(NanDetails, conflict, facts);
REWARP_MESSAGE_FIELDS(DifferenceDetails, conflict, facts);
REWARP_MESSAGE_FIELDS(Occurrences, count, firstRun, repeated, tries);
REWARP_MESSAGE_FIELDS(Reproducer, schedule, tracePath, schedulePath, replacements, job);
REWARP_MESSAGE_FIELDS(Edit, at, placement, action, text, replaces, stream, fromNode, toNode);
REWARP_MESSAGE_FIELDS(Finding, details, certainty, summary, sites, fix, key, occurrences, reproducer, edits);

}  // namespace rewarp
