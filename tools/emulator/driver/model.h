// The emulated GPUs: each an sm_90 with few multiprocessors, so that programs which fill the device stay quick.
#pragma once

#include <cuda.h>
#include <optional>

#include "format/base/message.h"

namespace rewarp::emulator {

constexpr const char* kDeviceName = "rewarp CPU engine";
constexpr std::uint32_t kArchitecture = 90;
constexpr int kHighestPriority = -5;               // of a stream
constexpr std::uint64_t kDeviceBytes = 16 * kGiB;  // for all of them together
constexpr int kMostDevices = 8;

// As many as CUDA_VISIBLE_DEVICES lists, or else all.
int deviceCount();

// Nothing for a number that is no attribute.
std::optional<int> findAttribute(CUdevice_attribute attribute);
inline unsigned attributeOfDevice(CUdevice_attribute attribute) { return findAttribute(attribute).value(); }

}  // namespace rewarp::emulator
