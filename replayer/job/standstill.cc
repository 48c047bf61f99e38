#include "replayer/job/standstill.h"

namespace rewarp {
namespace {

using StreamStop = schema::Ending::StreamStop;

// Work of the rank's own that the watchdog saw not to end, though it waits for nothing.
std::vector<StreamStop::Reader> stuckWorkOf(const RankLog& log) {
  const auto ending = log.ending.get();
  std::vector<StreamStop::Reader> stuck;
  if (ending.getKind() != schema::Ending::Kind::HANG || !ending.getExact()) return stuck;
  for (const auto stream : ending.getStreams()) {
    const auto isThis = [&](const PendingCollective& pending) { return pending.work.operation == stream.getFirst(); };
    if (stream.getAwaits().size() == 0 && !stream.getCall().startsWith("nccl") &&
        std::ranges::none_of(log.pending, isThis))
      stuck.push_back(stream);
  }
  return stuck;
}

std::optional<StreamStop::Reader> stuckWorkBefore(const RankLog& log, const PendingCollective& work) {
  for (const auto stream : stuckWorkOf(log)) {
    if (work.after.covers({stream.getStream(), stream.getFirst()})) return stream;
  }
  return std::nullopt;
}

}  // namespace

Standstill::Standstill(const JobTraces& job) : job_(job), ranks_(job.logs().size()) {
  for (const RankLog& log : job.logs()) {
    for (const PendingCollective& work : log.pending) streamsOf(log)[work.stream].works.push_back(&work);
  }
  for (bool hasMoved = true; std::exchange(hasMoved, false);) {
    for (const RankLog& log : job.logs()) {
      for (auto& [stream, queue] : streamsOf(log)) hasMoved |= advance(log, queue);
    }
  }
}

// Whether the others must wait for it to start there.
bool Standstill::isAwaited(const Side& side, std::uint64_t sequence) const {
  const JobTraces::Member member = job_.member(side);
  if (member.log == nullptr) return false;
  return sequence >= member.calls->end() ? member.log->isConclusive() : sequence >= member.calls->firstPending;
}

std::uint32_t& Standstill::absentFrom(CallNumber number) {
  const auto [count, isNew] = absent_.try_emplace(number);
  for (Side side{number.channel}; isNew && side.index < job_.sidesOf(number.channel); ++side.index)
    count->second += isAwaited(side, number.sequence);
  return count->second;
}

const Standstill::Queue* Standstill::holderOf(const RankLog& log, const PendingCollective& work) const {
  for (const auto& [stream, queue] : streamsOf(log)) {
    if (queue.works.empty() || queue.works.front()->work >= work.work) continue;
    if (work.after.covers({stream, queue.works.front()->work.operation})) return &queue;
  }
  return nullptr;
}

bool Standstill::advance(const RankLog& log, Queue& queue) {
  if (queue.works.empty()) return false;
  const PendingCollective& work = *queue.works.front();
  if (!queue.hasStarted) {
    queue.hasStarted = holderOf(log, work) == nullptr && !stuckWorkBefore(log, work);
    for (const auto& [side, sequence] : work.calls) absentFrom({side.channel, sequence}) -= queue.hasStarted;
    return queue.hasStarted;
  }
  const auto lacksSome = [&](const auto& call) { return absentFrom({call.first.channel, call.second}) > 0; };
  if (std::ranges::any_of(work.calls, lacksSome)) return false;
  queue.works.pop_front();
  queue.hasStarted = false;
  return true;
}

std::vector<Standstill::Wait> Standstill::waits() const {
  std::vector<Wait> all;
  for (const RankLog& log : job_.logs()) {
    for (const auto& [stream, queue] : streamsOf(log)) {
      if (!queue.hasStarted) continue;
      for (const auto& [side, sequence] : queue.works.front()->calls) {
        if (absent_.at({side.channel, sequence}) > 0) all.push_back({&log, queue.works.front(), side, sequence});
      }
    }
  }
  std::ranges::stable_sort(all, {}, [](const Wait& wait) { return wait.work->unixNs; });
  std::set<CallNumber> seen;
  std::erase_if(all, [&](const Wait& wait) { return !seen.insert({wait.side.channel, wait.sequence}).second; });
  return all;
}

// Follows what `work` stands behind, up to what has started.
void Standstill::explain(Hold& hold, const PendingCollective& work) const {
  const PendingCollective* first = &work;
  while (const Queue* holder = holderOf(*hold.log, *first)) first = holder->works.front();
  hold.stuckWork = stuckWorkBefore(*hold.log, *first);
  for (const auto& [side, sequence] : first->calls) {
    if (!hold.stuckWork && !hold.behind && absent_.at({side.channel, sequence}) > 0)
      hold.behind = {hold.log, first, side, sequence};
  }
}

// A thread that only polls, as a framework's watchdog does, holds up nothing unless it made the call itself.
void Standstill::explainHost(Hold& hold) const {
  for (const auto thread : hold.log->ending.get().getThreads()) {
    const auto awaits = [&](std::uint32_t stream) {
      bool isAmong = false;
      for (const std::uint32_t awaited : thread.getAwaits()) isAmong |= awaited == stream;
      return isAmong && (!thread.getPolls() || thread.getThread() == hold.log->callingThread);
    };
    for (const auto stream : stuckWorkOf(*hold.log)) {
      if (awaits(stream.getStream())) hold.stuckWork = stream;
    }
    for (const auto& [stream, queue] : streamsOf(*hold.log)) {
      if (hold.stuckWork || hold.behind) return;
      if (queue.works.empty()) continue;
      const bool isInNccl = thread.getCall().startsWith("nccl") && thread.getThread() == queue.works.back()->thread;
      if (isInNccl || awaits(stream)) explain(hold, *queue.works.front());
    }
    if (hold.stuckWork || hold.behind) return;
  }
}

std::vector<Standstill::Hold> Standstill::holdsOf(const Wait& wait) const {
  std::vector<Hold> holds;
  for (Side side{wait.side.channel}; side.index < job_.sidesOf(side.channel); ++side.index) {
    if (!isAwaited(side, wait.sequence)) continue;
    const JobTraces::Member member = job_.member(side);
    Hold hold{side, member.log, wait.sequence < member.calls->end()};
    if (!hold.hasCalled) {
      explainHost(hold);
      holds.push_back(hold);
      continue;
    }
    for (const auto& [stream, queue] : streamsOf(*member.log)) {
      const auto work = std::ranges::find_if(queue.works, [&](const PendingCollective* one) {
        return std::ranges::count(one->calls, std::pair(side, wait.sequence)) > 0;
      });
      if (work == queue.works.end() || (work == queue.works.begin() && queue.hasStarted)) continue;
      explain(hold, **work);
      holds.push_back(hold);
    }
  }
  return holds;
}

}  // namespace rewarp
