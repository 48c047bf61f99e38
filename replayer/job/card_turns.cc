#include "replayer/job/card_turns.h"

#include "format/base/words.h"
#include "format/model/names.h"

namespace rewarp {
namespace {

// For a worker's code and its kernels' stacks, which stay on the card.
constexpr std::uint64_t kBytesThatStay = 256 * kMiB;

}  // namespace

std::uint64_t CardTurns::Card::room() const { return free - std::min(free, ranks * kBytesThatStay); }

// The worker that asks last has seen the contexts of all others.
void CardTurns::add(std::size_t rank, int card, CardRoom room) {
  ranks_[rank] = {card, room.needed};
  Card& its = cards_[card];
  its.free = std::min(its.free, room.free);
  its.needed += room.needed;
  ++its.ranks;
}

std::string CardTurns::explain(std::uint64_t hostBytes) const {
  std::string reason;
  std::uint64_t parked = 0;
  for (const auto& [ordinal, card] : cards_) {
    if (card.ranks == 1 || card.needed <= card.room()) continue;
    parked += card.needed - card.needed / card.ranks;
    reason = fmt::format("{} {} of GPU {}, which has room for {}", counted(card.ranks, "rank needs", "ranks need"),
                         formatBytes(card.needed), ordinal, formatBytes(card.room()));
  }
  if (parked > hostBytes) {
    fail(Status::CannotRun, "{}, and the host's {} cannot hold the rest. Use more GPUs, or fuzz one rank's trace",
         reason, formatBytes(hostBytes));
  }
  return reason;
}

bool CardTurns::enter(std::size_t rank) {
  if (!ranks_.contains(rank)) return true;
  Card& card = cards_.at(ranks_.at(rank).card);
  if (card.present.contains(rank)) return true;
  if (!card.present.empty() && card.used + ranks_.at(rank).needed > card.room()) return false;
  card.present.insert(rank);
  card.used += ranks_.at(rank).needed;
  return true;
}

void CardTurns::leave(std::size_t rank) {
  if (!ranks_.contains(rank)) return;
  Card& card = cards_.at(ranks_.at(rank).card);
  if (card.present.erase(rank) > 0) card.used -= ranks_.at(rank).needed;
}

std::set<std::size_t> CardTurns::inTheWayOf(std::size_t rank) const { return cards_.at(ranks_.at(rank).card).present; }

}  // namespace rewarp
