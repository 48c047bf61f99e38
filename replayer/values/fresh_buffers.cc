#include "replayer/values/fresh_buffers.h"

#include "format/container/blocking.h"
#include "replayer/core/pointers.h"

namespace rewarp {
namespace {

using UnwrittenBytes = RangeMap<const FreshBuffer*>;

std::vector<FreshBuffer> freshAllocationsOf(const Program& program) {
  std::vector<FreshBuffer> buffers;
  for (VertexId id = 0; id < program.size(); ++id) {
    const Vertex& vertex = program.vertex(id);
    if (!vertex.work.isAllocate() || vertex.op->id < program.trace().header().getFirstOperation()) continue;
    const auto allocation = vertex.work.getAllocate();
    if (!onHost(allocation.getKind()))
      buffers.push_back({Range::sized(allocation.getAddress(), allocation.getSize()), nullptr, id});
  }
  return buffers;
}

void forEachBlockIn(const Program& program, const RangeSet& bytes, OpId time,
                    const std::function<void(const Block*)>& visit) {
  Range known;
  for (const Range range : bytes.ranges()) {
    if (known.contains(range)) continue;
    for (const Block* block : program.blocks().liveIn(range, time)) {
      visit(block);
      known = block->room;
    }
  }
}

// For an operation, the first place in the order before which all work of earlier operations stands.
std::map<OpId, std::size_t> placesBehindOlderWork(const Program& program, std::span<const VertexId> order) {
  std::map<OpId, std::size_t> places = {{0, 0}};
  for (std::size_t i = 0; i < order.size(); ++i) places[program.vertex(order[i]).op->id + 1] = i + 1;
  std::size_t furthest = 0;
  for (auto& [operation, place] : places) {
    furthest = std::max(furthest, place);
    place = furthest;
  }
  return places;
}

std::vector<UnwrittenRead> readsOf(const UnwrittenBytes& unwritten, VertexId work, const RangeSet& read) {
  std::vector<UnwrittenRead> reads;
  for (const Range range : read.ranges()) {
    for (const auto& [part, buffer] : unwritten.overlapping(range)) {
      auto known = std::ranges::find(reads, buffer, &UnwrittenRead::buffer);
      if (known == reads.end()) known = reads.insert(known, {work, buffer});
      known->bytes.add(part.clippedTo(range));
    }
  }
  return reads;
}

// What a copy in one piece reads stays unwritten where it lands.
void passOn(UnwrittenBytes& unwritten, const WorkUse& copy, std::span<const UnwrittenRead> reads) {
  if (copy.read.ranges().size() != 1 || copy.written.ranges().size() != 1) return;
  const std::uint64_t shift = copy.written.ranges().front().begin - copy.read.ranges().front().begin;
  for (const UnwrittenRead& read : reads) {
    for (const Range range : read.bytes.ranges())
      unwritten.assign(Range::sized(range.begin + shift, range.size()), read.buffer);
  }
}

}  // namespace

std::vector<FreshBuffer> freshBuffersOf(const CheckContext& context, std::span<const VertexId> order) {
  const Program& program = context.program;
  std::vector<FreshBuffer> buffers = freshAllocationsOf(program);
  if (program.blocks().all().empty()) return buffers;

  struct Uses {
    std::size_t first = 0;
    bool isRead = false;
  };
  const std::map<OpId, std::size_t> places = placesBehindOlderWork(program, order);
  const auto placeBehindOlderWork = [&](OpId time) { return std::prev(places.upper_bound(time))->second; };
  std::unordered_map<const Block*, Uses> uses;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const WorkUse use = useBy(context, order[i]);
    const OpId time = program.vertex(order[i]).op->id;
    const auto touch = [&](const Block* block) { uses.try_emplace(block, Uses{i}); };
    const auto read = [&](const Block* block) { uses.try_emplace(block, Uses{i}).first->second.isRead = true; };
    forEachBlockIn(program, use.written, time, touch);
    forEachBlockIn(program, use.read, time, read);
    forEachBlockIn(program, use.guessed, time, read);
    if (placeBehindOlderWork(time) <= i) continue;
    for (const Pointer& pointer : pointersIntoBlocks(program, order[i])) touch(pointer.block);
  }

  std::vector<std::pair<std::size_t, const Block*>> placed;
  for (const Block& block : program.blocks().all()) {
    const auto used = uses.find(&block);
    const bool isFresh = block.madeAt >= program.trace().header().getFirstOperation() && block.resizedFrom == nullptr;
    if (used == uses.end() || !used->second.isRead || !isFresh || block.isOfGraphPool) continue;
    placed.emplace_back(std::min(used->second.first, placeBehindOlderWork(block.madeAt)), &block);
  }
  std::ranges::stable_sort(placed, {}, &std::pair<std::size_t, const Block*>::first);
  for (const auto& [place, block] : placed) buffers.push_back({block->bytes, block, order[place]});
  return buffers;
}

std::vector<Inspection> fillsOf(const Program& program, std::span<const FreshBuffer* const> buffers,
                                std::uint8_t value) {
  std::vector<Inspection> fills;
  for (const FreshBuffer* buffer : buffers) {
    // A GPU is waited for after each.
    const WorkKey work = program.keyOf(buffer->work);
    if (fills.empty() || fills.back().work != work)
      fills.push_back({Inspection::Kind::Fill, work, buffer->block == nullptr, {}, value});
    fills.back().bytes.add(buffer->bytes);
  }
  return fills;
}

void forEachUnwrittenRead(const CheckContext& context, std::span<const VertexId> order,
                          std::span<const FreshBuffer> buffers, const Footprints& exact,
                          const std::function<void(UnwrittenRead)>& visit) {
  const auto firstBlock = std::ranges::find_if(buffers, &FreshBuffer::block);
  auto allocation = buffers.begin();
  auto block = firstBlock;
  UnwrittenBytes unwritten;
  for (const VertexId work : order) {
    for (; allocation != firstBlock && allocation->work < work; ++allocation)
      unwritten.assign(allocation->bytes, &*allocation);
    for (; block != buffers.end() && block->work == work; ++block) unwritten.assign(block->bytes, &*block);
    WorkUse use = useBy(context, work, exact);
    use.read.add(use.guessed);
    use.written.add(use.guessed);
    std::vector<UnwrittenRead> reads = readsOf(unwritten, work, use.read);
    for (const Range range : use.written.ranges()) unwritten.erase(range);
    const Work::Reader kind = context.program.vertex(work).work;
    if (kind.isCopy() && kind.getCopy().getTo().getKind() == schema::Place::Kind::DEVICE) {
      passOn(unwritten, use, reads);
    } else {
      for (UnwrittenRead& read : reads) visit(std::move(read));
    }
  }
}

}  // namespace rewarp
