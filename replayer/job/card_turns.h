#pragma once

#include <map>
#include <set>

#include "replayer/engines/common/backend.h"

namespace rewarp {

// Which ranks have their memory on a card, where not all of them fit at once. Ranks are known by their places.
class CardTurns {
 public:
  // Each rank that uses a card, before any other call. It starts off the card.
  void add(std::size_t rank, int card, CardRoom room);
  // For the user: why ranks take turns, or empty if all fit. Throws Status::CannotRun if the host cannot hold the rest.
  std::string explain(std::uint64_t hostBytes) const;

  // Whether it is on its card now. A rank that has the card to itself always is.
  bool enter(std::size_t rank);
  void leave(std::size_t rank);
  // Those whose leaving makes room for it.
  std::set<std::size_t> inTheWayOf(std::size_t rank) const;

 private:
  struct Card {
    std::uint64_t free = UINT64_MAX;
    std::uint64_t needed = 0;  // by all its ranks
    std::uint64_t ranks = 0;
    std::uint64_t used = 0;
    std::set<std::size_t> present;

    std::uint64_t room() const;
  };
  struct Rank {
    int card = 0;
    std::uint64_t needed = 0;
  };

  std::map<int, Card> cards_;
  std::map<std::size_t, Rank> ranks_;
};

}  // namespace rewarp
