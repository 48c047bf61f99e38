#include "recorder/capture/calls/call_table.h"
#include "recorder/capture/calls/callers.h"

namespace rewarp {
namespace {

void fillMapping(schema::Mapping::Builder mapping, Range range) {
  mapping.setAddress(range.begin);
  mapping.setSize(range.size());
}

void create(Process& process, Call& call, const cuMemCreate_args& p) {
  const std::uint32_t id = process.handles.physicals.add(call, *p.handle);
  call.thread.emit([&](auto op) {
    auto physical = op.initPhysicalCreate();
    physical.setId(id);
    physical.setSize(p.size);
    physical.setOnHost(p.prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE);
    physical.setDevice(p.prop->location.id);
  });
  refuseIfMadeForDma(call);
}

void release(Process& process, Call& call, CUmemGenericAllocationHandle handle) {
  auto& extra = process.memory.extraPhysicalReferences;
  if (const auto held = extra.find(handle); held != extra.end()) {
    if (--held->second == 0) extra.erase(held);
  } else if (const std::uint32_t id = process.handles.physicals.remove(handle)) {
    call.thread.emit([&](auto op) { op.setPhysicalRelease(id); });
  }
}

void map(Process& process, Call& call, const cuMemMap_args& p) {
  const std::uint32_t physical = process.handles.physicals.find(p.handle);
  if (physical == 0) return call.refuse("it maps memory whose creation the recorder cannot name");
  const Range range = Range::sized(p.ptr, p.size);
  process.memory.add(call, range, {MemoryMap::Kind::Mapped, 0});
  call.thread.emit([&](auto op) {
    fillMapping(op.initMap(), range);
    op.getMap().setPhysical(physical);
    op.getMap().setOffset(p.offset);
  });
}

// Replay gives full access to all that it maps. The recorder only needs to know what it can read itself.
void setAccess(Process& process, Call& call, const cuMemSetAccess_args& p) {
  const Range range = Range::sized(p.ptr, p.size);
  for (const CUmemAccessDesc& access : std::span(p.desc, p.count)) {
    const bool closed = access.flags == CU_MEM_ACCESS_FLAGS_PROT_NONE;
    if (access.location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
      RangeMap<bool>& open = process.memory.accessOfDevices[access.location.id];
      closed ? open.erase(range) : open.assign(range, true);
    } else if (closed) {
      process.hostMemory.unpin(range);
    } else if (!process.hostMemory.isPinned(range.begin)) {
      process.hostMemory.pin(range, call.recording.journal.lastOperation(), HostMemory::Origin::Foreign);
    }
  }
}

// It promises no wait for the work that still uses the range.
void beginUnmap(Process& process, Call& call, Range range) {
  call.announceRelease();
  process.hostMemory.setFreeing(range.begin, true);
  call.onSuccess = [&process, range](Call& done) {
    process.memory.remove(range);
    done.thread.emit([&](auto op) { fillMapping(op.initUnmap(), range); });
  };
  call.onExit = [&process, range](Call&) { process.hostMemory.setFreeing(range.begin, false); };
}

}  // namespace

void addVirtualMemoryCalls(CallTable& table) {
  table.onSuccess<cuMemCreate_args>([](Process& process, Call& call, auto& p) { create(process, call, p); });
  table.onSuccess<cuMemMap_args>([](Process& process, Call& call, auto& p) { map(process, call, p); });
  table.onSuccess<cuMemSetAccess_args>([](Process& process, Call& call, auto& p) { setAccess(process, call, p); });
  table.atEntry<cuMemUnmap_args>(
      [](Process& process, Call& call, auto& p) { beginUnmap(process, call, Range::sized(p.ptr, p.size)); });
  table.atEntry<cuMemRelease_args>([](Process&, Call& call, auto&) { call.announceRelease(); });
  table.onSuccess<cuMemRelease_args>([](Process& process, Call& call, auto& p) { release(process, call, p.handle); });
  table.onSuccess<cuMemRetainAllocationHandle_args>(
      [](Process& process, Call&, auto& p) { ++process.memory.extraPhysicalReferences[*p.handle]; });
}

}  // namespace rewarp
