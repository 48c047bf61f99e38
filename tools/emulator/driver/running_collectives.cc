#include "tools/emulator/driver/running_collectives.h"

namespace rewarp::emulator {
namespace {

// Has `move` take the place and extent of a buffer, unless that is empty.
template <class Move>
void withBuffer(WorkId id, schema::Place::Kind kind, Range range, Move move) try {
  if (range.empty()) return;
  Draft<schema::Copy> copy;
  copy.root().initFrom().setKind(kind);
  copy.root().getFrom().setAddress(range.begin);
  copy.root().initExtent().setWidth(range.size());
  move(copy.reader().getFrom(), copy.reader().getExtent());
} catch (cpu::Fault& fault) {
  fault.work = id;
  throw;
}

}  // namespace

void RunningCollectives::add(std::shared_ptr<Endpoint> endpoint) {
  const std::pair place(endpoint->key, endpoint->rank);
  const std::lock_guard lock(mutex_);
  endpoints_[place] = std::move(endpoint);
}

void RunningCollectives::remove(const Endpoint& endpoint) {
  const std::lock_guard lock(mutex_);
  endpoints_.erase({endpoint.key, endpoint.rank});
}

void RunningCollectives::start(cpu::Device& device, WorkId id, Collectives::Reader work) {
  Running& running = running_[id] = {work, nullptr};
  {
    const std::lock_guard lock(mutex_);
    const auto found = endpoints_.find({communicators_.of(work).key, work.getRank()});
    if (found == endpoints_.end()) return;
    running.endpoint = found->second;
  }
  const std::vector<CallNumber> numbers = communicators_.count(work);
  for (unsigned i = 0; i < numbers.size(); ++i) {
    const Collective::Reader call = work.getCalls()[i];
    Posting posting{Posting::headOf(work, call, numbers[i]), {}};
    withBuffer(id, call.getSendPlace(), sentBy(work, call), [&](auto place, auto extent) {
      device.read(place, extent, [&](ByteView piece) { append(posting.sent, piece); });
    });
    running.endpoint->post(id, posting);
  }
}

std::vector<RunningCollectives::Ended> RunningCollectives::collect(cpu::Device& device) {
  std::vector<Ended> ended;
  for (const auto& [id, running] : running_) {
    std::optional<Bytes> received = running.endpoint ? running.endpoint->take(id) : Bytes();
    if (!received) continue;
    ByteView rest = *received;
    for (const auto call : running.work.getCalls()) {
      const Range range = received->empty() ? Range() : receivedBy(running.work, call);
      withBuffer(id, call.getReceivePlace(), range, [&](auto place, auto extent) {
        device.write(place, extent, [&](const ByteSink& sink) { sink(rest.first(range.size())); });
      });
      rest = rest.subspan(range.size());
    }
    ended.push_back({id, received->empty() ? std::nullopt : std::move(received)});
  }
  for (const Ended& one : ended) running_.erase(one.work);
  return ended;
}

std::map<WorkId, std::string> RunningCollectives::whyNoneEnds() const {
  std::map<WorkId, std::string> reasons;
  for (const auto& [id, running] : running_) {
    if (!running.endpoint || (reasons[id] = running.endpoint->whyNever(id)).empty()) return {};
  }
  return reasons;
}

}  // namespace rewarp::emulator
