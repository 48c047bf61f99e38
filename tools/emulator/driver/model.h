// The emulated GPUs. They have few multiprocessors, so that programs which fill the device stay quick. Whatever their
// architecture, they have an H100's limits, which are the widest: older PTX may well be meant to run on one.
#pragma once

#include <cuda.h>
#include <optional>

#include "format/base/message.h"
#include "tools/emulator/driver/architecture.h"

namespace rewarp::emulator {

constexpr const char* kDeviceName = "rewarp CPU engine";
constexpr int kHighestPriority = -5;               // of a stream
constexpr std::uint64_t kDeviceBytes = 16 * kGiB;  // for all of them together
constexpr int kMostDevices = 8;

// As many as CUDA_VISIBLE_DEVICES lists, or else all.
int deviceCount();

// Nothing for a number that is no attribute.
std::optional<int> findAttribute(CUdevice_attribute attribute);
inline unsigned attributeOfDevice(CUdevice_attribute attribute) { return findAttribute(attribute).value(); }

}  // namespace rewarp::emulator
