#include "replayer/analysis/finding.h"

#include <array>

#include "format/base/error.h"

namespace rewarp {
namespace {

// Each in the order of its enum.
constexpr std::array kCertaintyNames = {"confirmed", "unordered", "possible"};
constexpr std::array kHangCauseNames = {
    "host-callback", "budget",           "barrier-phase",       "lock-order",
    "barrier-reset", "implicit-sync",    "non-resident-blocks", "divergent-barrier",
    "livelock",      "unanswered-wait",  "endless-loop",        "timeout",
    "absent-rank",   "collective-order", "stuck-rank",          "stalled-collective"};
constexpr std::array kAccessNames = {"",
                                     "allocate",
                                     "free",
                                     "read",
                                     "write",
                                     "atomic read",
                                     "atomic write",
                                     "async read",
                                     "async write",
                                     "async atomic read",
                                     "async atomic write"};
constexpr std::array kDoingNames = {"loops", "polls", "locks", "awaits-phase", "at-barrier", "awaits-lanes"};
constexpr std::array kDoingPhrases = {"looping",
                                      "polling",
                                      "retrying an atomic",
                                      "waiting for an mbarrier",
                                      "waiting at a barrier",
                                      "waiting for other lanes"};
constexpr std::array kPlacementNames = {"before", "after", "within"};
constexpr std::array kEditActionNames = {"code",           "record-event",  "wait-for-event", "synchronize-event",
                                         "add-graph-edge", "signal-thread", "await-thread"};

template <class Enum>
Enum parseEnumName(std::string_view name, std::size_t count, const char* what) {
  for (std::size_t number = 0; number < count; ++number) {
    if (nameOf(static_cast<Enum>(number)) == name) return static_cast<Enum>(number);
  }
  fail(Status::BadFile, "this rewarp does not know the {} \"{}\"", what, name);
}

}  // namespace

std::span<const FindingKindInfo> findingKinds() {
  static const FindingKindInfo kinds[] = {
      {"race", "Two conflicting accesses, or an access and a free, that nothing orders", RaceDetails()},
      {"order-dependent", "Outputs change with the schedule, though no data race shows", OrderDetails()},
      {"hang", "A deadlock, livelock, divergent barrier or endless loop", HangDetails()},
      {"fault", "An illegal or misaligned address, a trap or a failed assert", FaultDetails()},
      {"divergence", "The replay's outputs differ from the recording's", DivergenceDetails()},
      {"mismatch", "Ranks disagree about a collective", MismatchDetails()},
      {"undefined", "A use of a warp, a barrier, a cluster or a load that PTX leaves undefined", UndefinedDetails()},
      {"uninitialised", "A value that nothing wrote reaches an output, an address or a branch", UninitialisedDetails()},
      {"bounds", "An access leaves its tensor or array, though not its allocation", BoundsDetails()},
      {"lifetime", "A buffer is used after its owner gave it up", LifetimeDetails()},
      {"nan", "The operation that first makes the NaN or infinity that reaches an output", NanDetails()},
      {"difference", "The first operation at which two recordings part", DifferenceDetails()},
  };
  static_assert(std::size(kinds) == std::variant_size_v<Finding::Details>);
  return kinds;
}

const Conflict& Finding::conflict() const {
  const auto conflictOf = [](const auto& own) -> const Conflict& {
    static const Conflict none;
    if constexpr (requires { own.conflict; }) return own.conflict;
    return none;
  };
  return std::visit(conflictOf, details);
}

std::span<const std::string> Finding::facts() const {
  const auto factsOf = [](const auto& own) -> std::span<const std::string> {
    if constexpr (requires { own.facts; }) return own.facts;
    return {};
  };
  return std::visit(factsOf, details);
}

bool isWrite(AccessKind access) {
  return access == AccessKind::Write || access == AccessKind::AtomicWrite || access == AccessKind::AsyncWrite ||
         access == AccessKind::AsyncAtomicWrite;
}

std::string nameOf(FindingKind kind) { return infoOf(kind).name; }
std::string nameOf(Certainty certainty) { return kCertaintyNames.at(static_cast<std::size_t>(certainty)); }
std::string nameOf(HangCause cause) { return kHangCauseNames.at(static_cast<std::size_t>(cause)); }
std::string nameOf(AccessKind access) { return kAccessNames.at(static_cast<std::size_t>(access)); }
std::string nameOf(StuckGroup::Doing doing) { return kDoingNames.at(static_cast<std::size_t>(doing)); }
std::string nameOf(Edit::Placement placement) { return kPlacementNames.at(static_cast<std::size_t>(placement)); }
std::string nameOf(Edit::Action action) { return kEditActionNames.at(static_cast<std::size_t>(action)); }
std::string describe(StuckGroup::Doing doing) { return kDoingPhrases.at(static_cast<std::size_t>(doing)); }

FindingKind parseFindingKind(std::string_view name) {
  return parseEnumName<FindingKind>(name, findingKinds().size(), "kind of finding");
}

Certainty parseCertainty(std::string_view name) {
  return parseEnumName<Certainty>(name, kCertaintyNames.size(), "certainty");
}

HangCause parseHangCause(std::string_view name) {
  return parseEnumName<HangCause>(name, kHangCauseNames.size(), "cause of a hang");
}

AccessKind parseAccessKind(std::string_view name) {
  return parseEnumName<AccessKind>(name, kAccessNames.size(), "kind of access");
}

Edit::Placement parsePlacement(std::string_view name) {
  return parseEnumName<Edit::Placement>(name, kPlacementNames.size(), "placement of an edit");
}

Edit::Action parseEditAction(std::string_view name) {
  return parseEnumName<Edit::Action>(name, kEditActionNames.size(), "kind of edit");
}

StuckGroup::Doing parseDoing(std::string_view name) {
  return parseEnumName<StuckGroup::Doing>(name, kDoingNames.size(), "state of a thread");
}

}  // namespace rewarp
