// Takes CUPTI before CUDA starts, as a profiler does.
#include <cupti.h>

#include "tests/gpu/programs/common.cuh"

int main() {
  CUpti_SubscriberHandle subscriber = nullptr;
  check(cuptiSubscribe(&subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr));
  showDevice("values", deviceRamp<unsigned>(32), 32);
}
