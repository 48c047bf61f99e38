#include "replayer/job/sharing/sharers.h"

#include "format/base/error.h"
#include "format/model/region.h"

namespace rewarp {
namespace {

std::vector<RecordedOp> operationsOf(const TraceReader& trace) {
  std::vector<RecordedOp> operations;
  trace.forEachOperation([&](RecordedOp& op) {
    operations.push_back(std::move(op));
    return true;
  });
  return operations;
}

Range memoryDefinedBy(Operation::Reader op) {
  if (op.isGlobal()) return rangeOfBlock(op.getGlobal());
  if (op.isMap()) return rangeOfBlock(op.getMap());
  const Work::Reader work = op.isWork()        ? op.getWork()
                            : op.isGraphNode() ? op.getGraphNode().getWork()
                                               : Work::Reader();
  return work.isAllocate() ? rangeOfBlock(work.getAllocate()) : Range();
}

std::vector<Sharer::Handle> handlesIn(const std::vector<RecordedOp>& operations) {
  std::vector<Sharer::Handle> handles;
  std::unordered_map<std::uint64_t, std::size_t> allocations;
  std::unordered_map<std::uint32_t, std::size_t> events;
  std::unordered_map<std::uint32_t, std::size_t> physicals;
  for (std::size_t place = 0; place < operations.size(); ++place) {
    const Operation::Reader op = operations[place].get();
    if (const Range memory = memoryDefinedBy(op); !memory.empty()) allocations[memory.begin] = place;
    if (op.isEventCreate()) events[op.getEventCreate().getId()] = place;
    if (op.isPhysicalCreate()) physicals[op.getPhysicalCreate().getId()] = place;
    if (!isShare(op)) continue;
    const auto share = op.getWork().getShare();
    Sharer::Handle& handle = handles.emplace_back(Sharer::Handle{share.getKey(), share.getImports(), {}});
    if (share.isEvent()) {
      handle.event = share.getEvent();
      handle.definition = defined(events, handle.event, "event");
    } else if (share.isPhysical()) {
      handle.physical = share.getPhysical();
      if (handle.imports) physicals[handle.physical] = place;
      handle.definition = defined(physicals, handle.physical, "physical memory");
    } else {
      handle.definition = defined(allocations, share.getAllocation(), "an allocation at");
      handle.memory = memoryDefinedBy(operations[handle.definition].get());
    }
  }
  return handles;
}

RangeMap<bool> ownMemoryIn(const std::vector<RecordedOp>& operations, const std::vector<Sharer::Handle>& handles) {
  std::vector<bool> isImport(operations.size());
  for (const Sharer::Handle& handle : handles)
    isImport[handle.definition] = isImport[handle.definition] || handle.imports;
  RangeMap<bool> own;
  for (std::size_t place = 0; place < operations.size(); ++place) {
    const Operation::Reader op = operations[place].get();
    if (!isImport[place]) own.assign(memoryDefinedBy(op), true);
    if (!op.isMemory()) continue;
    for (const auto variable : op.getMemory().getGlobals()) own.assign(rangeOfBlock(variable), true);
  }
  return own;
}

}  // namespace

Sharer::Sharer(const RankLog& of, TraceStart start, std::uint32_t number, std::uint32_t ofCount, RangeMap<bool>& taken)
    : log(of),
      trace(of.path, start),
      index(number),
      count(ofCount),
      operations(operationsOf(trace)),
      stateSize(std::ranges::lower_bound(operations, trace.header().getFirstOperation(), {}, &RecordedOp::id) -
                operations.begin()),
      handles(handlesIn(operations)),
      relocation(ownMemoryIn(operations, handles), taken),
      jointIds(operations.size()) {
  if (startsFromSnapshot() && !snapshot().get().isMemory())
    fail(Status::BadFile, "{} starts late, but has no snapshot", log.path);
}

std::uint32_t Sharer::idOf(std::uint32_t own) const {
  const std::uint64_t id = own == 0 ? 0 : std::uint64_t{own - 1} * count + index + 1;
  if (id > UINT32_MAX) fail(Status::CannotRun, "together they need ids of more than 32 bits");
  return static_cast<std::uint32_t>(id);
}

OpId Sharer::operationOf(OpId own) const {
  const auto behind = std::ranges::upper_bound(operations, own, {}, &RecordedOp::id);
  return behind == operations.begin() ? 0 : jointIds[behind - operations.begin() - 1];
}

Sharers::Sharers(const std::vector<const RankLog*>& logs, const std::vector<TraceStart>& starts) {
  RangeMap<bool> taken;
  std::size_t withTextures = 0;
  for (std::size_t i = 0; i < logs.size(); ++i) {
    const Sharer& process = all_.emplace_back(*logs[i], starts[i], i, logs.size(), taken);
    withTextures += std::ranges::any_of(process.operations, &Operation::Reader::isTextureCreate, &RecordedOp::get);
    for (const Sharer::Handle& handle : process.handles) {
      if (!handle.imports) exports_[handle.key] = {&process, &handle, process.relocation.address(handle.memory.begin)};
    }
  }
  if (withTextures > 1) fail(Status::CannotRun, "several of them have textures, whose handles would collide");
  findOrigins();
}

// What was imported may be exported again, so it goes on until no more is found.
void Sharers::findOrigins() {
  for (std::size_t known = SIZE_MAX; std::exchange(known, origins_.size()) != origins_.size();) {
    for (const Sharer& process : all_) {
      for (const Sharer::Handle& handle : process.handles) {
        const Export* source = exportOf(handle.key);
        if (handle.physical == 0 || source == nullptr) continue;
        const bool isOwn = process.operations[handle.definition].get().isPhysicalCreate();
        const Export* origin = isOwn ? source : originOf(*source->process, source->handle->physical);
        if (origin != nullptr && origins_.try_emplace({&process, handle.physical}, origin).second) ++holders_[origin];
      }
    }
  }
}

const Sharers::Export* Sharers::originOf(const Sharer& process, std::uint32_t physical) const {
  const auto found = origins_.find({&process, physical});
  return found == origins_.end() ? nullptr : found->second;
}

const Sharers::Export* Sharers::exportOf(std::uint64_t key) const {
  const auto found = exports_.find(key);
  return found == exports_.end() ? nullptr : &found->second;
}

Range Sharers::commonPartOf(const Sharer::Handle& handle) const {
  const std::uint64_t exported = exports_.at(handle.key).handle->memory.size();
  return Range::sized(handle.memory.begin, std::min(handle.memory.size(), exported));
}

}  // namespace rewarp
