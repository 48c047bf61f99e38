#include "replayer/job/rank_log.h"

#include <fmt/core.h>

#include "format/model/endings.h"
#include "format/model/operation_order.h"
#include "format/model/thresholds.h"
#include "replayer/job/origins.h"

namespace rewarp {
namespace {

constexpr std::size_t kRecentCollectives = 48;

std::uint64_t hashOfShape(const Posting::Head& head) {
  return drawFrom(head.kind, head.type, head.reduction, head.peer, head.count, head.size);
}

class LogReader {
 public:
  LogReader(const TraceReader& trace, CallPool& pool, RankLog& log) : trace_(trace), pool_(pool), log_(log) {
    for (const auto stream : log.ending.get().getStreams()) {
      firstPendingOfStreams_[stream.getStream()] = stream.getFirst();
      firstPending_ = std::min(firstPending_, stream.getFirst());
    }
  }

  void read() {
    const CollectiveWalker::Visit visit = [this](const auto& queued) { take(queued); };
    OpId latest = trace_.latestSnapshot().value_or(UINT64_MAX);
    trace_.forEachOperation([&](const RecordedOp& recorded) {
      const Operation::Reader op = recorded.get();
      if (op.isLost()) log_.hasLosses = true;
      if (op.isLost()) return false;
      if (recorded.id >= latest) {
        for (auto& [side, open] : open_) open.beforeLatest = open.calls.size();
        latest = UINT64_MAX;
      }
      // Earlier work has ended, so it orders nothing that matters here.
      const bool isDefinition = op.isStreamCreate() || op.isGraphCreate() || op.isGraphNode();
      if (!firstPendingOfStreams_.empty() && (isDefinition || (op.isWork() && recorded.id >= firstPending_)))
        applyToOrder(recorded);
      walker_.apply(recorded, visit);
      if (op.isCommunicatorCreate()) addCommunicator(op);
      return true;
    });
    finish();
  }

 private:
  struct OpenSide {
    std::uint64_t first = 0;
    std::uint64_t beforeLatest = 0;
    std::vector<SignatureId> calls{};
    std::vector<std::uint32_t> times{};
  };

  // Without the wait of a blocking call, whose return is not fed.
  void applyToOrder(const RecordedOp& recorded) {
    Draft<Operation> op(recorded.get());
    op.root().setBlocking(schema::Blocking::NO);
    order_.apply(op.reader(), recorded.id);
  }

  void addCommunicator(Operation::Reader op) {
    const Communicator made(op.getCommunicatorCreate());
    log_.sizes[{made.key, made.rank}] = made.size;
    log_.newestCommunicator = made.key;
    log_.callingThread = op.getThread();
    open_[{{made.key}, made.rank}] = {made.collectives};
    for (const auto& [peer, count] : made.sends) open_[{{made.key, made.rank, peer}, 0}] = {count};
    for (const auto& [peer, count] : made.receives) open_[{{made.key, peer, made.rank}, 1}] = {count};
  }

  SignatureId signatureOf(Operation::Reader op, const Posting::Head& head, Collective::Reader call) {
    const auto [known, isNew] = signatures_.try_emplace(drawFrom(hashOfShape(head), op.getSite(), op.getPythonSite()));
    if (isNew)
      known->second =
          pool_.intern(head, call, originOfCollective(trace_.site(op.getSite()), trace_.site(op.getPythonSite())));
    return known->second;
  }

  void take(const CollectiveWalker::Queued& queued) {
    const Operation::Reader op = queued.op.get();
    const std::uint64_t unixNs = trace_.header().getStartedUnixNs() + queued.op.stamp.entry;
    for (unsigned i = 0; i < queued.calls.size(); ++i) {
      const Posting::Head& head = queued.calls[i];
      OpenSide& side = open_[{head.number.channel, head.side()}];
      side.calls.push_back(signatureOf(op, head, queued.work.getCalls()[i]));
      if (!isPointToPoint(head.kind)) side.times.push_back(unixNs / std::micro::den);
      if (i == 0) log_.recent.push_back({queued.op.id, unixNs, side.calls.back()});
    }
    if (log_.recent.size() > kRecentCollectives) log_.recent.pop_front();
    log_.callingThread = op.getThread();
    if (queued.op.id < firstPending_) return;
    const auto first = firstPendingOfStreams_.find(op.getStream());
    if (first == firstPendingOfStreams_.end() || queued.op.id < first->second) return;
    log_.pending.push_back({{queued.op.id, queued.node},
                            op.getStream(),
                            op.getThread(),
                            unixNs,
                            {},
                            order_.streams().ofStream(op.getStream())});
    for (const Posting::Head& head : queued.calls)
      log_.pending.back().calls.emplace_back(Side{head.number.channel, head.side()}, head.number.sequence);
    if (log_.pending.size() > thresholds::kMostPendingCollectives) log_.pending.pop_front();
  }

  void finish() {
    log_.rank = rankOf(trace_.header(), walker_.communicators());
    for (auto& [side, open] : open_) {
      pool_.addArrivals({side.channel, open.first}, side.index, open.times);
      const SideLog& made = log_.sides[side] = {.first = open.first,
                                                .firstAtLatest = open.first + open.beforeLatest,
                                                .calls = pool_.share(std::move(open.calls))};
      log_.collectives += made.end();
    }
    for (const PendingCollective& pending : log_.pending) {
      for (const auto& [side, sequence] : pending.calls)
        log_.sides.at(side).firstPending = std::min(log_.sides.at(side).firstPending, sequence);
    }
  }

  const TraceReader& trace_;
  CallPool& pool_;
  RankLog& log_;
  CollectiveWalker walker_;
  OperationOrder order_;
  std::map<Side, OpenSide> open_;
  std::unordered_map<std::uint64_t, SignatureId> signatures_;
  std::unordered_map<std::uint32_t, OpId> firstPendingOfStreams_;
  OpId firstPending_ = UINT64_MAX;
};

std::set<std::uint64_t> sharedKeysOf(const TraceReader& trace) {
  bool mayShare = false;
  trace.forEachNote([&](schema::Note::Reader note) {
    for (const char* word : {"Ipc", "Export", "Import"})
      mayShare |= note.isCall() && text(note.getCall()).find(word) != std::string::npos;
  });
  std::set<std::uint64_t> keys;
  if (!mayShare) return keys;
  trace.forEachOperation([&](const RecordedOp& op) {
    if (isShare(op.get())) keys.insert(op.get().getWork().getShare().getKey());
    return true;
  });
  return keys;
}

}  // namespace

SignatureId CallPool::intern(const Posting::Head& head, Collective::Reader call, const std::string& origin) {
  const std::lock_guard lock(mutex_);
  const auto [known, isNew] =
      idsByHash_.try_emplace(drawFrom(hashOfShape(head), hash64(bytesOfText(origin))), signatures_.size());
  if (isNew) signatures_.push_back({head, describeCollective(call), origin});
  return known->second;
}

CallPool::Calls CallPool::share(std::vector<SignatureId> calls) {
  const Key key = hash128({reinterpret_cast<const std::uint8_t*>(calls.data()), calls.size() * sizeof(SignatureId)});
  calls.shrink_to_fit();
  const std::lock_guard lock(mutex_);
  Calls& shared = shared_[key];
  if (!shared) shared = std::make_shared<std::vector<SignatureId>>(std::move(calls));
  return shared;
}

void CallPool::addArrivals(CallNumber first, std::uint32_t rank, std::span<const std::uint32_t> times) {
  const std::lock_guard lock(mutex_);
  Arrival* block = nullptr;
  for (std::uint64_t sequence = first.sequence; const std::uint32_t time : times) {
    if (block == nullptr || sequence % kArrivalsOfBlock == 0)
      block = arrivals_[{first.channel, roundDown(sequence, kArrivalsOfBlock)}].data();
    Arrival& arrival = block[sequence++ % kArrivalsOfBlock];
    if (arrival.lastRank == UINT32_MAX) arrival = {time, time, rank};
    if (static_cast<std::int32_t>(time - arrival.first) < 0) arrival.first = time;
    if (std::pair(static_cast<std::int32_t>(time - arrival.last), rank) > std::pair(0, arrival.lastRank))
      arrival = {arrival.first, time, rank};
  }
}

void CallPool::forEachArrival(std::uint64_t communicator,
                              const std::function<void(CallNumber, const Arrival&)>& visit) const {
  const Channel channel{communicator};
  for (auto block = arrivals_.lower_bound({channel}); block != arrivals_.end() && block->first.channel == channel;
       ++block) {
    for (std::uint64_t i = 0; i < kArrivalsOfBlock; ++i) {
      if (block->second[i].lastRank != UINT32_MAX) visit({channel, block->first.sequence + i}, block->second[i]);
    }
  }
}

RankLog::RankLog(const std::string& trace, CallPool& pool) : path(trace) {
  const TraceReader reader(trace);
  Draft<schema::Header> brief(reader.header());
  brief.root().disownDevices();
  header = Owned<schema::Header>(brief.reader());
  const bool callsNccl = mayHaveCommunicators(reader);
  ending = callsNccl ? endingWithWaits(reader) : Owned<schema::Ending>(reader.ending());
  showsThreads = reader.ending().hasThreads();
  hasLatestSnapshot = reader.latestSnapshot().has_value();
  rank = rankOf(reader.header(), {});
  if (callsNccl) LogReader(reader, pool, *this).read();
  sharedKeys = sharedKeysOf(reader);
}

std::set<std::uint32_t> RankLog::ranks() const {
  std::set<std::uint32_t> all;
  for (const std::uint32_t joined : header.get().getJoinedRanks()) all.insert(joined);
  if (rank) all.insert(*rank);
  return all;
}

std::string RankLog::label() const {
  if (rank) return std::to_string(*rank);
  const auto head = header.get();
  return head.hasRank() ? text(head.getRank()) : fmt::format("{}:{}", text(head.getHost()), head.getPid());
}

}  // namespace rewarp
