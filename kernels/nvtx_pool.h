// A pooling allocator as small as can be, for the gallery and the tests. It tells NVTX of its blocks.
#pragma once

#include <nvtx3/nvToolsExtMem.h>

#include <cstdint>
#include <map>

template <class Request>
Request newNvtxRequest() {
  Request request{};
  request.extCompatID = NVTX_EXT_COMPATID_MEM;
  request.structSize = sizeof request;
  return request;
}

inline void unregisterRegion(nvtxMemRegionRef_t region, std::uint32_t type = NVTX_MEM_REGION_REF_TYPE_POINTER) {
  auto batch = newNvtxRequest<nvtxMemRegionsUnregisterBatch_t>();
  batch.refType = type;
  batch.refCount = 1;
  batch.refElementSize = sizeof region;
  batch.refElements = &region;
  nvtxMemRegionsUnregister(nullptr, &batch);
}

// Its user says where each block lies.
class NvtxHeap {
 public:
  NvtxHeap(void* arena, std::size_t size, std::uint32_t usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR)
      : arena_(static_cast<char*>(arena)) {
    const nvtxMemVirtualRangeDesc_t range{size, arena};
    auto heap = newNvtxRequest<nvtxMemHeapDesc_t>();
    heap.usage = usage;
    heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    heap.typeSpecificDescSize = sizeof range;
    heap.typeSpecificDesc = &range;
    handle_ = nvtxMemHeapRegister(nullptr, &heap);
  }

  // Both numbers count elements.
  template <class T = char>
  T* takeAt(std::size_t first, std::size_t count, nvtxMemRegionHandle_t* handle = nullptr) {
    T* const start = reinterpret_cast<T*>(arena_) + first;
    const nvtxMemVirtualRangeDesc_t range{count * sizeof(T), start};
    auto batch = newNvtxRequest<nvtxMemRegionsRegisterBatch_t>();
    batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    batch.heap = handle_;
    batch.regionCount = 1;
    batch.regionDescElementSize = sizeof range;
    batch.regionDescElements = &range;
    batch.regionHandleElementsOut = handle;
    nvtxMemRegionsRegister(nullptr, &batch);
    return start;
  }

  char* arena() const { return arena_; }
  void reset() { nvtxMemHeapReset(nullptr, handle_); }
  void close() { nvtxMemHeapUnregister(nullptr, handle_); }

 private:
  char* arena_;
  nvtxMemHeapHandle_t handle_ = nullptr;
};

class NvtxPool {
 public:
  NvtxPool(void* arena, std::size_t size, std::size_t alignment = 512) : heap_(arena, size), alignment_(alignment) {}

  // From the first gap that is large enough.
  template <class T = int>
  T* take(std::size_t count) {
    const std::size_t room = (count * sizeof(T) + alignment_ - 1) / alignment_ * alignment_;
    std::size_t start = 0;
    for (const auto& [other, end] : ends_) {
      if (start + room <= other) break;
      start = end;
    }
    ends_[start] = start + room;
    return reinterpret_cast<T*>(heap_.takeAt(start, count * sizeof(T)));
  }

  void giveBack(void* block) {
    ends_.erase(static_cast<char*>(block) - heap_.arena());
    unregisterRegion({block});
  }

 private:
  NvtxHeap heap_;
  std::size_t alignment_;
  std::map<std::size_t, std::size_t> ends_;  // of the live blocks, by their starts
};
