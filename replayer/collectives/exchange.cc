#include "replayer/collectives/exchange.h"

#include "replayer/collectives/results.h"

namespace rewarp {

using Head = Posting::Head;

void Exchange::post(std::optional<Ticket> ticket, Posting posting) {
  const Head head = posting.head;
  Meeting& meeting = meetings_[head.number];
  meeting.isMismatched |= !meeting.sides.empty() && !head.agreesWith(meeting.sides.begin()->second.head);
  heldBytes_ += posting.sent.size();
  const auto [side, isNew] = meeting.sides.try_emplace(head.side());
  if (isNew) side->second = std::move(posting);
  meeting.isMismatched |= !isNew;
  if (!ticket) return;
  ++meeting.untaken;
  tickets_[*ticket].push_back(head);
}

bool Exchange::isReady(const Head& head) const {
  const Meeting& meeting = meetings_.at(head.number);
  if (meeting.isMismatched) return false;
  if (meeting.sides.size() == head.sides()) return true;
  if (waits_ == Waits::ForAllRanks) return false;
  return !head.needsPeers || (onlyRootSends(head.kind) && meeting.sides.contains(head.peer));
}

bool Exchange::isReady(Ticket ticket) const {
  const auto calls = tickets_.find(ticket);
  return calls == tickets_.end() || std::ranges::all_of(calls->second, [&](const Head& head) { return isReady(head); });
}

bool Exchange::drifts(Ticket ticket) const {
  const auto calls = tickets_.find(ticket);
  return calls != tickets_.end() && std::ranges::any_of(calls->second, [&](const Head& head) {
           return head.needsPeers && std::ranges::any_of(meetings_.at(head.number).sides, [&](const auto& side) {
                    return side.second.head.drifts && side.second.head.rank != head.rank && !side.second.sent.empty();
                  });
         });
}

bool Exchange::isMismatched(Ticket ticket) const {
  return std::ranges::any_of(tickets_.at(ticket),
                             [&](const Head& head) { return meetings_.at(head.number).isMismatched; });
}

std::vector<std::uint32_t> Exchange::absentFrom(Ticket ticket) const {
  std::vector<std::uint32_t> ranks;
  for (const Head& head : tickets_.at(ticket)) {
    for (std::uint32_t side = 0; side < head.sides(); ++side) {
      if (!meetings_.at(head.number).sides.contains(side))
        ranks.push_back(isPointToPoint(head.kind) ? head.peer : side);
    }
  }
  return ranks;
}

Bytes Exchange::take(const Head& head) {
  Meeting& meeting = meetings_.at(head.number);
  --meeting.untaken;
  std::vector<const Posting*> senders;
  for (const auto& [side, posting] : meeting.sides) {
    if (!posting.sent.empty()) senders.push_back(&posting);
  }
  if (head.kind != Collective::Kind::ALL_REDUCE) return resultOf(head, senders);
  if (!meeting.sharedResult) meeting.sharedResult = resultOf(head, senders);
  return *meeting.sharedResult;
}

void Exchange::closeIfOver(const Head& head) {
  const auto meeting = meetings_.find(head.number);
  if (meeting->second.untaken > 0 || meeting->second.sides.size() < head.sides()) return;
  for (const auto& [side, posting] : meeting->second.sides) heldBytes_ -= posting.sent.size();
  meetings_.erase(meeting);
}

Bytes Exchange::take(Ticket ticket) {
  Bytes received;
  for (const Head& head : tickets_[ticket]) {
    append(received, take(head));
    closeIfOver(head);
  }
  tickets_.erase(ticket);
  return received;
}

}  // namespace rewarp
