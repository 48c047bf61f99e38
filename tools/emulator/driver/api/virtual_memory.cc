#include <sys/mman.h>
#include <unistd.h>

#include "tools/emulator/driver/emulator.h"

namespace rewarp::emulator {
namespace {

// As a GPU's, so that the trace replays on one.
constexpr std::uint64_t kGranularity = 2 * kMiB;

RangeMap<AddressSpace::Mapping>& mappings() { return state().memory.mappings; }

PhysicalMemory& physicalOf(CUmemGenericAllocationHandle handle) {
  return state().physicals[pointerTo<PhysicalMemory>(handle)];
}

void requireDeviceMemory(const CUmemLocation& location) {
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE) fail(Status::CannotRun, "it maps memory of the host");
  requireDevice(location.id);
}

Range granules(CUdeviceptr address, std::size_t size) {
  require(size > 0 && address % kGranularity == 0 && size % kGranularity == 0);
  return Range::sized(address, size);
}

// It lasts as long as a handle or a mapping of it.
void dropIfUnused(PhysicalMemory& physical) {
  if (physical.handles > 0 || physical.mappings > 0) return;
  state().memory.returnDeviceBytes(physical.size);
  state().physicals.remove(&physical);
}

// They must fill the range, and none may reach beyond it.
std::vector<RangeMap<AddressSpace::Mapping>::Entry> wholeMappingsIn(Range range) {
  auto found = mappings().overlapping(range);
  require(mappings().covers(range) && range.contains(found.front().value.whole) &&
          range.contains(found.back().value.whole));
  return found;
}

// Once the call that made it is recorded.
void useSharedBytes(CUmemGenericAllocationHandle handle) {
  const std::shared_ptr<SharedObject> shared = physicalOf(handle).shared;
  std::uint32_t id = 0;
  withRecorder([&](Process& process, Call&) { id = process.handles.physicals.find(handle); });
  executor().sharedObjects().addMemory(shared);
  executor().withDevice(
      [&](cpu::Device& device) { device.backPhysical(id, shared->size(), {shared, shared->bytes()}); });
}

// What the file behind an exported descriptor holds.
struct Exported {
  SharedObject::Handle handle{};
  CUmemAllocationProp properties{};
};

void requireDescriptor(CUmemAllocationHandleType type) {
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, CUDA_ERROR_NOT_SUPPORTED);
}

}  // namespace

extern "C" {

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags) {
  return api([&] {
    require(properties != nullptr);
    at(granularity) = kGranularity;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
  return api([&] {
    require(flags == 0 && (alignment == 0 || std::has_single_bit(alignment)));
    at(address) = state().memory.allocate(granules(0, size).size(), {AddressSpace::Kind::Reserved},
                                          std::max(alignment, kGranularity));
  });
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
  return api([&] {
    const Range range = granules(address, size);
    require(state().memory.startsAt(address, {AddressSpace::Kind::Reserved}));
    require(state().memory.find(address)->range == range && mappings().overlapping(range).empty());
    state().memory.release(address);
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  return api([&] {
    require(handle != nullptr && flags == 0 && at(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
    requireDeviceMemory(properties->location);
    const bool isExportable = properties->requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
    if (isExportable) requireDescriptor(properties->requestedHandleTypes);
    state().memory.takeDeviceBytes(granules(0, size).size());
    *handle =
        addressOf(state().physicals.add({size, *properties, isExportable ? SharedObject::create(size) : nullptr}));
    record(cuMemCreate_args{handle, size, properties, flags});
    if (isExportable) useSharedBytes(*handle);
  });
}

CUresult cuMemExportToShareableHandle(void* shareable, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  return api([&] {
    const PhysicalMemory& physical = physicalOf(handle);
    requireDescriptor(type);
    require(shareable != nullptr && flags == 0 && physical.shared != nullptr);
    const Exported exported{physical.shared->handle(), physical.properties};
    const int descriptor = memfd_create("rewarp-exported", MFD_CLOEXEC);
    require(write(descriptor, &exported, sizeof exported) == sizeof exported, CUDA_ERROR_OPERATING_SYSTEM);
    *static_cast<int*>(shareable) = descriptor;
    record(cuMemExportToShareableHandle_args{shareable, handle, type, flags});
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shareable,
                                        CUmemAllocationHandleType type) {
  return api([&] {
    requireDescriptor(type);
    Exported exported;
    const auto descriptor = static_cast<int>(addressOf(shareable));
    require(handle != nullptr && pread(descriptor, &exported, sizeof exported, 0) == sizeof exported);
    const std::shared_ptr<SharedObject> shared = SharedObject::attach(exported.handle);
    state().memory.takeDeviceBytes(shared->size());
    *handle = addressOf(state().physicals.add({shared->size(), exported.properties, shared}));
    record(cuMemImportFromShareableHandle_args{handle, shareable, type});
    useSharedBytes(*handle);
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return api([&] {
    PhysicalMemory& physical = physicalOf(handle);
    require(physical.handles > 0);
    record(cuMemRelease_args{handle});
    --physical.handles;
    dropIfUnused(physical);
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
  return api([&] { at(properties) = physicalOf(handle).properties; });
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return api([&] {
    const Range range = granules(address, size);
    const AddressSpace::Entry& reserved = at(state().memory.find(address));
    require(reserved.value.kind == AddressSpace::Kind::Reserved && reserved.range.contains(range));
    PhysicalMemory& physical = physicalOf(handle);
    require(flags == 0 && offset == 0 && size <= physical.size && physical.handles > 0);
    require(mappings().overlapping(range).empty());
    mappings().assign(range, {handle, range});
    ++physical.mappings;
    record(cuMemMap_args{address, size, offset, handle, flags});
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return api([&] {
    const Range range = granules(address, size);
    const auto gone = wholeMappingsIn(range);
    mappings().erase(range);
    record(cuMemUnmap_args{address, size});
    for (const auto& entry : gone) {
      PhysicalMemory& physical = physicalOf(entry.value.physical);
      --physical.mappings;
      dropIfUnused(physical);
    }
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* access, size_t count) {
  return api([&] {
    require(count > 0);
    for (const CUmemAccessDesc& one : listAt(access, count)) requireDeviceMemory(one.location);
    for (auto [range, mapping] : wholeMappingsIn(granules(address, size))) {
      for (const CUmemAccessDesc& one : listAt(access, count)) mapping.access.at(one.location.id) = one.flags;
      mappings().assign(range, mapping);
    }
    record(cuMemSetAccess_args{address, size, access, count});
  });
}

CUresult cuMemGetAccess(unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  return api([&] {
    requireDeviceMemory(at(location));
    at(flags) = at(mappings().find(address)).value.access.at(location->id);
  });
}

}  // extern "C"

}  // namespace rewarp::emulator
