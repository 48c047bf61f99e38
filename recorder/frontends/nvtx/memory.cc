// NVTX's memory extension, by which any allocator can tell of its heaps and of the regions that it hands out of them.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtMem.h>

#include "recorder/capture/capture.h"
#include "recorder/frontends/nvtx/names.h"

namespace rewarp {
namespace {

// The regions that are registered. The program names one by its address, by its handle, or with all of its heap.
class NvtxRegions {
 public:
  struct Region {
    Range range;
    nvtxMemHeapHandle_t heap = nullptr;
  };

  explicit NvtxRegions(PoolBlocks& blocks) : blocks_(blocks) {
    blocks.onRelease = [this](Range range) { release(range); };
  }

  std::uint64_t add(Region region, CallSite site) {
    const std::uint64_t handle = ++lastHandle_;
    regions_[handle] = region;
    byAddress_.emplace(region.range.begin, handle);
    byHeap_.emplace(addressOf(region.heap), handle);
    blocks_.made(region.range, site, PoolBlocks::Graphs::ShareSegments);
    return handle;
  }

  // 0 if there is none. A heap may lie in a region of another, so the newest at an address is meant.
  std::uint64_t find(std::uint64_t address) const {
    const auto behind = byAddress_.upper_bound({address, UINT64_MAX});
    return behind != byAddress_.begin() && std::prev(behind)->first == address ? std::prev(behind)->second : 0;
  }

  std::uint64_t find(std::uint32_t type, nvtxMemRegionRef_t reference) const {
    if (type == NVTX_MEM_REGION_REF_TYPE_POINTER) return find(addressOf(reference.pointer));
    return type == NVTX_MEM_REGION_REF_TYPE_HANDLE ? addressOf(reference.handle) : 0;
  }

  void remove(std::uint64_t handle, CallSite site) {
    const auto removed = regions_.extract(handle);
    if (!removed) return;
    byAddress_.erase({removed.mapped().range.begin, handle});
    byHeap_.erase({addressOf(removed.mapped().heap), handle});
    blocks_.freed(removed.mapped().range, site);
  }

  void resize(Range range, CallSite site) {
    const auto found = regions_.find(find(range.begin));
    if (found != regions_.end()) blocks_.resized(std::exchange(found->second.range, range), range.size(), site);
  }

  void name(std::uint64_t handle, const std::string& name) {
    if (const auto found = regions_.find(handle); found != regions_.end()) blocks_.name(found->second.range, name);
  }

  void resetHeap(nvtxMemHeapHandle_t heap, CallSite site) {
    removeAll(byHeap_, Range::sized(addressOf(heap), 1), site);
  }

 private:
  using Handles = std::set<std::pair<std::uint64_t, std::uint64_t>>;  // each behind a key

  void release(Range range) { removeAll(byAddress_, range, {}); }

  void removeAll(const Handles& handles, Range keys, CallSite site) {
    const std::vector gone(handles.lower_bound({keys.begin, 0}), handles.lower_bound({keys.end, 0}));
    for (const auto& [key, handle] : gone) remove(handle, site);
  }

  PoolBlocks& blocks_;
  std::unordered_map<std::uint64_t, Region> regions_;  // by handle
  Handles byAddress_;
  Handles byHeap_;
  std::uint64_t lastHandle_ = 0;
};

// Does nothing before CUDA has started, when there is no memory to tell of.
void withRegions(const std::function<void(NvtxRegions&, CallSite)>& body) {
  Capture* capture = Capture::active();
  if (capture == nullptr || !capture->process.recording.options().tensors) return;
  Call& call = capture->callOfThisThread();
  if (call.depth > 0) return;
  const CallSite site = call.thread.siteOfBlock();
  call.thread.locked([&] {
    static auto* regions = new NvtxRegions(capture->process.blocks);
    body(*regions, site);
  });
}

// An element may be longer than this version knows.
template <class Element, class Visit>
void forEachElement(const void* first, std::size_t count, std::size_t size, Visit visit) {
  if (first == nullptr || size < sizeof(Element)) return;
  for (std::size_t i = 0; i < count; ++i)
    visit(loadUnaligned<Element>(static_cast<const std::uint8_t*>(first) + i * size), i);
}

std::optional<Range> rangeOfRegion(nvtxMemVirtualRangeDesc_t region) {
  if (region.size > UINT64_MAX - addressOf(region.ptr)) return std::nullopt;
  return Range::sized(addressOf(region.ptr), region.size);
}

// A heap of a layout tells how one block is laid out. Its regions are no blocks, and its handle is odd.
bool isLayoutHeap(nvtxMemHeapHandle_t heap) { return addressOf(heap) % 2 != 0; }

nvtxMemHeapHandle_t registerHeap(nvtxDomainHandle_t /*domain*/, const nvtxMemHeapDesc_t* heap) {
  static std::atomic<std::uint64_t> count;
  const bool isLayout = heap != nullptr && heap->usage == NVTX_MEM_HEAP_USAGE_TYPE_LAYOUT;
  return pointerTo<nvtxMemHeap_t>(2 * ++count + isLayout);
}

void resetHeap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t heap) {
  withRegions([&](NvtxRegions& regions, CallSite site) { regions.resetHeap(heap, site); });
}

void registerRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsRegisterBatch_t* batch) {
  if (batch == nullptr) return;
  nvtxMemRegionHandle_t* handles = batch->regionHandleElementsOut;
  std::vector<nvtxMemRegionHandle_t> given(handles == nullptr ? 0 : batch->regionCount);
  if (batch->regionType == NVTX_MEM_TYPE_VIRTUAL_ADDRESS && !isLayoutHeap(batch->heap)) {
    withRegions([&](NvtxRegions& regions, CallSite site) {
      const auto add = [&](nvtxMemVirtualRangeDesc_t region, std::size_t i) {
        const std::optional<Range> range = rangeOfRegion(region);
        if (!range) return;
        const std::uint64_t handle = regions.add({*range, batch->heap}, site);
        if (i < given.size()) given[i] = pointerTo<nvtxMemRegion_t>(handle);
      };
      forEachElement<nvtxMemVirtualRangeDesc_t>(batch->regionDescElements, batch->regionCount,
                                                batch->regionDescElementSize, add);
    });
  }
  std::ranges::copy(given, handles);
}

void resizeRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsResizeBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  withRegions([&](NvtxRegions& regions, CallSite site) {
    const auto resize = [&](nvtxMemVirtualRangeDesc_t region, std::size_t) {
      if (const std::optional<Range> range = rangeOfRegion(region)) regions.resize(*range, site);
    };
    forEachElement<nvtxMemVirtualRangeDesc_t>(batch->regionDescElements, batch->regionDescCount,
                                              batch->regionDescElementSize, resize);
  });
}

void unregisterRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsUnregisterBatch_t* batch) {
  if (batch == nullptr) return;
  withRegions([&](NvtxRegions& regions, CallSite site) {
    const auto remove = [&](nvtxMemRegionRef_t reference, std::size_t) {
      regions.remove(regions.find(batch->refType, reference), site);
    };
    forEachElement<nvtxMemRegionRef_t>(batch->refElements, batch->refCount, batch->refElementSize, remove);
  });
}

void nameRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsNameBatch_t* batch) {
  if (batch == nullptr) return;
  withRegions([&](NvtxRegions& regions, CallSite) {
    const auto name = [&](nvtxMemRegionNameDesc_t region, std::size_t) {
      regions.name(regions.find(region.regionRefType, region.region), nvtxText(region.nameType, region.name));
    };
    forEachElement<nvtxMemRegionNameDesc_t>(batch->regionElements, batch->regionCount, batch->regionElementSize, name);
  });
}

void installMemoryCalls(const nvtxExtModuleSegment_t& segment) {
  const auto set = [&](std::size_t slot, auto* function) {
    if (slot < segment.slotCount) segment.functionSlots[slot] = reinterpret_cast<std::intptr_t>(function);
  };
  set(NVTX3EXT_CBID_nvtxMemHeapRegister, registerHeap);
  set(NVTX3EXT_CBID_nvtxMemHeapUnregister, resetHeap);
  set(NVTX3EXT_CBID_nvtxMemHeapReset, resetHeap);
  set(NVTX3EXT_CBID_nvtxMemRegionsRegister, registerRegions);
  set(NVTX3EXT_CBID_nvtxMemRegionsResize, resizeRegions);
  set(NVTX3EXT_CBID_nvtxMemRegionsUnregister, unregisterRegions);
  set(NVTX3EXT_CBID_nvtxMemRegionsName, nameRegions);
}

}  // namespace
}  // namespace rewarp

// The functions of other extensions, and of another version of this one, are left to do nothing.
// NOLINTNEXTLINE(readability-identifier-naming): NVTX's name
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* module) {
  if (module->moduleId != NVTX_EXT_MODULEID_MEM || module->segmentsCount == 0) return 1;
  if (module->compatId == NVTX_EXT_COMPATID_MEM) {
    rewarp::installMemoryCalls(module->segments[0]);
  } else if (rewarp::Capture* capture = rewarp::Capture::active()) {
    capture->callOfThisThread().thread.locked([&] {
      capture->process.recording.remark("an allocator's blocks are not recorded: it uses another version of NVTX");
    });
  }
  return 1;
}
