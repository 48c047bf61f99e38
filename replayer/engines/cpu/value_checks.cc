#include "replayer/engines/cpu/value_checks.h"

#include "format/container/blocking.h"
#include "format/model/blocks.h"
#include "format/model/collectives.h"
#include "format/model/work_traits.h"

namespace rewarp {
namespace {

constexpr Range kAllAddresses{0, UINT64_MAX};

bool anyWatch(const WatchList& list, const std::function<bool(const Watch&)>& holds) {
  return holds(list.all) || std::ranges::any_of(list.instead | std::views::values, holds);
}

// Arrays have no shadow.
bool hasShadow(schema::Place::Reader place) {
  return place.getKind() != schema::Place::Kind::ARRAY && place.getKind() != schema::Place::Kind::STAGED;
}

}  // namespace

bool ValueChecks::areWanted(const WatchList& list) {
  return anyWatch(list,
                  [](const Watch& watch) { return watch.uninitialised || watch.bounds || !watch.nonFiniteAt.empty(); });
}

ValueChecks::ValueChecks(const RunContext& context)
    : program_(context.program),
      observations_(context.observations),
      tracker_([&seen = observations_.seen](WorkKey launch, BadAccess access) {
        seen[launch].badAccesses.push_back(std::move(access));
      }),
      findsUnwritten_(anyWatch(observations_.list(), &Watch::uninitialised)) {
  std::set<std::uint32_t> mapped;
  std::uint64_t launches = 0;
  bool hasOutputs = false;
  bool hasSnapshot = false;
  for (const RecordedOp& recorded : program_.graph().operations()) {
    const Operation::Reader op = recorded.get();
    if (op.isWork() && op.getWork().isShare()) {
      const auto share = op.getWork().getShare();
      if (share.isAllocation()) sharedAllocations_.insert(share.getAllocation());
      if (share.isPhysical()) exemptPhysicals_.insert(share.getPhysical());
    }
    if (op.isMap() && !mapped.insert(op.getMap().getPhysical()).second)
      exemptPhysicals_.insert(op.getMap().getPhysical());
    if (op.isPhysicalCreate() && op.getPhysicalCreate().getOnHost())
      hostPhysicals_.insert(op.getPhysicalCreate().getId());
    if (op.isWork() && op.getWork().isLaunch()) ++launches;
    hasOutputs |= op.isDownload() || op.isHostRead();
    hasSnapshot |= op.isMemory();
  }
  // Such is a launch that has been cut out of a trace.
  storesAreOutputs_ = hasSnapshot && launches == 1 && !hasOutputs;
}

void ValueChecks::addMemory(Range range, bool isOfDevice, bool isExempt) {
  removeMemory(range);
  if (isExempt) return tracker_.memory.exempt(range);
  if (!isOfDevice || !findsUnwritten_) return;
  deviceMemory_.assign(range, true);
  tracker_.memory.markUnwritten(range);
}

void ValueChecks::removeMemory(Range range) {
  deviceMemory_.erase(range);
  tracker_.memory.forget(range);
}

// Each is marked before the first work that may use it. A block that was resized keeps what it held.
void ValueChecks::handOutUpTo(OpId time) {
  if (!findsUnwritten_) return;
  const std::deque<Block>& blocks = program_.blocks().all();
  for (; blocksHandedOut_ < blocks.size() && blocks[blocksHandedOut_].madeAt <= time; ++blocksHandedOut_) {
    const Block& block = blocks[blocksHandedOut_];
    const Range fresh{block.resizedFrom != nullptr ? block.resizedFrom->bytes.end : block.bytes.begin, block.bytes.end};
    for (const auto& memory : deviceMemory_.overlapping(fresh))
      tracker_.handOut(fresh.clippedTo(memory.range), block.madeAt);
  }
}

void ValueChecks::noteCall(const RecordedOp& recorded) {
  const Operation::Reader op = recorded.get();
  if (op.isMap()) {
    const std::uint32_t physical = op.getMap().getPhysical();
    addMemory(rangeOfBlock(op.getMap()), !hostPhysicals_.contains(physical), exemptPhysicals_.contains(physical));
  } else if (op.isUnmap()) {
    removeMemory(rangeOfBlock(op.getUnmap()));
  } else if (op.isMemory()) {
    // It need not have all bytes, and cannot tell which had been written.
    handOutUpTo(recorded.id);
    tracker_.memory.define(kAllAddresses);
  }
}

void ValueChecks::before(VertexId id) {
  if (borrowsMemory_) return;
  const Vertex& vertex = program_.vertex(id);
  if (vertex.point == Point::Submit) noteCall(*vertex.op);
  if (traitsOf(vertex.work).executes() || vertex.isHostWrite()) handOutUpTo(vertex.op->id);
  if (!isCollective(vertex.work)) return;
  const Collectives::Reader work = vertex.work.getCollectives();
  for (const auto call : work.getCalls())
    tracker_.accesses.useStored(tracker_.memory, sentBy(work, call), {BadAccess::Use::Collective, program_.keyOf(id)});
}

void ValueChecks::afterWork(VertexId id) {
  const Vertex& vertex = program_.vertex(id);
  const Work::Reader work = vertex.work;
  if (work.isAllocate()) {
    const auto allocation = work.getAllocate();
    addMemory(rangeOfBlock(allocation), !onHost(allocation.getKind()),
              sharedAllocations_.contains(allocation.getAddress()));
  } else if (work.isFree()) {
    removeMemory(program_.graph().freedAt(id));
  } else if (work.isCopy()) {
    copy(work.getCopy(), vertex.op->id);
  } else if (!work.isCollectives()) {
    forEachDeclaredAccess(work, [&](const DeclaredAccess& access) {
      if (access.writes()) access.region.forEachRun([&](Range run) { tracker_.memory.define(run); });
    });
  }
}

void ValueChecks::copy(schema::Copy::Reader copy, OpId time) {
  if (!hasShadow(copy.getTo())) return;
  if (!hasShadow(copy.getFrom())) return noteWrite(copy.getTo(), copy.getExtent());
  const Region to = Region::of(copy.getTo(), copy.getExtent());
  const Region from = Region::of(copy.getFrom(), copy.getExtent());
  if (to.size() == 0) return;
  // The recorder misses a write of the host that leaves a byte as it was, so no byte there may count as unwritten.
  const bool keepsUnwritten =
      deviceMemory_.find(to.address) != nullptr && !tracker_.isHandedOutAfter(from.span(), time);
  if (to.span().size() == to.size() && from.span().size() == from.size())
    return tracker_.memory.copy(to.address, from.span(), keepsUnwritten);
  for (std::uint64_t row = 0; row < to.height * to.depth; ++row)
    tracker_.memory.copy(to.startOfRow(row), Range::sized(from.startOfRow(row), from.width), keepsUnwritten);
}

void ValueChecks::noteWrite(schema::Place::Reader place, schema::Extent::Reader extent) {
  if (hasShadow(place)) Region::of(place, extent).forEachRun([&](Range run) { tracker_.memory.define(run); });
}

void ValueChecks::noteDownload(OpId download, schema::Place::Reader place, schema::Extent::Reader extent) {
  if (!hasShadow(place)) return;
  Region::of(place, extent).forEachRun([&](Range run) {
    tracker_.accesses.useStored(tracker_.memory, run, {BadAccess::Use::Download, {download}});
    if (onHost(place.getKind())) tracker_.memory.define(run);
  });
}

cpu::Pointee ValueChecks::pointeeOf(VertexId launch, std::uint64_t address) const {
  const Vertex& vertex = program_.vertex(launch);
  const Block* block = program_.blocks().meantBy(vertex, address);
  if (block == nullptr) return {};
  cpu::Pointee pointee{block->bytes};
  if (address != block->bytes.begin) {
    pointee.doubtful = kAllAddresses;
  } else if (const Block* before = program_.blocks().meantBy(vertex, address - 1);
             before != nullptr && before->bytes.end == address) {
    pointee.doubtful = before->bytes;
  }
  return pointee;
}

void ValueChecks::follow(VertexId launch, cpu::Device::LaunchPlan& plan) {
  cpu::ValueTracker::LaunchOrders orders{program_.keyOf(launch), plan.watch, nullptr,
                                         borrowsMemory_ || storesAreOutputs_,
                                         [this, launch]() -> Observation& { return observations_.of(launch); }};
  if (plan.watch.bounds && !program_.blocks().all().empty())
    orders.findPointee = [this, launch](std::uint64_t address) { return pointeeOf(launch, address); };
  plan.followValues = [this, orders = std::move(orders)](cpu::Grid& grid) { return tracker_.follow(grid, orders); };
}

}  // namespace rewarp
