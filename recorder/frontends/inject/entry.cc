// The two ways in which recording starts on a GPU. The preloaded hooks load this library just before cuInit. The driver
// loads it within cuInit, and if no hook came first, as when a script has replaced LD_PRELOAD, CUPTI reports the calls.
#include <fmt/core.h>

#include <thread>

#include "recorder/capture/calls/callers.h"
#include "recorder/frontends/cupti/activity.h"
#include "recorder/frontends/cupti/callbacks.h"
#include "recorder/frontends/hooks/hooked_calls.h"
#include "recorder/frontends/inject/gpu_access.h"
#include "recorder/frontends/python/python_stack.h"
#include "recorder/frontends/pytorch/tensors.h"

namespace rewarp {
namespace {

enum class Frontend : std::uint8_t { Hooks, Cupti };

// A host function needs no code on the device, and loading some would wait for running kernels.
void sleepOnStream(Call& call, std::uint32_t /*stream*/, Chaos::Delay delay) {
  const CUhostFn sleep = [](void* time) { std::this_thread::sleep_for(Chaos::Delay(addressOf(time))); };
  call.ask(&Driver::cuLaunchHostFunc, call.streamHandle, sleep, pointerTo<void>(delay.count()));
}

void yieldToProfiler() {
  Capture* capture = Capture::active();
  if (capture != nullptr && !InsideRewarp::now())
    static_cast<ActivityOrder&>(capture->process.deviceOrder).yield(capture->process.recording);
}

bool hasHooks() { return isLoaded("librewarp-hooks"); }

// NVML and CUPTI have ways of their own into the driver. What they do there is not the program's, whose cuInit follows.
bool isStartedByTool() {
  const std::string caller = callerOfDriver();
  return caller.starts_with("libnvidia-") || caller.starts_with("libcupti.");
}

HookHandlers start(const char* socketName, Frontend frontend) {
  const InsideRewarp inside;
  auto* order = new ActivityOrder;
  auto* capture = new Capture(Connection::to(socketName), *order, *new GpuAccess);
  capture->process.chaos.delayStream = sleepOnStream;
  followPython(capture->process.recording);
  followPyTorch(capture->process);
  if (frontend == Frontend::Hooks) {
    order->subscribe = subscribeForDeviceOrder;
    capture->activate("gpu", "hooks");
    return {onHookedCall, yieldToProfiler};
  }
  capture->activate("gpu", "cupti");
  if (hasHooks()) {
    capture->process.recording.remark(
        fmt::format("{} started CUDA past the hooks, so CUPTI reports the calls", callerOfDriver()));
  }
  subscribeForCalls(*capture);
  return {};
}

HookHandlers startOnce(Frontend frontend) {
  static const HookHandlers handlers = [&]() -> HookHandlers {
    try {
      if (const char* socketName = std::getenv(kSupervisorVariable)) return start(socketName, frontend);
    } catch (const std::exception& error) {
      fmt::print(stderr, "rewarp: process {} is not recorded: {}\n", getpid(), error.what());
    }
    return {};
  }();
  return handlers;
}

}  // namespace
}  // namespace rewarp

extern "C" [[gnu::visibility("default")]] rewarp::HookHandlers rewarpStartHooks() {
  return rewarp::startOnce(rewarp::Frontend::Hooks);
}

// NOLINTNEXTLINE(readability-identifier-naming): the driver's name
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  if (!rewarp::hasHooks() || !rewarp::isStartedByTool()) rewarp::startOnce(rewarp::Frontend::Cupti);
  return 1;
}
