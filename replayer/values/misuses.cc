#include "replayer/values/misuses.h"

namespace rewarp {
namespace {

// Enough to tell where an overrun goes, and to try whether it matters.
constexpr std::size_t kMostStrayRuns = 4096;
// A read so far behind a live block is its overrun, even if a stale word in the parameters points there.
constexpr std::uint64_t kReachOfWideRead = 256;
constexpr std::uint64_t kWidestVector = 32;
constexpr std::uint64_t kNarrowestAtomic = 4;

std::uint64_t distanceBetween(Range bytes, const Block& block) {
  if (bytes.begin >= block.bytes.end) return bytes.begin - block.bytes.end;
  // Behind a block is likelier than before the next.
  return block.bytes.begin - std::min(bytes.end, block.bytes.begin) + block.room.size() / 2 + 1;
}

const Block* nearestTo(Range bytes, std::span<const Block* const> blocks) {
  const auto nearest =
      std::ranges::min_element(blocks, {}, [&](const Block* one) { return distanceBetween(bytes, *one); });
  return nearest == blocks.end() ? nullptr : *nearest;
}

bool isMostlyUsed(const Block& block, const WorkUse& use) {
  const RangeSet bytes = RangeSet::of(block.bytes);
  const std::uint64_t used = std::max(use.read.commonWith(bytes).size(), use.written.commonWith(bytes).size());
  return 2 * used > bytes.size() && used > (use.isCoarse ? kBytesOfLine : kWidestVector);
}

// An atomic on a byte or a half is made of one on the word around it.
Range lastWordOf(const Block& block, const WorkUse& use) {
  const Range word{roundDown(block.bytes.end, kNarrowestAtomic), roundUp(block.bytes.end, kNarrowestAtomic)};
  return !word.empty() && use.updated.meets(word) ? word : Range();
}

Misuse& misuseLike(const Misuse& like, std::vector<Misuse>& found) {
  const auto known = std::ranges::find_if(
      found, [&](const Misuse& one) { return one.block == like.block && one.writes == like.writes; });
  return known != found.end() ? *known : found.emplace_back(like);
}

}  // namespace

MisuseFinder::MisuseFinder(const CheckContext& context) : context_(context), program_(context.program) {
  const auto add = [&](OpId time, Range range) {
    for (const Range gap : allocations_.gaps(range)) allocations_.assign(gap, {});
    for (auto [part, history] : allocations_.overlapping(range)) {
      // A loop allocates the same bytes at every turn.
      if (!history.empty() && history.back().second == range) continue;
      history.emplace_back(time, range);
      allocations_.assign(part.clippedTo(range), std::move(history));
    }
  };
  for (VertexId id = 0; id < program_.size(); ++id) {
    const Vertex& vertex = program_.vertex(id);
    const Operation::Reader op = vertex.op->get();
    if (op.isMap()) add(vertex.op->id, Range::sized(op.getMap().getAddress(), op.getMap().getSize()));
    if (op.isTextureCreate() && op.getTextureCreate().getArray() == 0)
      textures_.push_back(op.getTextureCreate().getAddress());
    if (vertex.work.isAllocate())
      add(vertex.op->id, Range::sized(vertex.work.getAllocate().getAddress(), vertex.work.getAllocate().getSize()));
  }
  std::ranges::sort(textures_);
  textures_.erase(std::ranges::unique(textures_).begin(), textures_.end());
  findGraphPools();
}

// When torch.compile launches a graph again, it makes that graph's inputs and results anew from their addresses, and
// tells its allocator nothing. Its inputs lie in the graph's pool, though they were made before the capture.
void MisuseFinder::findGraphPools() {
  std::unordered_map<std::uint32_t, bool> sites;
  const auto isOfCompiledGraph = [&](std::uint32_t site) {
    const auto [known, isNew] = sites.try_emplace(site);
    if (!isNew) return known->second;
    for (const auto frame : program_.trace().site(site))
      known->second |= text(frame.getFile()).ends_with("torch/_inductor/cudagraph_trees.py");
    return known->second;
  };
  for (const Block& block : program_.blocks().all()) {
    if (block.type == ElementType::UNKNOWN || (!block.isOfGraphPool && !isOfCompiledGraph(block.pythonSite))) continue;
    graphPools_.add(block.room);
    if (!block.isOfGraphPool) continue;
    graphPools_.add(allocationAround(block.room.begin, block.madeAt));
    graphPools_.add(allocationAround(block.room.end - 1, block.madeAt));
  }
}

Range MisuseFinder::allocationAround(std::uint64_t address, OpId time) const {
  const auto* entry = allocations_.find(address);
  if (entry == nullptr) return {};
  const auto later = std::ranges::upper_bound(entry->value, time, {}, &std::pair<OpId, Range>::first);
  return later == entry->value.begin() ? Range() : std::prev(later)->second;
}

const Block* MisuseFinder::blockBehindBase(const WorkUse& use, std::uint64_t base,
                                           std::span<const std::uint64_t> arguments) const {
  const Vertex& vertex = program_.vertex(use.work);
  const Block* own =
      vertex.work.isLaunch() && allocations_.find(base) != nullptr ? blockBehind(program_, use.work, base) : nullptr;
  if (own == nullptr || base == own->bytes.begin) return nullptr;
  const Range rest{base, own->room.end};
  const auto isUsed = [&](Range bytes) {
    return !bytes.empty() && (use.read.meets(bytes) || use.written.meets(bytes));
  };
  const bool hasOtherPointer = std::ranges::any_of(
      arguments, [&](std::uint64_t other) { return other < base && other + kReachOfWideRead >= own->bytes.begin; });
  if (isUsed(rest) && !hasOtherPointer) return nullptr;
  const Block* next = program_.blocks().meantBy(vertex, own->room.end);
  const bool isNear = next != nullptr && next->bytes.begin - base <= kReachOfWideRead;
  return isNear && next->isLiveAt(vertex.op->id) && isUsed(Range::sized(next->bytes.begin, 1)) ? next : nullptr;
}

MisuseFinder::Rights MisuseFinder::rightsOf(const WorkUse& use, std::span<const std::uint64_t> stored) const {
  const Vertex& vertex = program_.vertex(use.work);
  const OpId time = vertex.op->id;
  Rights rights;
  std::vector<std::uint64_t> loose;
  const auto take = [&](std::uint64_t address) {
    if (allocations_.find(address) == nullptr) return;
    const Block* block = blockBehind(program_, use.work, address);
    if (block == nullptr) return loose.push_back(address);
    // Where one block ends and the next begins, it may mean the end of the first.
    const Block* before = address == block->bytes.begin ? blockBehind(program_, use.work, address - 1) : nullptr;
    const bool isUsed = use.touched(false).meets(block->bytes) || use.touched(true).meets(block->bytes);
    if (!isUsed && vertex.work.isLaunch() && before != nullptr && before->bytes.end == address &&
        before->isLiveAt(time))
      rights.bytes.add(before->bytes);
    const bool outlivesItsFree = block->isOfGraphPool || graphPools_.meets(block->room);
    if (block->freedAt <= time && !outlivesItsFree) return rights.stale.push_back({address, block});
    rights.live.push_back(block);
    rights.bytes.add(block->bytes);
    rights.bytes.add(lastWordOf(*block, use));
  };
  const std::vector<std::uint64_t> arguments = addressesAmongArguments(vertex.work);
  std::ranges::for_each(arguments, take);
  for (const std::uint64_t address : arguments) {
    if (const Block* block = blockBehindBase(use, address, arguments)) take(block->bytes.begin);
  }
  std::ranges::for_each(stored, take);
  std::ranges::sort(rights.live);
  rights.live.erase(std::ranges::unique(rights.live).begin(), rights.live.end());
  for (const std::uint64_t address : textures_) {
    if (const Block* block = program_.blocks().liveAt(address, time)) rights.bytes.add(block->bytes);
  }
  const auto isEnd = [&](std::uint64_t address) {
    return std::ranges::any_of(rights.live, [&](const Block* block) { return block->bytes.end == address; });
  };
  // An overrun past an end pointer is short.
  std::erase_if(rights.stale,
                [&](const Pointer& pointer) { return isEnd(pointer.address) && !isMostlyUsed(*pointer.block, use); });
  rights.reachesGaps = std::ranges::any_of(loose, [&](std::uint64_t address) {
    const Range allocation = allocationAround(address, time);
    const auto isInside = [&](const Block* block) { return allocation.holds(block->bytes.begin); };
    return !isEnd(address) && std::ranges::any_of(rights.live, isInside);
  });
  return rights;
}

RangeSet MisuseFinder::outside(const WorkUse& use, const Rights& rights, bool writes) const {
  if (!use.isCoarse) return use.touched(writes).without(rights.bytes);
  RangeSet lines;
  for (const Range range : rights.bytes.ranges())
    lines.add({roundDown(range.begin, kBytesOfLine), roundUp(range.end, kBytesOfLine)});
  RangeSet bytes = use.touched(writes).without(lines);
  const auto seen = context_.watched.seen.find(program_.keyOf(use.work));
  if (seen == context_.watched.seen.end()) return bytes;
  for (const Stake& passed : seen->second.passedEnds) {
    if (passed.isWritten == writes) bytes.add(RangeSet::of(passed.bytes).without(rights.bytes));
  }
  return bytes;
}

void MisuseFinder::findStale(const WorkUse& use, const Rights& rights, bool writes, RangeSet& outside,
                             std::vector<Misuse>& found) const {
  const Vertex& vertex = program_.vertex(use.work);
  RangeSet touched = outside;
  if (!writes && vertex.node != kNoNode) touched.add(use.guessed.without(rights.bytes));
  if (!writes && vertex.work.isLaunch() && vertex.node == kNoNode) {
    RangeSet reach;
    for (const Block* block : rights.live) reach.add({block->bytes.end, block->bytes.end + kReachOfWideRead});
    // But no vector is long enough to take in most of a block.
    for (const Pointer& pointer : rights.stale) {
      if (isMostlyUsed(*pointer.block, use)) reach = reach.without(RangeSet::of(pointer.block->room));
    }
    touched = touched.without(reach);
  }
  for (const Pointer& pointer : rights.stale) {
    const RangeSet room = RangeSet::of(pointer.block->room);
    const RangeSet bytes = touched.commonWith(room);
    if (bytes.empty()) continue;
    // A copy that goes on behind the block is about something else, such as the whole pool.
    const bool isOfMore =
        !vertex.work.isLaunch() && use.touched(writes).meets(Range::sized(pointer.block->room.end, 1));
    if (!isOfMore) misuseLike({use.work, pointer.block, true, writes}, found).bytes.add(bytes);
    outside = outside.without(room);
  }
}

bool MisuseFinder::isOfPool(std::uint64_t address, OpId time, const Rights& rights, const Block& nearest) const {
  const Block* last = program_.blocks().lastAt(address, time);
  if (last != nullptr && (last->isLiveAt(time) || last->isOfGraphPool)) return true;
  if (nearest.room.holds(address)) return true;
  return !rights.reachesGaps && (last != nullptr || allocationAround(address, time).holds(nearest.bytes.begin));
}

void MisuseFinder::findOverruns(const WorkUse& use, const Rights& rights, bool writes, const RangeSet& outside,
                                std::vector<Misuse>& found) const {
  const Vertex& vertex = program_.vertex(use.work);
  std::vector<const Block*> used;
  std::ranges::copy_if(rights.live, std::back_inserter(used),
                       [&](const Block* block) { return use.touched(writes).meets(block->bytes); });
  if (used.empty() && vertex.work.isLaunch()) used = rights.live;
  for (const Range range : outside.ranges() | std::views::take(kMostStrayRuns)) {
    const Block* nearest = nearestTo(range, used);
    if (nearest == nullptr || !isOfPool(range.begin, vertex.op->id, rights, *nearest)) continue;
    const bool isAdjacent = range.begin <= nearest->room.end && range.end >= nearest->bytes.begin;
    const Range allocation = allocationAround(nearest->bytes.begin, vertex.op->id);
    // A copy or a fill names its own bounds, and may be meant for the whole pool.
    if (!vertex.work.isLaunch() && (!isAdjacent || RangeSet::of(allocation).without(use.touched(writes)).empty()))
      continue;
    Misuse& misuse = misuseLike({use.work, nearest, false, writes}, found);
    misuse.bytes.add(range);
    misuse.isAdjacent |= isAdjacent;
  }
}

std::vector<Misuse> MisuseFinder::misusesIn(const WorkUse& use, std::span<const std::uint64_t> stored) const {
  const Rights rights = rightsOf(use, stored);
  std::vector<Misuse> found;
  for (const bool writes : {true, false}) {
    RangeSet bytes = outside(use, rights, writes);
    if (program_.vertex(use.work).node == kNoNode) bytes = bytes.without(graphPools_);
    if (!rights.stale.empty()) findStale(use, rights, writes, bytes, found);
    if (!bytes.empty()) findOverruns(use, rights, writes, bytes, found);
  }
  // Where it also writes, that is the worse half of the same bug.
  const std::vector<Misuse> all = found;
  std::erase_if(
      found, [&](const Misuse& one) { return !one.writes && std::ranges::count(all, one.block, &Misuse::block) > 1; });
  return found;
}

}  // namespace rewarp
