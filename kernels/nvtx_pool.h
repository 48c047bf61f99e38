// A pooling allocator as small as can be, for the gallery and the tests. It tells NVTX of its blocks.
#pragma once

#include <nvtx3/nvToolsExtMem.h>

#include <map>

class NvtxPool {
 public:
  NvtxPool(void* arena, std::size_t size, std::size_t alignment = 512)
      : arena_(static_cast<char*>(arena)), alignment_(alignment) {
    const nvtxMemVirtualRangeDesc_t range{size, arena};
    auto heap = newRequest<nvtxMemHeapDesc_t>();
    heap.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
    heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    heap.typeSpecificDescSize = sizeof range;
    heap.typeSpecificDesc = &range;
    heap_ = nvtxMemHeapRegister(nullptr, &heap);
  }

  // From the first gap that is large enough.
  template <class T = int>
  T* take(std::size_t count) {
    const std::size_t room = (count * sizeof(T) + alignment_ - 1) / alignment_ * alignment_;
    char* start = arena_;
    for (const auto& [other, end] : ends_) {
      if (start + room <= other) break;
      start = end;
    }
    ends_[start] = start + room;
    const nvtxMemVirtualRangeDesc_t range{count * sizeof(T), start};
    auto batch = newRequest<nvtxMemRegionsRegisterBatch_t>();
    batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    batch.heap = heap_;
    batch.regionCount = 1;
    batch.regionDescElementSize = sizeof range;
    batch.regionDescElements = &range;
    nvtxMemRegionsRegister(nullptr, &batch);
    return reinterpret_cast<T*>(start);
  }

  void giveBack(void* block) {
    ends_.erase(static_cast<char*>(block));
    const nvtxMemRegionRef_t region{block};
    auto batch = newRequest<nvtxMemRegionsUnregisterBatch_t>();
    batch.refType = NVTX_MEM_REGION_REF_TYPE_POINTER;
    batch.refCount = 1;
    batch.refElementSize = sizeof region;
    batch.refElements = &region;
    nvtxMemRegionsUnregister(nullptr, &batch);
  }

 private:
  template <class Request>
  static Request newRequest() {
    Request request{};
    request.extCompatID = NVTX_EXT_COMPATID_MEM;
    request.structSize = sizeof request;
    return request;
  }

  char* arena_;
  std::size_t alignment_;
  nvtxMemHeapHandle_t heap_ = nullptr;
  std::map<char*, char*> ends_;  // of the live blocks, by their starts
};
