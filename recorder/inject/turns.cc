#include "recorder/inject/turns.h"

#include "recorder/inject/process.h"

namespace rewarp {
namespace {

using std::chrono::steady_clock;

// The driver queues a blocking call's work within microseconds, and tells nobody when it has.
constexpr std::chrono::microseconds kHeadStart{200};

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

std::optional<Handles::Stream> Turns::take(Call& call, CUstream handle, CUevent event) {
  const auto stream = call.process.handles.stream(call, handle);
  if (!stream) return stream;
  call.process.snapshots.beforeWork(call);  // with no turn held, so that other threads can finish their calls
  call.process.watchdog.beforeWork(call);
  for (;;) {
    const Turn wanted{call.thread(), *stream, event, roughlyNow() + kLongest};
    const auto rival = std::ranges::find_if(
        taken_, [&](const Turn& turn) { return turn.excludes(wanted) && turn.until > steady_clock::now(); });
    if (rival == taken_.end() || call.process.journal.stopped()) {
      taken_.push_back(wanted);
      return stream;
    }
    call.await(rival->until - steady_clock::now(), [this, seen = changes_] { return changes_ != seen; });
  }
}

void Turns::shorten(Call& call) {
  for (Turn& turn : taken_) {
    if (turn.thread == call.thread()) turn.until = steady_clock::now() + kHeadStart;
  }
  wakeWaiters(call);
}

void Turns::end(Call& call) {
  if (std::erase_if(taken_, [&](const Turn& turn) { return turn.thread == call.thread(); }) > 0) wakeWaiters(call);
}

void Turns::wakeWaiters(Call& call) {
  ++changes_;
  call.process.changed.notify_all();
}

}  // namespace rewarp
