#include <cudaProfiler.h>

#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

std::string busIdOf(CUdevice device) { return fmt::format("0000:{:02x}:00.0", device); }

void giveText(const char* text, char* into, int size) {
  require(size > 0);
  std::snprintf(&at(into), size, "%s", text);
}

}  // namespace

extern "C" {

CUresult cuDeviceGetCount(int* count) {
  return api([&] { at(count) = deviceCount(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return api([&] {
    requireDevice(ordinal);
    at(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return api([&] {
    requireDevice(device);
    giveText(kDeviceName, name, size);
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return api([&] {
    requireDevice(device);
    at(uuid) = {};
    uuid->bytes[sizeof uuid->bytes - 1] = static_cast<char>(device);
  });
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  return api([&] {
    requireDevice(device);
    giveText(busIdOf(device).c_str(), id, size);
  });
}

CUresult cuDeviceGetByPCIBusId(CUdevice* device, const char* id) {
  return api([&] {
    CUdevice found = 0;
    while (found < deviceCount() && busIdOf(found) != &at(id)) ++found;
    requireDevice(found);
    at(device) = found;
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return api([&] {
    requireDevice(device);
    at(bytes) = kDeviceBytes;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return api([&] {
    requireDevice(device);
    const std::optional<int> known = findAttribute(attribute);
    require(known.has_value());
    at(value) = *known;
  });
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  return api([&] {
    requireDevice(device);
    at(major) = attributeOfDevice(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    at(minor) = attributeOfDevice(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return api([&] {
    requireDevice(device);
    requireDevice(peer);
    at(can) = device != peer ? 1 : 0;
  });
}

// There is no profiler to tell.
CUresult cuProfilerStart() {
  return api([] {});
}

CUresult cuProfilerStop() {
  return api([] {});
}

}  // extern "C"

}  // namespace rewarp::emulator
