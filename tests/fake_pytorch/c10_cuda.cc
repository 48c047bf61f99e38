// The allocators, and the functions by which a script uses them through ctypes.
#include <cuda.h>

#include <cstdlib>
#include <map>
#include <new>

#include "tests/fake_pytorch/torch.h"

namespace {

constexpr std::size_t kGrain = 512;
constexpr std::size_t kSegmentBytes = 1 << 20;
constexpr c10::Device kGpu{1, 0};

// It gives a freed block to the next that is of its size.
struct Pool {
  CUdeviceptr next = 0;
  CUdeviceptr end = 0;
  std::multimap<std::size_t, CUdeviceptr> free;
};

Pool pools[2];  // the second is for graphs
Pool* current = pools;
std::map<CUdeviceptr, std::pair<Pool*, std::size_t>> given;

void* pointerTo(CUdeviceptr address) { return reinterpret_cast<void*>(address); }  // NOLINT(performance-no-int-to-ptr)

bool isStreamOrdered() { return std::getenv("PYTORCH_CUDA_ALLOC_CONF") != nullptr; }

void* allocateOnDevice(std::size_t bytes) {
  CUdeviceptr address = 0;
  if (bytes == 0) return nullptr;
  if (bytes > kSegmentBytes) throw std::bad_alloc();
  if (isStreamOrdered())
    return cuMemAllocAsync(&address, bytes, nullptr) == CUDA_SUCCESS ? pointerTo(address) : nullptr;
  const std::size_t room = (bytes + kGrain - 1) / kGrain * kGrain;
  if (const auto reused = current->free.extract(room)) {
    address = reused.mapped();
  } else {
    if (current->end - current->next < room) {
      if (cuMemAlloc(&current->next, kSegmentBytes) != CUDA_SUCCESS) std::abort();
      current->end = current->next + kSegmentBytes;
    }
    address = current->next;
    current->next += room;
  }
  given[address] = {current, room};
  c10::reportMemoryUsageToProfiler(pointerTo(address), static_cast<std::int64_t>(room), 0, 0, kGpu);
  return pointerTo(address);
}

void* allocateOnHost(std::size_t bytes) {
  static char memory[kSegmentBytes];
  c10::reportMemoryUsageToProfiler(memory, static_cast<std::int64_t>(bytes), 0, 0, {0, -1});
  return memory;
}

c10::Allocator deviceAllocator{allocateOnDevice};
c10::Allocator hostAllocator{allocateOnHost};

}  // namespace

extern "C" {

// Null for a lack of memory. A format below 0 is none.
void* makeTensor(const long* shape, const long* strides, int dimensions, int type, int format, bool onHost) try {
  const c10::ArrayRef<long> lengths{shape, static_cast<std::size_t>(dimensions)};
  c10::Allocator* allocator = onHost ? &hostAllocator : &deviceAllocator;
  const auto scalarType = static_cast<c10::ScalarType>(type);
  if (strides != nullptr)
    return at::detail::empty_strided_generic(lengths, {strides, lengths.size}, allocator, {}, scalarType).data;
  const auto layout = format < 0 ? std::nullopt : std::optional(static_cast<c10::MemoryFormat>(format));
  return at::detail::empty_generic(lengths, allocator, {}, scalarType, layout).data;
} catch (const std::bad_alloc&) {
  return nullptr;
}

void* makeByResizing(const long* shape, int dimensions, int type, int offset) {
  const at::Tensor tensor{nullptr, 0, offset, static_cast<c10::ScalarType>(type), &deviceAllocator};
  return at::native::resize_cuda_(tensor, {shape, static_cast<std::size_t>(dimensions)}, std::nullopt).data;
}

void* makeWorkspace(int bytes) { return allocateOnDevice(bytes); }

void freeBlock(CUdeviceptr address) {
  if (isStreamOrdered()) {
    cuMemFreeAsync(address, nullptr);
    return;
  }
  const auto [pool, room] = given.at(address);
  pool->free.emplace(room, address);
  c10::reportMemoryUsageToProfiler(pointerTo(address), -static_cast<std::int64_t>(room), 0, 0, kGpu);
}

void usePool(int number) { current = &pools[number]; }
}
