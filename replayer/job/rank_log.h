// What lining ranks up needs of each trace. A job may have a thousand, so this is a few bytes for each call, and those
// are shared between ranks that agree.
#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "format/model/stream_order.h"
#include "replayer/job/collective_walker.h"

namespace rewarp {

// A call but for its buffers, and the line that made it.
struct Signature {
  Posting::Head head;
  std::string description;
  std::string origin;
};
using SignatureId = std::uint32_t;

// When the first and the last rank made one collective, in milliseconds that wrap around.
struct Arrival {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  std::uint32_t lastRank = UINT32_MAX;  // of the communicator
};

// What the logs of all traces share. Several threads may add to it at once; reading is for when they are done.
class CallPool {
 public:
  using Calls = std::shared_ptr<const std::vector<SignatureId>>;

  SignatureId intern(const Posting::Head& head, Collective::Reader call, const std::string& origin);
  Calls share(std::vector<SignatureId> calls);
  // Of that call and those behind it.
  void addArrivals(CallNumber first, std::uint32_t rank, std::span<const std::uint32_t> times);

  const Signature& operator[](SignatureId id) const { return signatures_[id]; }
  void forEachArrival(std::uint64_t communicator, const std::function<void(CallNumber, const Arrival&)>& visit) const;

 private:
  static constexpr std::uint64_t kArrivalsOfBlock = 256;

  std::mutex mutex_;
  std::deque<Signature> signatures_;
  std::unordered_map<std::uint64_t, SignatureId> idsByHash_;
  std::unordered_map<Key, Calls, KeyHash> shared_;
  std::map<CallNumber, std::array<Arrival, kArrivalsOfBlock>> arrivals_;  // by the first of each block
};

// A rank's part in a channel. See `Posting::Head::side`.
struct Side {
  Channel channel;
  std::uint32_t index = 0;

  std::uint32_t rank() const { return !channel.isPointToPoint() ? index : index == 0 ? channel.from : channel.to; }
  auto operator<=>(const Side&) const = default;
};

// The calls of one side. All counts are since the communicator was made.
struct SideLog {
  std::uint64_t first = 0;
  std::uint64_t firstAtLatest = 0;  // if the trace is started from its latest snapshot
  std::uint64_t firstPending = UINT64_MAX;
  CallPool::Calls calls = std::make_shared<std::vector<SignatureId>>();

  std::uint64_t end() const { return first + calls->size(); }
  std::uint64_t firstFrom(TraceStart start) const { return start == TraceStart::Latest ? firstAtLatest : first; }
  bool holds(std::uint64_t sequence) const { return sequence >= first && sequence < end(); }
  SignatureId at(std::uint64_t sequence) const { return calls->at(sequence - first); }
};

// One that was not known to have ended when the recording did.
struct PendingCollective {
  WorkKey work;
  std::uint32_t stream = 0;
  std::uint32_t thread = 0;
  std::uint64_t unixNs = 0;
  std::vector<std::pair<Side, std::uint64_t>> calls;  // with their sequence numbers
  Clock after;                                        // of operations
};

struct RecentCollective {
  OpId operation = 0;
  std::uint64_t unixNs = 0;
  SignatureId signature = 0;  // of its first call
};

struct RankLog {
  // Throws Status::BadFile.
  RankLog(const std::string& trace, CallPool& pool);

  // Such as "3", or "host:1234" for a process with no rank.
  std::string label() const;
  // A joint trace has several.
  std::set<std::uint32_t> ranks() const;
  bool hasPeers() const { return !sizes.empty() || !sharedKeys.empty(); }
  // Whether a call that it lacks was never made. One that is cut short may have lost it.
  bool isConclusive() const {
    return !hasLosses && (showsThreads || ending.get().getKind() != schema::Ending::Kind::CUT);
  }

  std::string path;
  Owned<schema::Header> header;
  Owned<schema::Ending> ending;  // with its waits, if it calls NCCL
  bool showsThreads = false;     // they were looked at when it ended
  bool hasLosses = false;
  bool hasLatestSnapshot = false;
  std::optional<std::uint32_t> rank;
  std::uint64_t collectives = 0;                                           // also those before its start
  std::uint32_t callingThread = 0;                                         // the last to call NCCL
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::uint32_t> sizes;  // of its communicators, by key and rank
  std::uint64_t newestCommunicator = 0;
  std::set<std::uint64_t> sharedKeys;  // of CUDA IPC
  std::map<Side, SideLog> sides;
  std::deque<PendingCollective> pending;
  std::deque<RecentCollective> recent;
};

}  // namespace rewarp
