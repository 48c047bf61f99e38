// Kernels whose results vary, and orders that bring the driver down.
#include "tests/scenarios/scenario.h"

namespace scenario {
namespace {

constexpr const char* kJitter = "_Z6jitterPff";
constexpr const char* kAddsFloats = ".entry _Z6jitterPff() { red.global.add.f32 [%rd1], %f1; }";

// It has no atomics, and innocent kernels stand before and behind it.
void varyingKernel(unsigned /*unused*/) {
  start();
  const CUdeviceptr values = deviceRamp();
  launch("flip", nullptr, values);
  launch(kJitter, nullptr, values, 0.5F);
  launch(kMix, nullptr, values, 1U);
  showDevice(values);
}

// What drifts is read by both sides of a race.
void driftBeforeRace(unsigned fixed) {
  start(kAddsFloats);
  const CUdeviceptr values = deviceRamp();
  launch(kJitter, nullptr, values, 0.5F);
  check(cuCtxSynchronize());
  launch(kMix, newStream(), values, 1U);
  if (fixed != 0) check(cuCtxSynchronize());
  launch("flip", newStream(), values);
  check(cuCtxSynchronize());
  showDevice(values);
}

void driftBeforeFault(unsigned /*unused*/) {
  start(kAddsFloats);
  const CUdeviceptr values = deviceRamp();
  launch(kJitter, nullptr, values, 0.5F);
  launch(kMix, nullptr, values, 1U);
  showDevice(values);
  launch(kMix, nullptr, CUdeviceptr{0}, 1U);
  check(cuCtxSynchronize());
}

void crashingOrder(unsigned faults) {
  start();
  const CUdeviceptr values = deviceRamp();
  check(cuMemsetD32(values, 0, kCount));
  check(cuCtxSynchronize());
  launch("flip", newStream(), values);
  launch("crashOnZero", newStream(), values);
  check(cuCtxSynchronize());
  if (faults != 0) launch(kMix, nullptr, CUdeviceptr{0}, 1U);
  check(cuCtxSynchronize());
}

void mayStall(unsigned /*unused*/) {
  start();
  const CUdeviceptr values = deviceRamp();
  launch("flip", nullptr, values);
  launch("stall", nullptr);
  showDevice(values);
}

}  // namespace

Scenarios variationScenarios() {
  return {{"varying-kernel", varyingKernel},
          {"drift-before-race", driftBeforeRace},
          {"drift-before-fault", driftBeforeFault},
          {"may-stall", mayStall},
          {"crashing-order", crashingOrder}};
}

}  // namespace scenario
