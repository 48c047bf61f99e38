#pragma once

#include <optional>
#include <unordered_map>

#include "replayer/collectives/posting.h"

namespace rewarp {

// Where the ranks' calls meet. Replay and emulation both carry collectives out with it, and it knows neither processes
// nor memory: a rank posts what it sends, and later takes what it receives.
//
// The calls of one piece of work are posted under one ticket, and end together. Calls that disagree in what they move
// never end.
class Exchange {
 public:
  using Ticket = std::uint64_t;

  enum class Waits : std::uint8_t {
    ForAllRanks,  // as NCCL may
    ForSenders,   // as it does at the least. A recorded job may have relied on that
  };

  explicit Exchange(Waits waits) : waits_(waits) {}

  // Without a ticket, it is of a rank that takes its results elsewhere.
  void post(std::optional<Ticket> ticket, Posting posting);
  bool isReady(Ticket ticket) const;
  // Once it is ready: what each of its calls writes, in turn.
  Bytes take(Ticket ticket);

  // Before `take`: whether another rank that sends to it drifts.
  bool drifts(Ticket ticket) const;
  bool isMismatched(Ticket ticket) const;
  // The ranks of its communicator that have yet to post a call of the ticket.
  std::vector<std::uint32_t> absentFrom(Ticket ticket) const;
  std::uint64_t heldBytes() const { return heldBytes_; }

 private:
  struct Meeting {
    std::map<std::uint32_t, Posting> sides;
    std::uint32_t untaken = 0;
    bool isMismatched = false;
    std::optional<Bytes> sharedResult;
  };

  bool isReady(const Posting::Head& head) const;
  Bytes take(const Posting::Head& head);
  void closeIfOver(const Posting::Head& head);

  Waits waits_;
  std::map<CallNumber, Meeting> meetings_;
  std::unordered_map<Ticket, std::vector<Posting::Head>> tickets_;
  std::uint64_t heldBytes_ = 0;
};

}  // namespace rewarp
