#include "replayer/run/collective_engine.h"

#include "format/base/words.h"
#include "replayer/collectives/results.h"
#include "replayer/engines/common/capabilities.h"

namespace rewarp {

namespace {

using Origin = PeerData::Origin;

// Else it ran under emulation, whose collectives are ours.
bool ranNccl(const Program& program) { return capabilitiesOf(recordingEngineOf(program.trace())).usesGpu; }

}  // namespace

void CollectiveEngine::start(VertexId id) {
  awaited_.clear();
  engine_.orderThreads(takeOrder());
  engine_.start(id);
  if (program_.vertex(id).work.isCollectives()) {
    startCollective(id);
  } else if (program_.isChoice(id)) {
    otherWork_.insert(id);
  }
}

void CollectiveEngine::startCollective(VertexId id) {
  const Collectives::Reader work = program_.vertex(id).work.getCollectives();
  const PeerData::Entry& entry = program_.peerData().of(program_.keyOf(id));
  if (peers_ == nullptr && entry.origin == Origin::Kept) {
    for (const auto call : work.getCalls()) requireMemory(id, sentBy(work, call));
    return writeAll(id, program_.trace().payload(entry.received.get().getPayload()));
  }
  const std::uint64_t shape = shapeOf(program_.peerData().communicators().all().at(work.getCommunicator()).key, work);
  for (unsigned i = 0; i < entry.numbers.size(); ++i) {
    const Collective::Reader call = work.getCalls()[i];
    requireMemory(id, receivedBy(work, call));
    Posting posting{Posting::headOf(work, call, entry.numbers[i]), read(id, sentBy(work, call))};
    if (peers_ != nullptr || entry.origin == Origin::Local) {
      posting.head.sumsInRing = ranNccl(program_);
      posting.head.layout = program_.peerData().layoutOf(shapeOfCall(shape, i));
    }
    if (peers_ != nullptr) {
      peers_->post(id, std::move(posting));
    } else if (entry.origin == Origin::Local) {
      local_.post(id, std::move(posting));
    } else if (Bytes standIn = standInFor(posting); !standIn.empty()) {
      write(id, receivedBy(work, call), standIn);
    }
  }
  if (peers_ != nullptr || entry.origin == Origin::Local) posted_.insert(id);
}

void CollectiveEngine::requireMemory(VertexId id, Range range) {
  if (range.empty() || memory()->holds(range)) return;
  DeviceFault fault(fmt::format("the {} at {:#x} are not all allocated", counted(range.size(), "byte"), range.begin),
                    id);
  fault.address = range.begin;
  throw std::move(fault);
}

Bytes CollectiveEngine::read(VertexId id, Range range) {
  requireMemory(id, range);
  Bytes bytes(range.size());
  if (!range.empty()) memory()->save(range, bytes);
  return bytes;
}

void CollectiveEngine::write(VertexId id, Range range, std::span<std::uint8_t> bytes) {
  requireMemory(id, range);
  if (!range.empty()) memory()->restore(range, bytes);
}

void CollectiveEngine::writeAll(VertexId id, Bytes received) {
  const Collectives::Reader work = program_.vertex(id).work.getCollectives();
  std::span<std::uint8_t> rest = received;
  for (const auto call : work.getCalls()) {
    const Range range = receivedBy(work, call);
    write(id, range, rest.first(range.size()));
    rest = rest.subspan(range.size());
  }
}

std::optional<Bytes> CollectiveEngine::collect(VertexId id) {
  if (peers_ == nullptr) return local_.isReady(id) ? std::optional(local_.take(id)) : std::nullopt;
  const Duration began = engine_.now();
  std::optional<Bytes> received = peers_->collect(id, engine_);
  waited_ += engine_.now() - began;
  return received;
}

Engine::State CollectiveEngine::poll(VertexId id) {
  if (!posted_.contains(id)) {
    const State state = engine_.poll(id);
    if (state == State::Done) otherWork_.erase(id);
    return state;
  }
  std::optional<Bytes> received = collect(id);
  if (!received) {
    awaited_.push_back(id);
    return State::Blocked;
  }
  posted_.erase(id);
  awaited_.clear();
  writeAll(id, std::move(*received));
  return State::Done;
}

bool CollectiveEngine::pass(Duration waited) {
  const std::vector<VertexId> awaited = std::exchange(awaited_, {});
  if (!otherWork_.empty() || awaited.empty()) return engine_.pass(waited);
  const Duration began = engine_.now();
  if (peers_ == nullptr || !peers_->awaitAny(awaited, engine_)) throw Unanswered{std::ranges::min(awaited)};
  waited_ += engine_.now() - began;
  return true;
}

std::optional<VertexId> firstInexactCollective(const Program& program, std::span<const VertexId> order,
                                               const Peers* peers) {
  for (const VertexId id : order) {
    const Work::Reader work = program.vertex(id).work;
    if (!work.isCollectives() || program.vertex(id).point != Point::Start) continue;
    const PeerData::Entry& entry = program.peerData().of(program.keyOf(id));
    const bool isKept = peers == nullptr && entry.origin == Origin::Kept;
    if (isKept && !entry.received.get().getReceived().getReplayed()) continue;
    const bool drifts = isKept ? entry.received.get().getReceived().getDrifts() : peers != nullptr && peers->drifts(id);
    if (drifts || (ranNccl(program) && dependsOnOrder(work.getCollectives()))) return id;
  }
  return std::nullopt;
}

}  // namespace rewarp
