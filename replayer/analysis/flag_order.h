#pragma once

#include "replayer/analysis/kernel_traits.h"
#include "replayer/analysis/operation_races.h"
#include "replayer/core/observation_log.h"
#include "replayer/engines/common/mapping_aliases.h"
#include "replayer/schedule/runner.h"

namespace rewarp {

// Tells work on two devices from work on one.
class DevicesOfWork {
 public:
  explicit DevicesOfWork(const Program& program);
  // False if either is the host's.
  bool differ(WorkKey one, WorkKey other) const;

 private:
  const Program& program_;
  std::unordered_map<std::uint32_t, std::uint32_t> ofStreams_;
};

struct UnfencedHandOver {
  WorkKey writer;
  OperationRace conflict;
};

// Decides whether flags in memory order two pieces of work that the graph leaves unordered.
//
// That work was slow, or that two kernels share a counter, shows nothing. Either one side was seen to wait for a word
// that the other side sets, itself or through work that follows it. Or the two take turns: both use the same words
// atomically and both have fences, as the holders of a lock do. Where `Guards` are known, the accesses must also lie
// where those flags cover them.
class FlagOrder {
 public:
  // `seesVolatile` if footprints tell a polling read from a plain one.
  FlagOrder(const Program& program, const Footprints& seen, const Observations& observed, bool seesVolatile);

  const MappingAliases& aliases() const { return aliases_; }

  // In a run with these spans.
  bool madeOneWait(const OperationRace& race, std::span<const WorkSpan> spans) const;
  // With no run to look at: whether either side waited when its footprint was taken.
  bool mayHaveWaited(const OperationRace& race) const;
  bool takeTurns(const OperationRace& race) const;
  // A plain access to a word that the two use as a flag. No turn that is taken by that flag can order it.
  std::optional<OperationRace> plainAccessToFlag(const OperationRace& race) const;
  // A conflict that no flag which the two share can order: both sides come before any flag, or after the last.
  std::optional<OperationRace> unguardedConflict(const OperationRace& race) const;
  // The side that writes the bytes and then sets a flag which the other awaits, if no fence lies between the two.
  std::optional<WorkKey> unfencedSetter(const OperationRace& race) const;
  // Bytes that one side writes before the other reads them, with a flag between the two but no fence before it. It
  // goes by the times of the accesses, so it also knows which way the data went where each side awaits the other.
  // `spans` are of the run that the guards are from.
  std::optional<UnfencedHandOver> unfencedHandOver(const OperationRace& race, std::span<const WorkSpan> spans) const;
  // Whether each side was seen to acquire before, and release after, all of its accesses that conflict.
  bool areBothLocked(const OperationRace& race) const;

 private:
  // A flag that some work sets, and other work reads.
  struct Signal {
    VertexId reader = 0;
    bool wasAwaited = false;
  };
  using Signals = std::multimap<VertexId, Signal>;  // by who sets it

  // These two have each byte at all its addresses.
  const Footprint& footprintOf(WorkKey work) const;
  Guards guardsOf(WorkKey work) const;
  bool hasGuards(WorkKey work) const { return observed_.contains(work) && observed_.at(work).guards; }
  std::optional<OperationRace> conflictOf(const OperationRace& race, PlainAccesses Guards::* part) const;
  bool isReadLater(WorkKey writer, WorkKey reader, std::uint64_t address) const;
  // Whether other work may tell the reader that the writer has ended, which releases all that it wrote.
  bool mayLearnOfEnd(WorkKey writer, WorkKey reader, std::span<const WorkSpan> spans) const;
  bool polls(const Footprint& waiter, const Footprint& setter) const;
  // For a shared change: whether one that the same call found sets a flag of the other work.
  bool comesWithFlag(VertexId change, const Footprint& other) const;
  Signals signalsIn(std::span<const WorkSpan> spans) const;
  // Through the graph and through signals, of which one was awaited.
  bool leadsTo(WorkKey from, WorkKey to, const Signals& signals) const;

  const Program& program_;
  const Footprints& seen_;
  const Observations& observed_;
  bool seesVolatile_;
  MappingAliases aliases_;
  mutable std::map<WorkKey, Footprint> declared_;
  mutable std::map<WorkKey, Footprint> withTwins_;
  mutable TraitsOfKernels traits_;
};

}  // namespace rewarp
