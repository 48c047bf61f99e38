#include "replayer/engines/gpu/memory.h"

#include "format/base/error.h"
#include "format/container/blocking.h"

namespace rewarp {

using Kind = schema::Allocation::Kind;

CUmemAllocationProp GpuMemory::propertiesOf(Backing backing) const {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = backing == Backing::Device ? CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, gpu_.device()}
                                                   : CUmemLocation{hostLocation_, 0};
  return properties;
}

CUmemGenericAllocationHandle GpuMemory::create(std::uint64_t size, Backing backing) {
  CUmemGenericAllocationHandle handle = 0;
  const auto attempt = [&] {
    const CUmemAllocationProp properties = propertiesOf(backing);
    return driver_.cuMemCreate(&handle, size, &properties, 0);
  };
  CUresult result = attempt();
  // A container may forbid the system calls for NUMA, or keep the process off node 0.
  if (result != CUDA_SUCCESS && backing == Backing::Host && hostLocation_ == CU_MEM_LOCATION_TYPE_HOST_NUMA) {
    hostLocation_ = CU_MEM_LOCATION_TYPE_HOST;
    result = attempt();
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY && parked_.empty()) {
    releaseSpares({0, UINT64_MAX});
    releaseIdle({0, UINT64_MAX});
    result = attempt();
  }
  gpu_.check(result, backing == Backing::Host ? "allocate pinned memory at its recorded address" : "allocate memory");
  return handle;
}

void GpuMemory::attach(Range range, CUmemGenericAllocationHandle handle, std::uint64_t offset, Backing backing) {
  releaseSpares(range);
  gpu_.check(driver_.cuMemMap(range.begin, range.size(), offset, handle, 0), "map memory");
  segments_.assign(range, backing);
  const CUmemAccessDesc access[] = {{propertiesOf(Backing::Device).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
                                    {propertiesOf(Backing::Host).location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
  gpu_.check(driver_.cuMemSetAccess(range.begin, range.size(), access, backing == Backing::Host ? 2 : 1), "map memory");
}

void GpuMemory::back(Range range, Backing backing) {
  if (backing == Backing::Island) {
    gpu_.check(driver_.cuMemHostRegister(pointerTo(range.begin), range.size(), CU_MEMHOSTREGISTER_DEVICEMAP),
               "register host memory");
    return segments_.assign(range, backing);
  }
  if (const auto* spare = spares_.find(range.begin);
      spare != nullptr && spare->range == range && spare->value == backing) {
    spares_.erase(range);
    segments_.assign(range, backing);
  } else {
    const CUmemGenericAllocationHandle handle = create(range.size(), backing);
    attach(range, handle, 0, backing);
    driver_.cuMemRelease(handle);  // the mapping keeps it
  }
  zero(range);  // for a kernel that reads past its buffer
}

void GpuMemory::release(Range segment, Backing backing) {
  gpu_.check(backing == Backing::Island ? driver_.cuMemHostUnregister(pointerTo(segment.begin))
                                        : driver_.cuMemUnmap(segment.begin, segment.size()),
             "free memory");
  segments_.erase(segment);
  plain_.erase(segment);
  mappings_.erase(segment);
}

void GpuMemory::releaseSpares(Range range) {
  for (const auto& spare : spares_.overlapping(range)) {
    gpu_.check(driver_.cuMemUnmap(spare.range.begin, spare.range.size()), "free memory");
    spares_.erase(spare.range);
  }
}

void GpuMemory::releaseIdle(Range range, std::optional<Backing> spared) {
  for (const auto& [segment, backing] : segments_.overlapping(range)) {
    if (backing != spared && used_.overlapping(segment).empty()) release(segment, backing);
  }
}

bool GpuMemory::isOnHost(Range range) const {
  return range.begin <= range.end &&
         segments_.gaps(range, [](Backing backing) { return backing != Backing::Device; }).empty();
}

std::vector<Range> GpuMemory::backed() const {
  RangeSet all;
  for (const auto& segment : segments_.all()) all.add(segment.range);
  return all.ranges();
}

void GpuMemory::zero(Range range) {
  if (isOnHost(range)) {
    std::memset(pointerTo(range.begin), 0, range.size());
  } else {
    gpu_.check(driver_.cuMemsetD8Async(range.begin, 0, range.size(), stream_), "clear memory");
    gpu_.check(driver_.cuStreamSynchronize(stream_), "clear memory");
  }
}

void GpuMemory::allocate(schema::Allocation::Reader allocation) {
  const Range range = Range::sized(allocation.getAddress(), allocation.getSize());
  Backing backing = onHost(allocation.getKind()) ? Backing::Host : Backing::Device;
  Range whole{roundDown(range.begin, kBackingUnit), roundUp(range.end, kBackingUnit)};
  const auto& islands = gpu_.needs().hostIslands;
  if (const auto island = std::ranges::upper_bound(islands, range.begin, {}, &Range::end);
      island != islands.end() && island->contains(range)) {
    backing = Backing::Island;
    whole = *island;
  }

  releaseIdle(whole, backing);
  used_.assign(range, allocation.getKind());
  const auto reused = segments_.overlapping(whole);
  const bool isPlain = allocation.getKind() == Kind::DEVICE || allocation.getKind() == Kind::PINNED;
  for (const Range gap : segments_.gaps(whole)) {
    back(gap, backing);
    if (isPlain && backing != Backing::Island) plain_.assign(gap, true);
  }
  if (backing == Backing::Island) return zero(range);
  for (const auto& segment : reused) {
    if (segment.value != backing) {
      fail(Status::CannotRun, "host and device memory share a page at {:#x}", segment.range.begin);
    }
    zero(range.clippedTo(segment.range));
  }
}

// A pool keeps its memory, as the driver's does: a late use of it reads another's bytes, and does not fault.
void GpuMemory::free(std::uint64_t address) {
  const auto* found = used_.find(address);
  if (found == nullptr) return;
  const auto [range, kind] = *found;
  used_.erase(range);
  if (kind != Kind::POOL && kind != Kind::GRAPH) releaseIdle(range);
}

void GpuMemory::createPhysical(schema::Physical::Reader physical) {
  const Backing backing = physical.getOnHost() ? Backing::Host : Backing::Device;
  physicals_[physical.getId()] = {create(physical.getSize(), backing), backing, 0, physical.getSize()};
}

void GpuMemory::releasePhysical(std::uint32_t id) {
  gpu_.check(driver_.cuMemRelease(defined(physicals_, id, "physical memory").handle), "free memory");
  physicals_.erase(id);
}

void GpuMemory::map(schema::Mapping::Reader mapping) {
  const Range range = Range::sized(mapping.getAddress(), mapping.getSize());
  Physical& physical = defined(physicals_, mapping.getPhysical(), "physical memory");
  releaseIdle(range);
  used_.assign(range, Kind::DEVICE);
  attach(range, physical.handle, mapping.getOffset(), physical.backing);
  mappings_.assign(range, {mapping.getPhysical(), mapping.getOffset(), physical.size});
  const std::uint64_t end = mapping.getOffset() + range.size();
  if (end <= physical.zeroed) return;
  zero({range.end - std::min(range.size(), end - physical.zeroed), range.end});
  physical.zeroed = end;
}

void GpuMemory::unmap(Range range) {
  used_.erase(range);
  releaseIdle(range);
}

std::vector<GpuMemory::Parked> GpuMemory::findParkable() const {
  std::vector<Parked> found;
  std::unordered_map<std::uint32_t, std::size_t> places;
  for (const auto& [segment, backing] : segments_.all()) {
    if (backing != Backing::Device) continue;
    const auto* mapped = mappings_.find(segment.begin);
    const Mapping mapping = mapped != nullptr ? mapped->value : Mapping{0, 0, segment.size()};
    const std::size_t place =
        mapped != nullptr ? places.try_emplace(mapping.physical, found.size()).first->second : found.size();
    if (place == found.size()) found.emplace_back().physical = mapping.physical;
    found[place].segments.emplace_back(segment, mapping.offset);
    if (segment.size() == mapping.physicalSize) found[place].whole = segment;
  }
  std::erase_if(found, [](const Parked& piece) { return piece.whole.empty(); });
  return found;
}

void GpuMemory::park() {
  parked_ = findParkable();
  for (Parked& piece : parked_) {
    piece.bytes = std::make_unique_for_overwrite<std::uint8_t[]>(piece.whole.size());
    gpu_.check(driver_.cuMemcpyAsync(addressOf(piece.bytes.get()), piece.whole.begin, piece.whole.size(), stream_),
               "park memory");
    gpu_.check(driver_.cuStreamSynchronize(stream_), "park memory");
    for (const auto& [segment, offset] : piece.segments)
      gpu_.check(driver_.cuMemUnmap(segment.begin, segment.size()), "park memory");
    if (physicals_.contains(piece.physical)) driver_.cuMemRelease(physicals_.at(piece.physical).handle);
  }
}

void GpuMemory::unpark() {
  for (Parked& piece : parked_) {
    const CUmemGenericAllocationHandle handle = create(piece.whole.size(), Backing::Device);
    for (const auto& [segment, offset] : piece.segments) attach(segment, handle, offset, Backing::Device);
    if (physicals_.contains(piece.physical)) {
      physicals_.at(piece.physical).handle = handle;
    } else {
      driver_.cuMemRelease(handle);
    }
    gpu_.check(driver_.cuMemcpyAsync(piece.whole.begin, addressOf(piece.bytes.get()), piece.whole.size(), stream_),
               "restore memory");
    gpu_.check(driver_.cuStreamSynchronize(stream_), "restore memory");
    piece.bytes.reset();
  }
  parked_.clear();
}

void GpuMemory::releaseAll() {
  for (const auto& segment : std::exchange(plain_, {}).all()) {
    spares_.assign(segment.range, segments_.find(segment.range.begin)->value);
    segments_.erase(segment.range);
  }
  unmap({0, UINT64_MAX});
  while (!physicals_.empty()) releasePhysical(physicals_.begin()->first);
}

}  // namespace rewarp
