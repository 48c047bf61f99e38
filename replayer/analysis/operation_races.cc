
#include "replayer/analysis/operation_races.h"

#include <numeric>

#include "replayer/analysis/early_starts.h"
#include "replayer/analysis/sites.h"
#include "replayer/engines/common/capabilities.h"
#include "replayer/engines/common/mapping_aliases.h"
#include "replayer/engines/common/touches.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kGranule = 256 * kKiB;
// In the order in which they explain a conflict best.
constexpr std::array kWholeTouches = {Touch::WRITE, Touch::READ, Touch::ATOMIC_WRITE, Touch::ATOMIC_READ,
                                      Touch::GUESSED_READ};

// Finds the pairs of work whose footprints conflict and which the graph leaves unordered, in one pass over the graph.
//
// Order is decided by vector clocks. A clock with an entry for each stream would be too long for a program that makes
// thousands, so work is laid out in chains instead: each chain is totally ordered, and new work joins any chain that
// lies wholly before it. A vertex's clock says how much of each chain precedes it. The rest of that chain is unordered
// with it.
//
// To avoid comparing all pairs, each granule of addresses lists the work that read it and that wrote it, by chain. Only
// those lists are searched, from the clock's position on. Work with the same call site and footprint has the same
// signature, and only the newest of a signature stays in a list. So a loop costs no more than its length.
class RaceFinder {
 public:
  RaceFinder(const Program& program, const Footprints& seen, const std::function<void(const OperationRace&)>& visit)
      : program_(program),
        seen_(seen),
        visit_(visit),
        aliases_(program),
        accessors_(aliases_.extend(accessorsOf(program, seen, footprints_), footprints_)),
        signatures_(accessors_.size()) {}

  std::set<WorkKey> run() {
    std::vector<ChainClock> clocks(program_.size());
    std::vector<std::uint32_t> firstAt(program_.size() + 1);  // in `touchers_`
    for (const Accessor& accessor : accessors_) ++firstAt[accessor.at + 1];
    std::partial_sum(firstAt.begin(), firstAt.end(), firstAt.begin());
    for (const VertexId id : program_.topologicalOrder()) {
      ChainClock clock = std::move(clocks[id]);
      for (std::uint32_t i = firstAt[id]; i < firstAt[id + 1]; ++i) take(accessors_[i], clock);
      for (const VertexId next : program_.successors(id)) {
        clocks[next].resize(std::max(clocks[next].size(), clock.size()));
        for (std::size_t i = 0; i < clock.size(); ++i) clocks[next][i] = std::max(clocks[next][i], clock[i]);
      }
    }
    forEachEarlyStart(program_, seen_, accessors_, [this](const Accessor& a, Touch ofA, const Accessor& b, Touch ofB) {
      return report(a, ofA, b, ofB, true);
    });
    std::set<WorkKey> suspects;
    for (std::size_t i = 0; i < accessors_.size(); ++i) {
      if (suspected_.contains(signatures_[i])) suspects.insert(program_.keyOf(accessors_[i].work));
    }
    return suspects;
  }

 private:
  using ChainClock = std::vector<std::uint32_t>;
  // Those of one chain that read, or that write, in one granule.
  struct ChainAccesses {
    std::map<std::uint32_t, std::size_t> byPosition;
    std::unordered_map<std::uint64_t, std::uint32_t> positionOfSignature;
  };
  using Granule = std::array<std::map<std::size_t, ChainAccesses>, 2>;

  std::uint64_t signatureOf(const Accessor& accessor) {
    return drawFrom(sites_.of(program_, accessor.work).hash, accessor.footprint().hashOfBytes());
  }

  // A chain that lies wholly before the work: that of its stream's last work if possible, else any, else a new one.
  std::size_t chainFor(const Accessor& accessor, ChainClock& clock) {
    clock.resize(lengths_.size());
    const Vertex& at = program_.vertex(accessor.at);
    std::size_t& chain = chainOfStream_[at.point == Point::Submit ? 0 : at.op->get().getStream()];
    if (chain >= lengths_.size() || clock[chain] != lengths_[chain]) {
      chain = std::ranges::mismatch(clock, lengths_, std::not_equal_to()).in1 - clock.begin();
    }
    if (chain == lengths_.size()) {
      lengths_.push_back(0);
      clock.push_back(0);
    }
    return chain;
  }

  void take(const Accessor& accessor, ChainClock& clock) {
    const std::size_t index = &accessor - accessors_.data();
    const std::uint64_t signature = signatureOf(accessor);
    signatures_[index] = signature;
    const std::size_t chain = chainFor(accessor, clock);
    const std::uint32_t position = ++lengths_[chain];
    clock[chain] = position;
    std::set<std::size_t> unordered;
    for (const Touch touch : kWholeTouches) {
      std::uint64_t number = 0;
      for (const Range range : accessor.footprint()[touch].ranges()) {
        for (number = std::max(number, range.begin / kGranule); number <= (range.end - 1) / kGranule; ++number) {
          Granule& granule = granules_[number];
          if (writes(touch)) collect(granule[0], clock, unordered);
          collect(granule[1], clock, unordered);
          ChainAccesses& own = granule[writes(touch)][chain];
          own.byPosition.erase(std::exchange(own.positionOfSignature[signature], position));
          own.byPosition[position] = index;
        }
      }
    }
    for (const std::size_t other : unordered) compare(accessors_[other], accessor);
  }

  static void collect(const std::map<std::size_t, ChainAccesses>& chains, const ChainClock& clock,
                      std::set<std::size_t>& into) {
    for (const auto& [chain, accesses] : chains) {
      for (auto at = accesses.byPosition.upper_bound(clock[chain]); at != accesses.byPosition.end(); ++at)
        into.insert(at->second);
    }
  }

  bool report(const Accessor& a, Touch ofA, const Accessor& b, Touch ofB, bool early) {
    const auto bytes = a.footprint()[ofA].firstCommon(b.footprint()[ofB]);
    if (!bytes) return false;
    for (const Accessor* accessor : {&a, &b}) {
      if (accessor->footprint().coarse) suspected_.insert(signatures_[accessor - accessors_.data()]);
    }
    const bool guessed =
        ofA == Touch::GUESSED_READ || ofB == Touch::GUESSED_READ || a.footprint().coarse || b.footprint().coarse;
    visit_({program_.keyOf(a.work), program_.keyOf(b.work), ofA, ofB, aliases_.addressesOf(*bytes, b.footprint()[ofB]),
            early, guessed});
    return true;
  }

  void compare(const Accessor& a, const Accessor& b) {
    if (readsAtCall(program_, a) && !readsAtCall(program_, b)) return compare(b, a);
    if (a.work == b.work) return;
    // A recording on a GPU cannot tell the host's stores to a shared buffer from those of its kernels.
    const bool hasChange =
        program_.vertex(a.work).work.isSharedChange() || program_.vertex(b.work).work.isSharedChange();
    if (hasChange && !capabilitiesOf(recordingEngineOf(program_.trace())).seesEveryAccess) {
      const bool changeIsFirst = program_.vertex(a.work).work.isSharedChange();
      const Accessor& other = changeIsFirst ? b : a;
      const RangeSet& changed = (changeIsFirst ? a : b).footprint()[Touch::ATOMIC_WRITE];
      if (changed.firstCommon(other.footprint()[Touch::WRITE]) ||
          changed.firstCommon(other.footprint()[Touch::ATOMIC_WRITE]))
        return;
    }
    for (const Touch ofA : kWholeTouches) {
      for (const Touch ofB : kWholeTouches) {
        const bool conflicts = (writes(ofA) || writes(ofB)) && !(isAtomic(ofA) && isAtomic(ofB));
        if (conflicts && report(a, ofA, b, ofB, readsAtCall(program_, b))) return;
      }
    }
  }

  const Program& program_;
  const Footprints& seen_;
  const std::function<void(const OperationRace&)>& visit_;
  SiteKeys sites_;
  Footprints footprints_;
  MappingAliases aliases_;
  std::vector<Accessor> accessors_;
  std::vector<std::uint64_t> signatures_;
  std::vector<std::uint32_t> lengths_;  // of the chains
  std::unordered_map<std::uint32_t, std::size_t> chainOfStream_;
  std::unordered_map<std::uint64_t, Granule> granules_;
  std::unordered_set<std::uint64_t> suspected_;  // signatures of coarse footprints in a conflict
};

}  // namespace

std::set<WorkKey> forEachOperationRace(const Program& program, const Footprints& seen,
                                       const std::function<void(const OperationRace&)>& visit) {
  return RaceFinder(program, seen, visit).run();
}

}  // namespace rewarp
