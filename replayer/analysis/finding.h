#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "replayer/analysis/edit.h"
#include "replayer/core/stall.h"
#include "replayer/schedule/schedule.h"

// The enums of this file are saved by number in a campaign's state, so each only grows at its end.
namespace rewarp {

// In the order of `Finding::Details`.
enum class FindingKind : std::uint8_t {
  Race,
  OrderDependent,
  Hang,
  Fault,
  Divergence,
  Mismatch,
  Undefined,
  Uninitialised,
  Bounds,
  Lifetime,
  Nan,
  Difference
};

enum class Certainty : std::uint8_t {
  Confirmed,  // a run showed a symptom
  Unordered,  // nothing orders the two sides, but no run showed a symptom
  Possible,   // it rests on something that the trace cannot prove
};

enum class HangCause : std::uint8_t {
  HostCallback,
  Budget,
  BarrierPhase,
  LockOrder,
  BarrierReset,
  ImplicitSync,
  NonResidentBlocks,
  DivergentBarrier,
  Livelock,
  UnansweredWait,
  EndlessLoop,
  Timeout,
  AbsentRank,
  CollectiveOrder,
  StuckRank,
  StalledCollective,
};

// What one side of a conflict does to the bytes.
enum class AccessKind : std::uint8_t {
  None,
  Allocate,
  Free,
  Read,
  Write,
  AtomicRead,
  AtomicWrite,
  AsyncRead,
  AsyncWrite,
  AsyncAtomicRead,
  AsyncAtomicWrite,
};

bool isWrite(AccessKind access);

// A piece of work that a finding points at, and the call that queued it.
struct Site {
  OpId operation = 0;
  std::int32_t node = kNoNode;
  std::string kernel;
  SourceLine source;  // in the kernel if `gpuThread` has one, else the call's
  std::string description;
  std::uint32_t stream = 0;
  std::uint32_t thread = 0;  // of the host
  SourceLine call;
  SourceLine python;
  AccessKind access = AccessKind::None;
  std::optional<ThreadSite> gpuThread;
  std::optional<std::uint32_t> rank;  // in its job

  WorkKey work() const { return {operation, node}; }
};

// Threads that do the same at one line of a hung kernel, or a stream that waits for a value.
struct StuckSite {
  Site site;
  StuckGroup::Doing doing{};
  std::uint64_t threads = 0;
  std::uint64_t blocks = 0;
  std::string text;
  Range word;  // that is polled
  bool shared = false;
  std::optional<std::uint64_t> value;
  std::optional<Site> writer;
  std::vector<std::string> details;
};

// An edge of a wait-for graph. Each end is the label of a host thread, a piece of work, a group of GPU threads or a
// word of memory. Equal labels are the same node.
struct WaitEdge {
  std::string waiter;
  std::string awaited;
};

// The bytes that two accesses share.
struct Conflict {
  Range bytes{};
  bool inShared = false;
  std::string allocation{};
  std::string missing{};  // the ordering that the program lacks, in words
};

// Two more sites that race, and which the finding's fix orders too.
struct MergedRace {
  std::vector<Site> sites{};
  Certainty certainty = Certainty::Unordered;
  std::uint64_t count = 1;
};

struct RaceDetails {
  Conflict conflict{};
  bool sameValue = false;  // both sides store it
  std::vector<MergedRace> merged{};
  bool isReadUnused = false;  // as in `ThreadRace`
};

struct OrderDetails {
  Conflict conflict{};  // of volatile or atomic accesses, where the engine saw one
};

struct HangDetails {
  std::optional<HangCause> cause{};  // none if only the recording shows the hang
  std::vector<StuckSite> stuck{};
  std::uint64_t unstartedBlocks = 0;
  std::vector<std::string> waits{};  // what the host and the streams wait for, as lines of text
  std::vector<WaitEdge> waitGraph{};
};

struct FaultDetails {
  std::uint64_t address = 0;         // 0 if the engine cannot tell
  std::vector<std::string> waits{};  // as for a hang, if only the recording shows the fault
};

struct DivergenceDetails {};

struct MismatchDetails {};

struct UndefinedDetails {};

// What is wrong with some values, for the kinds from `Uninitialised` on.
template <FindingKind kKind>
struct ValueDetails {
  Conflict conflict{};               // the bytes, and what holds them
  std::vector<std::string> facts{};  // lines of text, such as "reaches: the download of operation 12"
};

using UninitialisedDetails = ValueDetails<FindingKind::Uninitialised>;
using BoundsDetails = ValueDetails<FindingKind::Bounds>;
using LifetimeDetails = ValueDetails<FindingKind::Lifetime>;
using NanDetails = ValueDetails<FindingKind::Nan>;
using DifferenceDetails = ValueDetails<FindingKind::Difference>;

struct Occurrences {
  std::uint64_t count = 1;  // of a race, in the trace; of the others, in a campaign's runs
  std::uint64_t firstRun = 1;
  // Where timing has a say, its schedule showed it again in so many of `tries` runs.
  std::uint64_t repeated = 0;
  std::uint64_t tries = 0;
};

// What it takes to see a finding again. The paths are as that command would name them.
struct Reproducer {
  Schedule schedule;
  std::string tracePath;
  std::string schedulePath;
  std::vector<std::string> replacements;
  std::vector<std::string> job{};  // what stands for all its traces, if the finding needs them
};

// One bug, as the user is told of it.
struct Finding {
  using Details = std::variant<RaceDetails, OrderDetails, HangDetails, FaultDetails, DivergenceDetails, MismatchDetails,
                               UndefinedDetails, UninitialisedDetails, BoundsDetails, LifetimeDetails, NanDetails,
                               DifferenceDetails>;

  Details details = DivergenceDetails();
  Certainty certainty = Certainty::Confirmed;
  std::string summary;
  std::vector<Site> sites;
  std::string fix;
  std::string key;  // equal for the same bug in any run of the trace
  Occurrences occurrences;
  Reproducer reproducer;
  std::vector<Edit> edits{};  // the fix, for tools; none if rewarp cannot tell the lines

  FindingKind kind() const { return static_cast<FindingKind>(details.index()); }

  // The run cannot go on after these.
  bool isHangOrFault() const { return kind() == FindingKind::Hang || kind() == FindingKind::Fault; }

  // These six are empty, or false, for a finding of a kind that has no such thing.
  template <class OfKind>
  const OfKind& get() const {
    static const OfKind none;
    const OfKind* own = std::get_if<OfKind>(&details);
    return own != nullptr ? *own : none;
  }
  const Conflict& conflict() const;
  std::span<const std::string> facts() const;
  const std::vector<std::string>& waits() const {
    return kind() == FindingKind::Hang ? get<HangDetails>().waits : get<FaultDetails>().waits;
  }
  bool storesSameValue() const { return get<RaceDetails>().sameValue; }
  bool isReadUnused() const { return get<RaceDetails>().isReadUnused; }
};

struct FindingKindInfo {
  const char* name;     // in reports, suppressions and the names of schedules
  const char* meaning;  // SARIF's description of the rule
  Finding::Details emptyDetails;
};

// By FindingKind.
std::span<const FindingKindInfo> findingKinds();
inline const FindingKindInfo& infoOf(FindingKind kind) { return findingKinds()[static_cast<std::size_t>(kind)]; }

// The names that scripts rely on. That of AccessKind::None is empty.
std::string nameOf(FindingKind kind);
std::string nameOf(Certainty certainty);
std::string nameOf(HangCause cause);
std::string nameOf(AccessKind access);
std::string nameOf(StuckGroup::Doing doing);
// For people, such as "waiting at a barrier".
std::string describe(StuckGroup::Doing doing);

// The reverse of `nameOf`. They throw Status::BadFile for a name that this rewarp does not know.
FindingKind parseFindingKind(std::string_view name);
Certainty parseCertainty(std::string_view name);
HangCause parseHangCause(std::string_view name);
AccessKind parseAccessKind(std::string_view name);
StuckGroup::Doing parseDoing(std::string_view name);

}  // namespace rewarp
