#include "recorder/capture/capture.h"

namespace rewarp {
namespace {

Capture* theCapture = nullptr;

}  // namespace

Capture* Capture::active() { return Recording::active() != nullptr ? theCapture : nullptr; }

// By this, pytest's worker knows whether a test has used CUDA. It asks between tests, so it needs no lock.
extern "C" std::uint64_t rewarpOperationCount() {
  const Capture* capture = Capture::active();
  return capture == nullptr ? 0 : capture->process.recording.journal.lastOperation();
}

void Capture::activate(const char* engine, const char* frontend) {
  theCapture = this;
  process.recording.onThreadEnd = [this](Call& call) {
    for (const std::uint32_t stream : process.handles.endThread(call)) process.marks.beforeStreamGoes(call, stream);
  };
  process.recording.journal.control().watchdog.alwaysReported = process.device.capabilities().reportsProgress;
  process.recording.activate(engine, frontend);
  process.watchdog.start(process.recording);
}

void Capture::enter(Call& call, const CallTable::Row& row, void* arguments) {
  const InsideRewarp inside = call.thread.hideFromProgram();
  call.entering = true;
  call.result = CUDA_SUCCESS;
  call.perThreadSpelling = row.perThread;
  call.thread.beginCall(row.id);
  call.thread.locked([&] {
    if (process.snapshots.hasGate() && !call.inCallback && !std::exchange(call.admitted, true))
      process.snapshots.admit(call);
    if (!row.isNamedInTrace) {
      call.thread.nameCall(row.id, row.name.c_str());
      row.isNamedInTrace = true;
    }
    if (process.recording.options().hostReads) process.hostMemory.beginCall(call);
    if (process.recording.options().chaosSeed) {
      process.chaos.beforeCall(call);
      call.thread.restartClock();
    }
    if (arguments != nullptr && row.handlers.atEntry != nullptr) row.handlers.atEntry(process, call, arguments);
  });
}

void Capture::runEntryHandler(Call& call, const CallTable::Row& row, void* arguments) {
  if (row.handlers.atEntry != nullptr) call.thread.locked([&] { row.handlers.atEntry(process, call, arguments); });
}

void Capture::finish(Call& call, const CallTable::Row& row, void* arguments, CUresult result) {
  call.entering = false;
  call.result = result;
  if (result != CUDA_SUCCESS && isDeviceFault(result)) process.recording.beforeFault();
  call.thread.locked([&] {
    const bool resultRecorded = call.blocks || result == CUDA_ERROR_NOT_READY;
    if (call.blocks) process.hostMemory.endWait(call);
    // A launch that blocks returns its own kernel's fault.
    if (call.recording.launchesBlock && isDeviceFault(result) && call.work &&
        call.work->reader().getWork().isLaunch()) {
      call.work->root().setBlocking(schema::Blocking::NO);
      process.work.submit(call);
    }
    if (result == CUDA_SUCCESS) {
      if (row.kind != CallTable::Class::Recorded) call.refuse(row.whyUnsupported);
      call.succeed();
      if (row.handlers.onSuccess != nullptr) row.handlers.onSuccess(process, call, arguments);
      if (call.isCaptured) process.nodeOrigins.captured(call);
    } else if (!resultRecorded) {
      call.thread.emit([&](auto op) {
        op.setFailed();
        op.setResult(result);
      });
    }
    if (call.onExit) call.onExit(call);
    process.hostMemory.endCall(call);
    if (call.timedWork != 0) process.deviceOrder.expect(call.correlation, call.timedWork);
    process.marks.afterCall(call);
    process.work.endTurn(call);
    process.snapshots.afterCall(call);
    if (std::exchange(call.admitted, false)) process.snapshots.dismiss(call);
  });
  leave(call);
}

void Capture::leave(Call& call) {
  const InsideRewarp inside = call.thread.hideFromProgram();
  if (process.recording.options().hostReads) process.hostMemory.readGuard.rearm();
  call.end();
  if (std::exchange(call.admitted, false)) call.thread.locked([&] { process.snapshots.dismiss(call); });
}

}  // namespace rewarp
