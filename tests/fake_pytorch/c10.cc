#include "tests/fake_pytorch/torch.h"

extern "C" {
std::int64_t reportedBytes = 0;
}

void c10::reportMemoryUsageToProfiler(void* /*block*/, std::int64_t size, std::size_t /*allocated*/,
                                      std::size_t /*reserved*/, Device device) {
  reportedBytes += device.type == 1 ? size : 0;
}
