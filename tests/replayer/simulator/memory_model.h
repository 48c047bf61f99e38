// The axioms of the PTX memory model, by brute force, for litmus tests of strong loads, stores and fences.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <vector>

namespace rewarp::cpu::litmus {

struct Event {
  enum class Kind : std::uint8_t { Load, Store, Fence };

  unsigned thread = 0;
  Kind kind{};
  unsigned location = 0;
  std::uint32_t value = 0;    // of a store
  bool synchronises = false;  // it acquires, releases or both, as its kind allows
  bool sequential = false;    // a fence.sc

  bool isStoreTo(unsigned where) const { return kind == Kind::Store && location == where; }
};

constexpr unsigned kLocations = 3;
// What each load got, and then what each location ends with.
using Outcome = std::vector<std::uint32_t>;

class Relation {
 public:
  template <class Holds>
  static Relation of(std::size_t size, Holds holds) {
    Relation relation;
    relation.rows_.resize(size);
    for (std::size_t a = 0; a < size; ++a) {
      for (std::size_t b = 0; b < size; ++b) relation.rows_[a] |= holds(a, b) ? 1U << b : 0;
    }
    return relation;
  }

  bool has(std::size_t a, std::size_t b) const { return (rows_[a] >> b & 1) != 0; }
  Relation operator|(const Relation& other) const {
    return of(rows_.size(), [&](auto a, auto b) { return has(a, b) || other.has(a, b); });
  }
  Relation operator&(const Relation& other) const {
    return of(rows_.size(), [&](auto a, auto b) { return has(a, b) && other.has(a, b); });
  }
  Relation then(const Relation& other) const {
    Relation joined{*this};
    for (std::size_t a = 0; a < rows_.size(); ++a) {
      joined.rows_[a] = 0;
      for (std::size_t b = 0; b < rows_.size(); ++b) joined.rows_[a] |= has(a, b) ? other.rows_[b] : 0;
    }
    return joined;
  }
  Relation closure() const {
    Relation closed{*this};
    for (std::size_t b = 0; b < rows_.size(); ++b) {
      for (std::size_t a = 0; a < rows_.size(); ++a) closed.rows_[a] |= closed.has(a, b) ? closed.rows_[b] : 0;
    }
    return closed;
  }
  bool isIrreflexive() const {
    for (std::size_t a = 0; a < rows_.size(); ++a) {
      if (has(a, a)) return false;
    }
    return true;
  }
  bool isAcyclic() const { return closure().isIrreflexive(); }

 private:
  std::vector<std::uint32_t> rows_;
};

// Events stand in program order. All have one scope, which `holdsAll` threads or only their own.
class Model {
 public:
  Model(std::vector<Event> events, bool holdsAll) : events_(std::move(events)), holdsAll_(holdsAll) {}

  // But for those in which a load gets what depends on a later store of its own thread.
  std::set<Outcome> outcomes() {
    sources_.assign(events_.size(), kInitial);
    ranks_.assign(events_.size(), 0);
    choose(0);
    return outcomes_;
  }

 private:
  using Kind = Event::Kind;
  static constexpr std::size_t kInitial = SIZE_MAX;

  // Stores to one location, and sequential fences, are each in a total order.
  bool areRanked(std::size_t a, std::size_t b) const {
    const Event& one = events_[a];
    return one.kind == Kind::Store ? events_[b].isStoreTo(one.location) : one.sequential && events_[b].sequential;
  }

  // Tries each source of a load, and each place of a store or fence among those before it.
  void choose(std::size_t next) {
    if (next == events_.size()) {
      if (isConsistent()) outcomes_.insert(outcome());
      return;
    }
    if (events_[next].kind == Kind::Load) {
      for (std::size_t source = 0; source <= events_.size(); ++source) {
        sources_[next] = source == events_.size() ? kInitial : source;
        if (source == events_.size() || events_[source].isStoreTo(events_[next].location)) choose(next + 1);
      }
      return;
    }
    const std::vector<unsigned> before = ranks_;
    unsigned rivals = 0;
    for (std::size_t other = 0; other < next; ++other) rivals += areRanked(next, other) ? 1 : 0;
    for (unsigned rank = 0; rank <= rivals; ++rank) {
      for (std::size_t other = 0; other < next; ++other)
        ranks_[other] = before[other] + (areRanked(next, other) && before[other] >= rank ? 1 : 0);
      ranks_[next] = rank;
      choose(next + 1);
    }
    ranks_ = before;
  }

  bool isConsistent() const {
    const auto relation = [&](auto holds) { return Relation::of(events_.size(), holds); };
    const auto is = [&](std::size_t event, Kind kind) { return events_[event].kind == kind; };
    const Relation program = relation([&](auto a, auto b) { return a < b && events_[a].thread == events_[b].thread; });
    const Relation strong =
        relation([&](auto a, auto b) { return holdsAll_ || events_[a].thread == events_[b].thread; });
    const Relation overlap = relation([&](auto a, auto b) {
      return !is(a, Kind::Fence) && !is(b, Kind::Fence) && events_[a].location == events_[b].location;
    });
    const Relation ranked = relation([&](auto a, auto b) { return areRanked(a, b) && ranks_[a] < ranks_[b]; });
    const Relation coherence = ranked & overlap;
    const Relation readsFrom = relation([&](auto a, auto b) { return sources_[b] == a; });
    const Relation missed =
        overlap & relation([&](auto a, auto b) {
          return is(a, Kind::Load) && is(b, Kind::Store) && (sources_[a] == kInitial || coherence.has(sources_[a], b));
        });
    const Relation releases = relation([&](auto a, auto b) {
      return events_[a].synchronises && !is(a, Kind::Load) && (a == b || program.has(a, b)) &&
             (is(a, Kind::Fence) || overlap.has(a, b));
    });
    const Relation acquires = relation([&](auto a, auto b) {
      return events_[b].synchronises && !is(b, Kind::Store) && (a == b || program.has(a, b)) &&
             (is(b, Kind::Fence) || overlap.has(a, b));
    });
    const Relation observed = readsFrom & strong;
    const Relation fences = ranked & relation([&](auto a, auto) { return is(a, Kind::Fence); });
    const Relation base = (program | ((releases.then(observed).then(acquires) | fences) & strong)).closure();
    const Relation causality = base | observed.then(base);
    const Relation communication = readsFrom | coherence | missed;
    return base.isIrreflexive() && communication.then(causality).isIrreflexive() &&
           ((program & overlap) | (communication & strong)).isAcyclic() && (program | readsFrom).isAcyclic();
  }

  Outcome outcome() const {
    Outcome values;
    for (std::size_t event = 0; event < events_.size(); ++event) {
      if (events_[event].kind == Kind::Load)
        values.push_back(sources_[event] == kInitial ? 0 : events_[sources_[event]].value);
    }
    std::array<std::pair<unsigned, std::uint32_t>, kLocations> last{};
    for (std::size_t event = 0; event < events_.size(); ++event) {
      const Event& store = events_[event];
      if (store.kind == Kind::Store)
        last.at(store.location) = std::max(last.at(store.location), {ranks_[event], store.value});
    }
    for (const auto& [rank, value] : last) values.push_back(value);
    return values;
  }

  std::vector<Event> events_;
  bool holdsAll_;
  std::vector<std::size_t> sources_;
  std::vector<unsigned> ranks_;
  std::set<Outcome> outcomes_;
};

}  // namespace rewarp::cpu::litmus
