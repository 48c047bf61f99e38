// The members that worker_protocol.capnp carries.
#pragma once

#include "replayer/run/finding_fields.h"
#include "replayer/run/worker_protocol.capnp.h"
#include "replayer/run/worker_protocol.h"

namespace rewarp {

REWARP_MESSAGE_FIELDS(Timeouts, beforeOverlap, beforeHang, followsRecording, steps);
REWARP_MESSAGE_FIELDS(ReplayOptions, engine, device, patches, residentBlocks, timeouts, patchesOnDemand, replacements,
                      start);
REWARP_MESSAGE_FIELDS(Stake, bytes, isWritten);
REWARP_MESSAGE_FIELDS(Refill, cause, instruction, bits);
REWARP_MESSAGE_FIELDS(Watch, footprint, addresses, threadRaces, atomicsToo, failure, guards, acrossDevices,
                      undefinedUses, volatileAsPlain, stakes, uninitialised, bounds, refill, nonFiniteAt, keepsPatches);
REWARP_MESSAGE_FIELDS(WatchList, all, instead);
REWARP_MESSAGE_FIELDS(ControlledWork, work, downloaded);
REWARP_MESSAGE_FIELDS(Control, kind, works, written, refilled);
REWARP_MESSAGE_FIELDS(ControlResult, control, natural, steered, isPermutation, changed, changesDownload);
REWARP_MESSAGE_FIELDS(Floats, bytes, type, classes);
REWARP_MESSAGE_FIELDS(Substitution::Overwrite, address, bytes);
REWARP_MESSAGE_FIELDS(Substitution, parameters, memory);
REWARP_MESSAGE_FIELDS(Inspection, kind, work, isAfter, bytes, value, floats, ranges, substitution);
REWARP_MESSAGE_FIELDS(InspectionResult, inspection, bytes, hash, scans, cause, hashes, effect, changed);
REWARP_MESSAGE_FIELDS(RunRequest, schedule, watch, seed, quiet, stopsBefore, controls, drifting, handOverUse,
                      longestTrial, inspections);
REWARP_MESSAGE_FIELDS(Job, trace, replayOptions, request);
REWARP_MESSAGE_FIELDS(Coverage, levels, kernels, launches, kernelsWithFootprints, kernelsCheckedInside, lostRuns, gaps,
                      ending, handedOver);
REWARP_MESSAGE_FIELDS(Report, digest, checked, differing, rounding, unchecked, firstDiffering, unanswered, steps, runs,
                      suppressed, matched, findings, notes, schedule, coverage);
REWARP_MESSAGE_FIELDS(Footprint, touched, coarse, waited, gridWait);
REWARP_MESSAGE_FIELDS(FirstAccess, address, writes, site, atomic);
REWARP_MESSAGE_FIELDS(ThreadAccess, site, block, thread, instruction, writes, atomic, agent, use, isMoved);
REWARP_MESSAGE_FIELDS(ThreadRace, first, second, level, shared, bytes, sameValue, lacksAcquire, narrowScope,
                      lastBarrier, flagRead, flagWrite, flagAcquired, firstSetsFlag, knownToBlock, flagReleased, gap,
                      isReadUnused);
REWARP_MESSAGE_FIELDS(UndefinedUse, kind, threads, number);
REWARP_MESSAGE_FIELDS(Landmark, kind, stack);
REWARP_MESSAGE_FIELDS(PlainAccesses, read, written);
REWARP_MESSAGE_FIELDS(Guards, unacquired, unreleased, firstReads, lastWrites);
REWARP_MESSAGE_FIELDS(BadAccess, cause, site, instruction, isAtomic, isAsync, bytes, name, bounds, neighbour, use,
                      usedBy, user, usedAt, comparedWith);
REWARP_MESSAGE_FIELDS(NonFiniteStep, kind, site, statement, operands, result, address);
REWARP_MESSAGE_FIELDS(NonFiniteOrigin, address, first, infinity);
REWARP_MESSAGE_FIELDS(Observation, footprint, firstAccesses, threadRaces, splitBarrier, syncSites, delayed, incomplete,
                      landmarks, contested, guards, undefinedUses, issuesAsyncWork, hasStrongLoads, rivals, passedEnds,
                      badAccesses, lostValues, nonFinite);
REWARP_MESSAGE_FIELDS(RunError, status, message);
REWARP_MESSAGE_FIELDS(UnequalOutput, id, hash, firstByte, isInLastDigits, addsNans, isOneByte);
REWARP_MESSAGE_FIELDS(HandOverResult, launch, grid, cluster, blocksRun, rounds, took, shortfall, hash, compared);
REWARP_MESSAGE_FIELDS(Outcome, report, spans, seen, footprints, error, unequal, controls, handOvers, inspected);
REWARP_MESSAGE_FIELDS(JobResult, outcome, peakMemory);

template <>
struct codec::CustomCodec<Bytes> {
  static void write(Target target, const Bytes& bytes);
  static void read(Source source, Bytes& bytes);
};

template <>
struct codec::CustomCodec<RangeSet> {
  static void write(Target target, const RangeSet& set);
  static void read(Source source, RangeSet& set);
};

template <>
struct codec::CustomCodec<std::vector<WorkSpan>> {
  static void write(Target target, const std::vector<WorkSpan>& spans);
  static void read(Source source, std::vector<WorkSpan>& spans);
};

template <>
struct codec::CustomCodec<std::vector<FloatScan>> {
  static void write(Target target, const std::vector<FloatScan>& scans);
  static void read(Source source, std::vector<FloatScan>& scans);
};

template <>
struct codec::CustomCodec<std::vector<Range>> {
  static void write(Target target, const std::vector<Range>& ranges);
  static void read(Source source, std::vector<Range>& ranges);
};

template <>
struct codec::CustomCodec<Footprints> {
  static void write(Target target, const Footprints& footprints);
  static void read(Source source, Footprints& footprints);
};

}  // namespace rewarp
