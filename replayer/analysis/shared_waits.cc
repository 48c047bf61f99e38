#include "replayer/analysis/shared_waits.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "replayer/analysis/reachability.h"

namespace rewarp {
namespace {

// Past these, two races that one wait would cure stay two findings.
constexpr std::size_t kOccurrencesSearched = 256;
constexpr std::size_t kWaitsTried = 256;

class WaitSharing {
 public:
  WaitSharing(const Program& program, CallPaths& paths, const std::vector<UnorderedPairs>& races)
      : program_(program), paths_(paths), races_(races) {
    for (VertexId id = 0; id < program.size(); ++id) {
      const Vertex& vertex = program.vertex(id);
      if (vertex.point == Point::Start && vertex.node == kNoNode && !vertex.isHostWrite())
        workByPath_[&paths.of(id)].push_back(id);
    }
    std::vector<VertexId> chosen;
    for (const UnorderedPairs& race : races) {
      const Ends& ends = ends_.emplace_back(endsOf(race));
      for (const Pair& pair : ends.pairs) chosen.insert(chosen.end(), pair.begin(), pair.end());
      chosen.insert(chosen.end(), ends.records.begin(), ends.records.end());
      chosen.insert(chosen.end(), ends.waits.begin(), ends.waits.end());
    }
    order_.emplace(program, chosen);
  }

  std::vector<SharedWait> run() {
    std::vector<std::size_t> byWait(races_.size());
    std::iota(byWait.begin(), byWait.end(), 0);
    std::ranges::stable_sort(byWait, {}, [&](std::size_t i) {
      return std::pair(ends_[i].pairs.front()[1], UINT32_MAX - ends_[i].pairs.front()[0]);
    });
    std::vector<Shared> found;
    for (const std::size_t race : byWait) {
      const auto recent = std::span(found).last(std::min(found.size(), kWaitsTried));
      const auto take = [&](Move move) {
        return std::ranges::any_of(std::views::reverse(recent), [&](Shared& one) { return tryJoin(one, race, move); });
      };
      if (take(Move::Nothing) || take(Move::Record) || take(Move::Wait) || take(Move::Both)) continue;
      found.push_back({race, race, ends_[race].pairs, {race}});
    }
    std::vector<SharedWait> waits;
    for (Shared& shared : found) {
      MissingWait wait = races_[shared.waitOf].wait;
      wait.from = races_[shared.recordOf].wait.from;
      wait.recordAt = races_[shared.recordOf].wait.recordAt;
      waits.push_back({std::move(wait), std::move(shared.races)});
    }
    return waits;
  }

 private:
  using Pair = std::array<VertexId, 2>;
  using Kind = MissingWait::Kind;
  enum class Move : std::uint8_t { Nothing, Record, Wait, Both };

  // Of one race's own wait. Each list rises.
  struct Ends {
    std::vector<Pair> pairs;
    std::vector<VertexId> records;  // the work that an event would follow
    std::vector<VertexId> waits;    // the work or call that would wait
  };
  // The record of one race's wait, with the waiting end of another's.
  struct Shared {
    std::size_t recordOf;
    std::size_t waitOf;
    std::vector<Pair> edges;  // whatever orders these, orders all the races
    std::vector<std::size_t> races;
  };

  // A graph launch is waited for, and waits, as a whole.
  VertexId wholeOf(VertexId id, Point point) const {
    const OpId operation = program_.vertex(id).op->id;
    const OrderGraph& graph = program_.graph();
    return graph.find(operation, kNoNode, point).value_or(graph.find(operation, kNoNode, Point::Start).value_or(id));
  }

  // A write is noticed late. It stands where it may first have been made.
  VertexId placeOfWaiter(const Pair& pair) const {
    if (!program_.vertex(pair[1]).isHostWrite()) return pair[1];
    const Vertex& before = program_.vertex(callBeforeWrite(program_, pair[0], pair[1]));
    return std::min<VertexId>(*program_.verticesOf(before.op->id).end(), program_.size() - 1);
  }

  // The line also runs where it has no race.
  void addOccurrences(const SourceLine& line, Point point, std::vector<VertexId>& vertices) const {
    std::set<std::uint32_t> streams;
    for (const VertexId id : vertices) streams.insert(program_.vertex(id).op->get().getStream());
    for (const auto& [path, work] : workByPath_) {
      if (line.file.empty() || !passesThrough(*path, line)) continue;
      for (const VertexId id : work) {
        if (streams.contains(program_.vertex(id).op->get().getStream())) vertices.push_back(wholeOf(id, point));
      }
    }
  }

  template <class Item>
  static void sortUnique(std::vector<Item>& items) {
    std::ranges::sort(items);
    items.erase(std::unique(items.begin(), items.end()), items.end());
  }

  Ends endsOf(const UnorderedPairs& race) const {
    const Kind kind = race.wait.kind;
    Ends ends;
    for (const Pair& pair : race.pairs) {
      const VertexId waiter = placeOfWaiter(pair);
      ends.pairs.push_back({pair[0], waiter});
      ends.records.push_back(kind == Kind::GraphEdge ? pair[0] : wholeOf(pair[0], Point::Complete));
      ends.waits.push_back(kind == Kind::Stream ? wholeOf(waiter, Point::Start) : waiter);
    }
    if (kind != Kind::GraphEdge) addOccurrences(race.wait.recordAt, Point::Complete, ends.records);
    if (kind == Kind::Stream) addOccurrences(race.wait.waitAt, Point::Start, ends.waits);
    sortUnique(ends.pairs);
    sortUnique(ends.records);
    sortUnique(ends.waits);
    return ends;
  }

  std::optional<Pair> edgeInGraph(const Ends& from, const Ends& to, const Pair& pair) const {
    const RecordedOp* launch = program_.vertex(pair[0]).op;
    const auto nodeOf = [&](const std::vector<VertexId>& nodes) -> std::optional<VertexId> {
      const auto found = std::ranges::lower_bound(nodes, wholeOf(pair[0], Point::Start));
      return found != nodes.end() && program_.vertex(*found).op == launch ? std::optional(*found) : std::nullopt;
    };
    const auto tail = nodeOf(from.records);
    const auto head = nodeOf(to.waits);
    if (!tail || !head || order_->precedes(*head, *tail)) return std::nullopt;
    if (!order_->precedes(pair[0], *tail) || !order_->precedes(*head, pair[1])) return std::nullopt;
    return Pair{*tail, *head};
  }

  // The first record behind the pair's first side, and the last wait before its second.
  std::optional<Pair> edgeBetweenCalls(const Ends& from, const Ends& to, const Pair& pair) const {
    auto record = std::ranges::lower_bound(from.records, pair[0]);
    auto behindWait = std::ranges::upper_bound(to.waits, pair[1]);
    for (std::size_t step = 0; step < kOccurrencesSearched; ++step) {
      if (record == from.records.end() || behindWait == to.waits.begin() || *record >= behindWait[-1]) break;
      if (!order_->precedes(pair[0], *record)) {
        ++record;
      } else if (!order_->precedes(behindWait[-1], pair[1])) {
        --behindWait;
      } else {
        return Pair{*record, behindWait[-1]};
      }
    }
    return std::nullopt;
  }

  // Adds the edges of the wait that order the pairs. False if it leaves any unordered.
  bool findEdges(std::size_t recordOf, std::size_t waitOf, const std::vector<Pair>& pairs,
                 std::vector<Pair>& edges) const {
    const bool isInGraph = races_[waitOf].wait.kind == Kind::GraphEdge;
    for (const Pair& pair : pairs) {
      const auto edge = isInGraph ? edgeInGraph(ends_[recordOf], ends_[waitOf], pair)
                                  : edgeBetweenCalls(ends_[recordOf], ends_[waitOf], pair);
      if (!edge) return false;
      edges.push_back(*edge);
    }
    return true;
  }

  // A record behind a line comes too late for a wait inside what that line calls, and likewise the other way round.
  bool fitTogether(const MissingWait& record, const MissingWait& wait) const {
    if ((record.kind == Kind::GraphEdge) != (wait.kind == Kind::GraphEdge)) return false;
    return &record == &wait || record.recordAt == wait.waitAt ||
           (!passesThrough(paths_.of(wait.to), record.recordAt) &&
            !passesThrough(paths_.of(record.from), wait.waitAt)) ||
           program_.vertex(wait.to).isHostWrite();
  }

  bool tryJoin(Shared& shared, std::size_t race, Move move) const {
    const std::size_t recordOf = move == Move::Record || move == Move::Both ? race : shared.recordOf;
    const std::size_t waitOf = move == Move::Wait || move == Move::Both ? race : shared.waitOf;
    std::vector<Pair> edges;
    if (!findEdges(recordOf, waitOf, ends_[race].pairs, edges)) return false;
    if (move == Move::Nothing) {
      edges.insert(edges.end(), shared.edges.begin(), shared.edges.end());
    } else if (!fitTogether(races_[recordOf].wait, races_[waitOf].wait) ||
               !findEdges(recordOf, waitOf, shared.edges, edges)) {
      return false;
    }
    sortUnique(edges);
    shared.recordOf = recordOf;
    shared.waitOf = waitOf;
    shared.edges = std::move(edges);
    shared.races.insert(waitOf == race ? shared.races.begin() : shared.races.end(), race);
    return true;
  }

  const Program& program_;
  CallPaths& paths_;
  const std::vector<UnorderedPairs>& races_;
  std::map<const CallPaths::Path*, std::vector<VertexId>> workByPath_;
  std::vector<Ends> ends_;  // by race
  std::optional<Reachability> order_;
};

}  // namespace

std::vector<SharedWait> shareWaits(const Program& program, CallPaths& paths, const std::vector<UnorderedPairs>& races) {
  if (races.empty()) return {};
  if (races.size() == 1) return {{races.front().wait, {0}}};
  return WaitSharing(program, paths, races).run();
}

}  // namespace rewarp
