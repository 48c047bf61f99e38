#include "recorder/capture/snapshots/watchdog.h"

#include "format/base/range_set.h"
#include "recorder/capture/core/own_thread.h"

namespace rewarp {
namespace {

using Saving = WatchdogControl::Saving;

constexpr std::uint64_t kBytesBehindPointer = 16 * kMiB;
constexpr std::uint64_t kBytesOfPiece = 4 * kMiB;

}  // namespace

// What the stuck work points to comes first, then the smaller before the larger: flags and counters lie in those.
std::vector<MemoryMap::Readable> Watchdog::memoryByWorth(Call& call) {
  std::vector<MemoryMap::Readable> all = memory_.readable();
  for (const auto& variable : code_.variables(call, false))
    all.push_back({variable.global.range, MemoryMap::Kind::Global, variable.context});
  std::ranges::stable_sort(all, {}, [](const MemoryMap::Readable& one) { return one.range.size(); });

  std::vector<MemoryMap::Readable> ordered;
  RangeMap<bool> taken;
  const auto take = [&](MemoryMap::Readable memory, Range part) {
    for (const Range gap : taken.gaps(memory.range.clippedTo(part))) {
      taken.assign(gap, true);
      ordered.push_back({gap, memory.kind, memory.context});
    }
  };
  for (const std::uint64_t word : call.recording.journal.control().watchdog.saveFirst) {
    const auto home = std::ranges::find_if(all, [&](const auto& one) { return one.range.holds(word); });
    if (home != all.end()) take(*home, Range::sized(word, kBytesBehindPointer));
  }
  for (const MemoryMap::Readable& memory : all) take(memory, memory.range);
  return ordered;
}

void Watchdog::savePiece(Call& call, CUcontext context, Range range) {
  Bytes bytes(range.size());
  const DeviceAccess::Download download{range, bytes.data()};
  if (context != nullptr) {
    call.thread.unlocked([&] { device_.download(context, {&download, 1}); });
  } else if (hostMemory_.isPinned(range.begin)) {
    std::memcpy(bytes.data(), pointerTo(range.begin), bytes.size());
  }
  Draft<Operation> op;
  auto piece = op.root().initMemoryAtHang().initPieces(1)[0];
  piece.initPlace().setAddress(range.begin);
  piece.initExtent().setWidth(range.size());
  call.recording.journal.send(RecordKind::Payload, bytes);
  call.recording.journal.commit(op, {call.recording.journal.now(), call.recording.journal.now()});
}

void Watchdog::saveMemory(Call& call) try {
  RingControl& control = call.recording.journal.control();
  std::uint64_t room = std::max<std::uint64_t>(control.options.hangMemoryBytes, 1);  // a copy also shows a fault
  for (auto [rest, kind, context] : memoryByWorth(call)) {
    for (std::uint64_t size = 0; !rest.empty() && room > 0 && !control.stopped; rest.begin += size, room -= size) {
      size = std::min({rest.size(), room, kBytesOfPiece});
      savePiece(call, context, Range::sized(rest.begin, size));
      control.watchdog.saving = Saving::Busy;
    }
  }
} catch (const DeviceAccess::Failure& failure) {
  Draft<Operation> op;
  op.root().setFailed();
  op.root().setResult(failure.result);
  call.recording.journal.commit(op, {call.recording.journal.now(), call.recording.journal.now()});
}

void Watchdog::start(Recording& recording) {
  if (!recording.options().followsProgress()) return;
  startOwnThread("rewarp-watchdog", [this, &recording] {
    const InsideRewarp inside;
    std::atomic<Saving>& saving = recording.journal.control().watchdog.saving;
    while (!recording.journal.stopped() && saving != Saving::Asked) {
      std::this_thread::sleep_for(thresholds::kTimeBetweenQueries);
      if (!recording.journal.control().exited) marks_.queryQuietStreams(recording);
    }
    if (recording.journal.stopped()) return;
    Call& call = Call::ofThisThread(recording);
    call.depth = 1;
    call.thread.locked([&] { saveMemory(call); });
    saving = Saving::Done;
  });
}

}  // namespace rewarp
