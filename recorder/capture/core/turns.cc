#include "recorder/capture/core/turns.h"

#include "format/model/thresholds.h"

namespace rewarp {
namespace {

using std::chrono::steady_clock;

// Some milliseconds behind, and far cheaper to read.
steady_clock::time_point roughlyNow() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return steady_clock::time_point(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

bool Turns::Turn::excludes(const Turn& other) const {
  using Kind = schema::Stream::Kind;
  if (stream.id == other.stream.id || (event != nullptr && event == other.event)) return true;
  const auto either = [&](Kind kind) { return stream.kind == kind || other.stream.kind == kind; };
  return stream.context.id == other.stream.context.id && either(Kind::LEGACY) && !either(Kind::NON_BLOCKING);
}

Turns::Rivals Turns::rivalsOf(const Turn& wanted) const {
  using Kind = schema::Stream::Kind;
  std::uint64_t suspects = std::uint64_t{1} << wanted.stream.id % kQueues;
  if (wanted.stream.kind != Kind::NON_BLOCKING) suspects |= everLegacy_;
  if (wanted.stream.kind == Kind::LEGACY || wanted.event != nullptr) suspects |= everUsed_;
  Rivals rivals;
  for (; suspects != 0; suspects &= suspects - 1) {
    for (const Turn& turn : queues_[std::countr_zero(suspects)].taken) {
      if (!turn.excludes(wanted)) continue;
      if (turn.until > steady_clock::now()) return {&turn};
      (turn.isShortened ? rivals.blocks : rivals.overran) = true;
    }
  }
  return rivals;
}

void Turns::enqueue(Call& call, const Turn& turn) {
  const std::uint64_t queue = std::uint64_t{1} << turn.stream.id % kQueues;
  queues_[turn.stream.id % kQueues].taken.push_back(turn);
  ++queued_;
  call.turnQueues |= queue;
  if ((everUsed_ & queue) == 0) everUsed_ |= queue;
  if (turn.stream.kind == schema::Stream::Kind::LEGACY && (everLegacy_ & queue) == 0) everLegacy_ |= queue;
}

void Turns::endSolitude() {
  if (loner_ != nullptr) enqueue(*std::exchange(loner_, nullptr), loneTurn_);
}

void Turns::take(Call& call, const Handles::Stream& stream, CUevent event) {
  if (loner_ == nullptr && queued_ == 0 && waiters_ == 0) {
    loner_ = &call;
    loneTurn_ = {call.thread.id(), stream, event, roughlyNow() + thresholds::kLongestTurnOnStream};
    return;
  }
  for (bool hasWaited = false;; hasWaited = true) {
    endSolitude();
    const Turn wanted{call.thread.id(), stream, event, roughlyNow() + thresholds::kLongestTurnOnStream};
    const Rivals rivals = rivalsOf(wanted);
    const Turn* rival = rivals.current;
    if (rival == nullptr || call.recording.journal.stopped()) {
      // An emulated device runs work in the order of the trace, so there a committed call needs no head start.
      const bool cutsIn = rivals.blocks && hasWaited && !call.recording.journal.onCommit;
      if (rivals.overran || cutsIn) call.thread.emit([](auto op) { op.setMissedTurn(); });
      return enqueue(call, wanted);
    }
    ++waiters_;
    call.thread.await(rival->until - steady_clock::now(), [this, seen = changes_] { return changes_ != seen; });
    --waiters_;
  }
}

void Turns::shorten(Call& call) {
  endSolitude();
  for (std::uint64_t own = call.turnQueues; own != 0; own &= own - 1) {
    for (Turn& turn : queues_[std::countr_zero(own)].taken) {
      if (turn.thread != call.thread.id()) continue;
      turn.until = steady_clock::now() + thresholds::kHeadStartOfBlockingCall;
      turn.isShortened = true;
    }
  }
  wakeWaiters(call);
}

void Turns::end(Call& call) {
  if (loner_ == &call) {
    loner_ = nullptr;
    wakeWaiters(call);
  }
  for (std::uint64_t& own = call.turnQueues; own != 0; own &= own - 1) {
    queued_ -= std::erase_if(queues_[std::countr_zero(own)].taken,
                             [&](const Turn& turn) { return turn.thread == call.thread.id(); });
    wakeWaiters(call);
  }
}

void Turns::wakeWaiters(Call& call) {
  if (waiters_ > 0) ++changes_;
  call.recording.changed.announce();  // also for those that wait for the host memory of this call
}

}  // namespace rewarp
