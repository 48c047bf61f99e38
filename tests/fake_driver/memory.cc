#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "format/base/range_map.h"
#include "tests/fake_driver/fake.h"

using namespace fake;

namespace {

constexpr std::size_t kUnit = 2 * rewarp::kMiB;

std::uint64_t mapAt(std::uint64_t address, std::size_t size, int protection, int flags) {
  return addressOf(
      mmap(pointerTo(address), size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0));
}

auto& sizes = *new std::map<std::uint64_t, std::size_t>;
auto& freed = *new std::multimap<std::size_t, std::uint64_t>;

auto& kinds = *new rewarp::RangeMap<MemoryKind>;

// A block of the stream-ordered pool, and the place at which it is free.
struct PoolBlock {
  CUdeviceptr address;
  std::shared_ptr<Marker> freedAt;
};
auto& pool = *new std::multimap<std::size_t, PoolBlock>;

// Freed addresses come back at once, as they do from the driver.
template <class Address>
CUresult allocate(Address* address, std::size_t size, MemoryKind kind) {
  if (size > setting("FAKE_MEMORY", rewarp::kGiB)) return CUDA_ERROR_OUT_OF_MEMORY;
  const auto reused = freed.extract(size);
  const std::uint64_t start =
      reused ? reused.mapped() : rewarp::roundUp(mapAt(0, size + 2 * kUnit, PROT_READ | PROT_WRITE, 0), kUnit);
  sizes[start] = size;
  setKind(start, size, kind);
  std::memcpy(static_cast<void*>(address), &start, sizeof start);
  return CUDA_SUCCESS;
}

void logMapping(const char* sign, std::size_t size) {
  if (const char* log = std::getenv("FAKE_MAP_LOG"))
    std::ofstream(log, std::ios::app) << sign + std::to_string(size) + '\n';
}

CUresult release(std::uint64_t address) {
  return releaseAfterQueuedWork([address] { freed.emplace(sizes.at(address), address); });
}

}  // namespace

void fake::setKind(std::uint64_t address, std::size_t size, MemoryKind kind) {
  kinds.assign(rewarp::Range::sized(address, size), kind);
}

MemoryKind fake::kindAt(std::uint64_t address) {
  const auto* entry = kinds.find(address);
  return entry == nullptr ? MemoryKind::Pageable : entry->value;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return FAKE_CALL(cuMemAlloc_v2, address, size) { return allocate(address, size, MemoryKind::Device); };
}
CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned flags) {
  return FAKE_CALL(cuMemAllocManaged, address, size, flags) { return allocate(address, size, MemoryKind::Managed); };
}
CUresult cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t size, unsigned flags) {
  return FAKE_CALL(cuStreamAttachMemAsync, stream, address, size, flags){};
}
CUresult cuMemExportToShareableHandle(void* shared, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                                      unsigned long long flags) {
  return FAKE_CALL(cuMemExportToShareableHandle, shared, handle, type, flags){};
}
// Nothing is really shared. A handle holds the size in its last word, and each opens as memory of its own.
CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return FAKE_CALL(cuIpcGetMemHandle, handle, address) {
    *handle = std::bit_cast<CUipcMemHandle>(std::array<std::uint64_t, 8>{1, 2, 3, 4, 5, 6, 7, sizes.at(address)});
  };
}
CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  return FAKE_CALL(cuIpcOpenMemHandle_v2, address, handle, flags) {
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) return CUDA_ERROR_INVALID_VALUE;
    return allocate(address, std::bit_cast<std::array<std::uint64_t, 8>>(handle).back(), MemoryKind::Device);
  };
}
CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return FAKE_CALL(cuIpcCloseMemHandle, address) { return release(address); };
}
CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  const auto block = std::prev(sizes.upper_bound(address));
  *base = block->first;
  *size = block->second;
  return CUDA_SUCCESS;
}
CUresult cuMemHostAlloc(void** address, size_t size, unsigned flags) {
  return FAKE_CALL(cuMemHostAlloc, address, size, flags) { return allocate(address, size, MemoryKind::Pinned); };
}
CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream stream) {
  return FAKE_CALL(cuMemAllocAsync, address, size, stream) {
    const auto reused = pool.extract(size);
    if (!reused) return allocate(address, size, MemoryKind::Device);
    enqueueWait(stream, reused.mapped().freedAt);
    *address = reused.mapped().address;
    return CUDA_SUCCESS;
  };
}
CUresult cuMemFree(CUdeviceptr address) {
  return FAKE_CALL(cuMemFree_v2, address) { return release(address); };
}
CUresult cuMemFreeHost(void* address) {
  return FAKE_CALL(cuMemFreeHost, address) { return release(addressOf(address)); };
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return FAKE_CALL(cuMemFreeAsync, address, stream) {
    if (!isLazy()) return release(address);
    pool.emplace(sizes.at(address), PoolBlock{address, enqueueMarker(stream)});
    return CUDA_SUCCESS;
  };
}
CUresult cuMemHostRegister(void* address, size_t size, unsigned flags) {
  return FAKE_CALL(cuMemHostRegister_v2, address, size, flags) {
    setKind(addressOf(address), size, MemoryKind::Pinned);
  };
}
CUresult cuMemHostUnregister(void* address) {
  return FAKE_CALL(cuMemHostUnregister, address) {
    if (const auto* entry = kinds.find(addressOf(address))) kinds.erase(rewarp::Range(entry->range));
    return isLazy() ? CUDA_SUCCESS : finishAll();
  };
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t, CUdeviceptr wanted, unsigned long long) {
  *address =
      wanted != 0 ? mapAt(wanted, size, PROT_NONE, 0) : rewarp::roundUp(mapAt(0, size + kUnit, PROT_NONE, 0), kUnit);
  return CUDA_SUCCESS;
}
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
                     unsigned long long flags) {
  return FAKE_CALL(cuMemCreate, handle, size, properties, flags) {
    const bool needsNuma = properties->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
    if (needsNuma && setting("FAKE_NO_NUMA", 0) != 0) return CUDA_ERROR_INVALID_VALUE;
    const int fd = memfd_create("physical", MFD_CLOEXEC);
    *handle = fd;
    const std::vector<char> garbage(4096, 0x5a);  // new memory is not promised to be zero
    const bool made = write(fd, garbage.data(), garbage.size()) > 0 && ftruncate(fd, static_cast<off_t>(size)) == 0;
    return made ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  };
}
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return FAKE_CALL(cuMemRelease, handle) { close(static_cast<int>(handle)); };
}
CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return FAKE_CALL(cuMemMap, address, size, offset, handle, flags) {
    const void* mapped =
        mmap(pointerTo(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, static_cast<int>(handle), 0);
    setKind(address, size, MemoryKind::Device);
    logMapping("+", size);
    return mapped == MAP_FAILED ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
  };
}
CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return FAKE_CALL(cuMemUnmap, address, size) {
    if (!isLazy()) finishAll();  // or else work that still uses the memory crashes
    mapAt(address, size, PROT_NONE, MAP_FIXED);
    logMapping("-", size);
    return CUDA_SUCCESS;
  };
}
CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* access, size_t count) {
  return FAKE_CALL(cuMemSetAccess, address, size, access, count) {
    const bool needsNuma = access[count - 1].location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
    return needsNuma && setting("FAKE_NO_NUMA", 0) != 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
  };
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned) {
  *address = addressOf(host);
  return CUDA_SUCCESS;
}
