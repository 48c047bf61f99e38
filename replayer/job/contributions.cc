#include "replayer/job/contributions.h"

namespace rewarp {
namespace {

struct FoundCall {
  WorkKey work;
  Posting::Head head;
  Range sent;
  Range received;
};

std::optional<FoundCall> findCall(const RankLog& log, const std::function<bool(const FoundCall&)>& isWanted) {
  CollectiveWalker walker;
  std::optional<FoundCall> found;
  const CollectiveWalker::Visit visit = [&](const CollectiveWalker::Queued& queued) {
    for (unsigned i = 0; i < queued.calls.size(); ++i) {
      const Collective::Reader call = queued.work.getCalls()[i];
      const FoundCall one{
          {queued.op.id, queued.node}, queued.calls[i], sentBy(queued.work, call), receivedBy(queued.work, call)};
      if (isWanted(one)) found = one;
    }
  };
  TraceReader(log.path).forEachOperation([&](const RecordedOp& op) {
    walker.apply(op, visit);
    return !found;
  });
  return found;
}

// The first and the last side that the byte at `offset` comes from.
std::pair<std::uint32_t, std::uint32_t> sendersOf(const Posting::Head& head, std::uint64_t offset) {
  if (reduces(head.kind)) return {0, head.size - 1};
  if (isPointToPoint(head.kind)) return {0, 0};
  const std::uint32_t sender = onlyRootSends(head.kind) ? head.peer : offset / head.bytesOfPart();
  return {sender, sender};
}

}  // namespace

std::vector<Contribution> contributionsTo(const JobTraces& job, const RankLog& log, WorkKey work, std::uint64_t address,
                                          std::size_t most) {
  const auto own =
      findCall(log, [&](const FoundCall& call) { return call.work == work && call.received.holds(address); });
  if (!own) return {};
  const std::uint64_t offset = address - own->received.begin;
  const std::uint64_t part = own->head.bytesOfPart();
  const auto [first, last] = sendersOf(own->head, offset);
  std::vector<Contribution> contributions;
  for (Side side{own->head.number.channel, first}; side.index <= last && contributions.size() < most; ++side.index) {
    Contribution& contribution = contributions.emplace_back(Contribution{job.nameOf({side})});
    const RankLog* sender = job.member(side).log;
    const auto isItsSide = [&](const FoundCall& call) {
      return call.head.number == own->head.number && call.head.side() == side.index;
    };
    const auto call = sender == nullptr ? std::nullopt : findCall(*sender, isItsSide);
    if (!call) continue;
    if (!call->head.agreesWith(own->head)) return {};  // such a call never ends
    contribution.log = sender;
    contribution.work = call->work;
    contribution.address = call->sent.begin + (call->sent.size() > part ? own->head.rank * part : 0) + offset % part;
  }
  return contributions;
}

}  // namespace rewarp
