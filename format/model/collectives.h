// What NCCL's calls mean, as far as their arguments tell.
#pragma once

#include <map>
#include <optional>

#include "format/base/message.h"
#include "format/base/range_map.h"

namespace rewarp {

using Collective = schema::Collective;
using Collectives = schema::Collectives;

constexpr std::uint32_t kLargestCommunicator = 1 << 17;

// False for a kind, type or reduction that a newer rewarp wrote. The rest of this file needs a known one.
bool isKnownCollective(Collective::Reader call);
bool isPointToPoint(Collective::Kind kind);
bool hasRoot(Collective::Kind kind);
bool onlyRootSends(Collective::Kind kind);
bool reduces(Collective::Kind kind);
bool isFloat(Collective::Type type);
unsigned sizeOf(Collective::Type type);

// The bytes that one of the calls reads, and those that it writes. Either may be empty.
Range sentBy(Collectives::Reader work, Collective::Reader call);
Range receivedBy(Collectives::Reader work, Collective::Reader call);
// Whether what it writes depends on another call than itself.
bool needsPeers(Collectives::Reader work, Collective::Reader call);
bool needsPeers(Collectives::Reader work);

// Such as "all-reduce (sum) of 1024 float32".
std::string describeCollective(Collective::Reader call);

// Calls are matched in their order within a channel: all collectives of a communicator are one, and so are the messages
// from one of its ranks to another.
struct Channel {
  static constexpr std::uint32_t kEveryone = UINT32_MAX;

  std::uint64_t communicator = 0;  // its key
  std::uint32_t from = kEveryone;
  std::uint32_t to = kEveryone;

  bool isPointToPoint() const { return from != kEveryone; }
  auto operator<=>(const Channel&) const = default;
};

// The calls of all ranks that belong together have the same one.
struct CallNumber {
  Channel channel;
  std::uint64_t sequence = 0;  // from 0

  auto operator<=>(const CallNumber&) const = default;
};

// A rank's communicator, and how many calls it has had. A trace holds no sequence numbers, since a graph's node gets a
// new one at each launch.
class Communicator {
 public:
  // Throws Status::BadFile for a rank that it cannot have.
  explicit Communicator(schema::Communicator::Reader created);

  CallNumber count(Collective::Reader call);
  // For a trace that starts here.
  void storeCounts(schema::Communicator::Builder created) const;

  std::uint64_t key;
  std::uint32_t rank;
  std::uint32_t size;
  std::uint64_t collectives;
  std::map<std::uint32_t, std::uint64_t> sends;  // by peer
  std::map<std::uint32_t, std::uint64_t> receives;
};

// Those of one trace, read in recorded order. One that is destroyed stays, as its last calls may still run.
class Communicators {
 public:
  void apply(Operation::Reader op);
  // Numbers each of its calls. Throws Status::BadFile if they do not fit their communicator.
  std::vector<CallNumber> count(Collectives::Reader work);
  Communicator& of(Collectives::Reader work);

  const std::map<std::uint32_t, Communicator>& all() const { return all_; }
  // Whether every rank of it is in this trace.
  bool isLocal(const Communicator& communicator) const { return members_.at(communicator.key) >= communicator.size; }

 private:
  std::map<std::uint32_t, Communicator> all_;
  std::map<std::uint64_t, std::uint32_t> members_;  // by key
};

// Of a process in its job: as its launcher said, or else as its first communicator does. One that holds several ranks
// of that has none.
std::optional<std::uint32_t> rankOf(schema::Header::Reader header, const Communicators& communicators);

}  // namespace rewarp
