#include "recorder/capture/collectives/collective_queue.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kMostElements = 1024 * kGiB;  // as readers allow
constexpr const char* kRefusedByNccl = "NCCL refuses its arguments";

}  // namespace

void CollectiveQueue::add(Call& call, const NcclCall& arguments) {
  // NCCL drops an empty collective, but an empty message still meets its peer.
  if (arguments.count == 0 && !isPointToPoint(arguments.kind)) return;
  Member member{arguments, call.thread.origin()};
  if (const auto* known =
          arguments.reduction >= ncclNumOps ? communicators_.find(call, arguments.communicator) : nullptr) {
    if (known->factors.contains(arguments.reduction)) member.factor = known->factors.at(arguments.reduction);
  }
  const auto group = groups_.find(call.thread.id());
  if (group == groups_.end()) return launch(call, {&member, 1});
  call.onSuccess = [this, member](Call& done) { groups_[done.thread.id()].members.push_back(member); };
}

void CollectiveQueue::endGroup(Call& call, bool runs) {
  const auto group = groups_.find(call.thread.id());
  if (group == groups_.end() || --group->second.depth > 0) return;
  std::vector<Member> members = std::move(groups_.extract(group).mapped().members);
  std::unordered_map<ncclComm_t, std::size_t> places;
  for (const Member& member : members) places.try_emplace(member.arguments.communicator, places.size());
  std::ranges::stable_sort(members, {}, [&](const Member& member) { return places.at(member.arguments.communicator); });
  if (runs && !members.empty()) launch(call, members);
}

Refusal CollectiveQueue::describe(const Member& member, Collectives::Reader work, Collective::Builder described) const {
  const NcclCall& arguments = member.arguments;
  if (arguments.type < 0 || arguments.type >= ncclNumTypes) return "rewarp does not know its type of element";
  if (arguments.peer < 0 || std::cmp_greater_equal(arguments.peer, work.getSize())) return kRefusedByNccl;
  if (arguments.count > kMostElements) return kRefusedByNccl;
  described.setKind(arguments.kind);
  described.setType(static_cast<Collective::Type>(arguments.type));
  described.setPeer(arguments.peer);
  described.setCount(arguments.count);
  if (arguments.reduction >= 0 && arguments.reduction < ncclNumOps) {
    described.setReduction(static_cast<Collective::Reduction>(arguments.reduction));
  } else {
    if (!member.factor) return "its reduction is unknown, or has a factor that lies on the device";
    described.setReduction(Collective::Reduction::SCALED_SUM);
    described.setFactor(*member.factor);
  }
  // A buffer that this rank does not use may be any pointer.
  const Range sent = Range::sized(addressOf(arguments.send), sentBy(work, described).size());
  const Range received = Range::sized(addressOf(arguments.receive), receivedBy(work, described).size());
  for (const Range range : {sent, received}) {
    if (!range.empty() && !memory_.covers(range)) return "it uses memory that the recorder did not see allocated";
  }
  const auto placeOf = [&](Range range) {
    return memory_.isPinned(range.begin) ? schema::Place::Kind::PINNED : schema::Place::Kind::DEVICE;
  };
  if (!sent.empty()) described.setSend(sent.begin);
  if (!sent.empty()) described.setSendPlace(placeOf(sent));
  if (!received.empty()) described.setReceive(received.begin);
  if (!received.empty()) described.setReceivePlace(placeOf(received));
  return std::nullopt;
}

Refusal CollectiveQueue::describe(Call& call, std::span<const Member> members, Work::Builder work) {
  const NcclCommunicators::Entry* communicator = communicators_.find(call, members.front().arguments.communicator);
  auto described = work.initCollectives();
  if (communicator == nullptr) return "the recorder did not see its communicator made";
  call.context = communicators_.contextOf(call, *communicator);
  described.setCommunicator(communicator->id);
  described.setRank(communicator->rank);
  described.setSize(communicator->size);
  auto calls = described.initCalls(members.size());
  for (unsigned i = 0; i < calls.size(); ++i) {
    if (Refusal refusal = describe(members[i], described, calls[i])) return refusal;
  }
  layouts_.expect(call, communicator->key, described);
  return std::nullopt;
}

void CollectiveQueue::order(Call& call, std::uint32_t earlier, std::uint32_t later) {
  const std::uint32_t event = handles_.event(call, pointerTo<CUevent_st>(addressOf(this)));  // no driver gives that out
  work_.submit(call, earlier, [&](Work::Builder work) { work.setEventRecord(event); });
  work_.submit(call, later, [&](Work::Builder work) { work.setEventWait(event); });
}

// NCCL runs a group on one of its streams, behind all of them, and makes all wait for it.
std::optional<CollectiveQueue::Queued> CollectiveQueue::commit(Call& call, std::span<const Member> members,
                                                               const Refusal& refusal) {
  std::set<std::uint32_t> others;
  for (const Member& member : members) {
    if (member.arguments.stream == members.front().arguments.stream) continue;
    if (const auto other = handles_.stream(call, member.arguments.stream)) others.insert(other->id);
  }
  const auto stream = work_.takeTurn(call, members.front().arguments.stream);
  if (!stream) return std::nullopt;
  const auto endTurn = kj::defer([&] { work_.endTurn(call); });
  if (refusal) {
    call.thread.emit([&](auto op) {
      op.setStream(stream->id);
      op.setUnsupported(*refusal);
    });
    return Queued();
  }
  others.erase(stream->id);
  for (const std::uint32_t other : others) order(call, other, stream->id);
  call.work.value().root().setStream(stream->id);
  work_.queue(call);
  call.succeed();
  Queued queued{call.timedWork, std::exchange(call.streamToMark, 0), call.streamHandle, call.context};
  for (const std::uint32_t other : others) order(call, stream->id, other);

  queued.kept = rangesToKeep(call, call.work.value().reader().getWork().getCollectives());
  return queued;
}

void CollectiveQueue::launch(Call& call, std::span<const Member> members) {
  CUcontext current = call.context;
  std::vector<Queued> queued;
  std::vector<CapturedCollectives::Captured> captured;
  for (std::size_t count = 0; !members.empty(); members = members.subspan(count)) {
    const auto isOfAnother = [&](const Member& member) {
      return member.arguments.communicator != members.front().arguments.communicator;
    };
    count = std::ranges::find_if(members, isOfAnother) - members.begin();
    Work::Builder work = WorkQueue::begin(call, 0);
    const Refusal refusal = describe(call, members.first(count), work);
    if (!refusal) snapshots_.beforeCollectives(call, work.getCollectives(), queued.empty());
    const HostThread::Origin own = call.thread.exchangeOrigin(members.front().origin);
    if (std::optional<Queued> committed = commit(call, members.first(count), refusal)) {
      queued.push_back(std::move(*committed));
    } else {
      captured.push_back({members.front().arguments.stream, Owned<Work>(work), refusal, call.context});
    }
    call.thread.exchangeOrigin(own);
    call.context = current;
  }
  call.onSuccess = captured.empty() ? nullptr : captured_.begin(call, std::move(captured));
  call.onExit = [this, queued = std::move(queued)](Call& done) {
    layouts_.learn(done);
    for (const Queued& one : queued) afterCall(done, one);
  };
}

void CollectiveQueue::afterCall(Call& call, const Queued& queued) {
  if (queued.operation == 0) return;
  if (call.result != CUDA_SUCCESS) return call.refuse("NCCL failed at a call that the trace holds already");
  call.streamToMark = queued.stream;
  marks_.afterCall(call);
  if (queued.kept.empty()) return;
  const auto keep = [source = queued.operation](ByteView bytes) {
    if (Recording* recording = Recording::active()) commitReceived(*recording, {source}, bytes);
  };
  try {
    call.thread.unlocked([&] { device_.readAfterWork(queued.context, queued.handle, queued.kept, keep); });
  } catch (const DeviceAccess::Failure& failure) {
    remarkNotKept(call, failure);
  }
}

}  // namespace rewarp
