#include "recorder/capture/memory/memory_map.h"

#include "format/container/blocking.h"

namespace rewarp {

void MemoryMap::add(Call& call, Range range, Block block) {
  if (beforeAdd) beforeAdd(call, block.kind);
  if (block.kind != Kind::Graph) call.awaitRelease([&] { return blocks_.overlapping(range).empty(); });
  blocks_.assign(range, block);
}

void MemoryMap::remove(Range range) {
  blocks_.erase(range);
  if (onRemove) onRemove(range);
  opensOfImports.erase(range.begin);
  for (auto& [device, open] : accessOfDevices) open.erase(range);
  hostMemory_.unpin(range);
}

void MemoryMap::allocate(Call& call, schema::Allocation::Reader allocation, std::uint32_t context,
                         std::uint32_t stream) {
  const Range range = Range::sized(allocation.getAddress(), allocation.getSize());
  const bool pinned = onHost(allocation.getKind());
  const bool isOfPool = allocation.getKind() == schema::Allocation::Kind::POOL;
  add(call, range, {pinned ? Kind::Pinned : isOfPool ? Kind::Pool : Kind::Device, context});
  const OpId id = call.thread.emit([&](auto op) {
    op.setStream(stream);
    op.initWork().setAllocate(allocation);
  });
  using Origin = HostMemory::Origin;
  const Origin origin = allocation.getKind() == schema::Allocation::Kind::PINNED ? Origin::Allocated : Origin::Foreign;
  if (pinned) hostMemory_.pin(range, id, allocation.getManaged() ? Origin::Managed : origin);
  if (allocation.getKind() == schema::Allocation::Kind::PINNED &&
      (!allocation.getManaged() || hostMemory_.storeLog != nullptr)) {
    hostMemory_.readGuard.addBuffer(range);  // a real driver protects managed pages itself
  }
}

void MemoryMap::free(Call& call, std::uint64_t address, std::uint32_t stream) {
  if (address == 0) return;
  const auto* block = find(address);
  if (block == nullptr) return call.refuse("it frees memory that the recorder did not see allocated");
  if (const auto* live = graphMemory_.find(address)) graphMemory_.erase(live->range);
  if (block->value.kind != Kind::Graph) remove(block->range);  // a graph allocates the same bytes at each launch
  call.thread.emit([&](auto op) {
    op.setStream(stream);
    op.initWork().setFree(address);
  });
}

void MemoryMap::launchNode(Call& call, Work::Reader work) {
  if (work.isAllocate()) {
    graphMemory_.assign(Range::sized(work.getAllocate().getAddress(), work.getAllocate().getSize()),
                        {Kind::Graph, handles_.findContext(call.context)});
  } else if (const auto* live = graphMemory_.find(work.getFree())) {
    graphMemory_.erase(live->range);
  }
}

std::vector<MemoryMap::Readable> MemoryMap::readable() const {
  std::vector<Readable> found;
  const auto take = [&](Range range, Kind kind, std::uint32_t Handles::Context::* field, std::uint32_t value) {
    const auto home =
        std::ranges::find(handles_.contexts(), value, [&](const auto& entry) { return entry.second.*field; });
    if (kind == Kind::Pinned || home != handles_.contexts().end())
      found.push_back({range, kind, kind == Kind::Pinned ? nullptr : home->first});
  };
  // Each part through the first device that reaches it.
  const auto takeMapping = [&](Range mapping) {
    RangeMap<bool> taken;
    for (const auto& [device, access] : accessOfDevices) {
      const std::size_t before = found.size();
      for (const auto& open : access.overlapping(mapping)) {
        for (const Range part : taken.gaps(open.range.clippedTo(mapping)))
          take(part, Kind::Mapped, &Handles::Context::device, device);
      }
      for (const Readable& part : std::span(found).subspan(before)) taken.assign(part.range, true);
    }
  };
  for (const auto& [range, block] : blocks_.all()) {
    if (block.kind == Kind::Mapped) {
      takeMapping(range);
    } else if (block.kind != Kind::Graph && block.kind != Kind::Global) {
      take(range, block.kind, &Handles::Context::id, block.owner);
    }
  }
  for (const auto& [range, block] : graphMemory_.all()) take(range, block.kind, &Handles::Context::id, block.owner);
  return found;
}

void MemoryMap::freeContext(Call& call, std::uint32_t context) {
  std::erase_if(arrays, [&](const auto& entry) { return handles_.findContext(entry.second.context) == context; });
  for (const auto& [range, block] : blocks_.all()) {
    if ((block.kind == Kind::Device || block.kind == Kind::Pinned) && block.owner == context) free(call, range.begin);
  }
}

unsigned askPointer(Call& call, CUpointer_attribute attribute, std::uint64_t address) {
  unsigned value = 0;
  void* answer = &value;
  call.ask(&Driver::cuPointerGetAttributes, 1U, &attribute, &answer, address);
  return value;
}

std::optional<schema::Place::Kind> MemoryMap::classify(Call& call, std::uint64_t address, CUmemorytype declared) {
  using Place = schema::Place::Kind;
  if (hostMemory_.isPinned(address)) return Place::PINNED;
  if (find(address) != nullptr) return Place::DEVICE;
  if (declared == CU_MEMORYTYPE_DEVICE) return std::nullopt;
  if (declared == CU_MEMORYTYPE_HOST) return Place::STAGED;
  const unsigned type = askPointer(call, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
  return type == CU_MEMORYTYPE_DEVICE ? std::nullopt : std::optional(Place::STAGED);
}

}  // namespace rewarp
