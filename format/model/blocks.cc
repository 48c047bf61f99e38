#include "format/model/blocks.h"

#include <fmt/format.h>

#include <numeric>

#include "format/base/error.h"
#include "format/model/names.h"
#include "format/model/span_index.h"
#include "format/model/user_frames.h"

namespace rewarp {
namespace {

constexpr BlockTime kEndOfTime{Block::kNever, 0};

// When an operation was called: after all the events that stand before it.
BlockTime timeOfCall(OpId operation) { return {std::max<OpId>(operation, 1) - 1, UINT32_MAX}; }

// Whether all its elements lie within so many bytes.
bool fits(const BlockLabel& label, std::uint64_t bytes) {
  __uint128_t elements = 1;
  for (std::size_t i = 0; i < label.shape.size() && elements <= bytes; ++i) {
    if (label.shape[i] == 0) return false;
    elements = label.strides.empty() ? elements * label.shape[i]
                                     : elements + __uint128_t{label.shape[i] - 1} * label.strides[i];
  }
  return elements <= bytes / sizeOf(label.type);
}

struct BlockLife {
  Block block;
  BlockTime begin;
  BlockTime end = kEndOfTime;
  std::optional<std::size_t> resizedFrom{};
  bool isHeap = false;  // another allocator has cut it up
};

// Follows the events, and sees to it that no two blocks share a byte at any time.
class BlockLives {
 public:
  void apply(const BlockEvent& event) {
    using Kind = BlockEvent::Kind;
    if (event.kind == Kind::LOST) lostAt = std::min(lostAt, event.time);
    if (lostAt != kEndOfTime) return;
    if (event.kind == Kind::MADE) return begin(event, event.room);
    const auto found = live_.find(event.address);
    if (found == live_.end() || all[found->second].block.room.size() != event.room) return;
    const std::size_t number = found->second;
    if (event.kind == Kind::DESCRIBED) describe(all[number].block, event);
    if (event.kind != Kind::FREED && event.kind != Kind::RESIZED) return;
    end(all[number], event);
    live_.erase(found);
    if (event.kind == Kind::FREED) return;
    begin(event, event.size);
    all.back().resizedFrom = number;
    all.back().block.name = all[number].block.name;
    all.back().block.isOfGraphPool = all[number].block.isOfGraphPool;
  }

  std::deque<BlockLife> all;
  BlockTime lostAt = kEndOfTime;

 private:
  static void describe(Block& block, const BlockEvent& event) {
    block.bytes = Range::sized(event.address, std::min(event.size, block.room.size()));
    if (!event.label) return;
    block.name = event.label->name;
    if (nameOf(event.label->type).empty() || !fits(*event.label, block.bytes.size())) return;
    block.type = event.label->type;
    block.shape = event.label->shape;
    block.strides = event.label->strides;
  }

  static void end(BlockLife& life, const BlockEvent& event) {
    life.end = event.time;
    life.block.freedAt = event.time.after + 1;
    life.block.freeingSite = event.site;
    life.block.freeingPythonSite = event.pythonSite;
  }

  // A live block that has room for the new one, and more, is a heap. Any other in its way was freed without a word.
  void clear(Range room, BlockTime time) {
    auto other = live_.lower_bound(room.begin);
    if (other != live_.begin() && all[std::prev(other)->second].block.room.end > room.begin) --other;
    for (; other != live_.end() && (other->first < room.end || other->first == room.begin);
         other = live_.erase(other)) {
      BlockLife& life = all[other->second];
      life.isHeap = life.block.room.contains(room) && life.block.room != room;
      end(life, {.time = time});
    }
  }

  void begin(const BlockEvent& event, std::uint64_t size) {
    if (all.size() == UINT32_MAX) fail(Status::CannotRun, "the trace has more than 2^32 blocks");
    const Range room = Range::sized(event.address, size);
    if (!room.empty()) {
      clear(room, event.time);
      live_[room.begin] = all.size();
    }
    Block& block = all.emplace_back(BlockLife{{room, room}, event.time}).block;
    block.madeAt = event.time.after + 1;
    block.site = event.site;
    block.pythonSite = event.pythonSite;
    block.isOfGraphPool = event.isOfGraphPool;
    describe(block, event);
  }

  std::map<std::uint64_t, std::size_t> live_;  // by address
};

std::string briefPlace(schema::Frame::Reader frame) {
  if (!frame.hasFile()) return describeFrame(frame);
  const std::string file = text(frame.getFile());
  return fmt::format("{}:{}", file.substr(file.rfind('/') + 1), frame.getLine());
}

// The innermost frame of a native stack is the allocator's own, where it tells NVTX. So its caller is named too.
std::string placeOfCall(const TraceReader& trace, std::uint32_t site, std::uint32_t pythonSite) {
  if (const auto frame = pythonFrame(trace.site(pythonSite)); frame.hasFile()) return briefPlace(frame);
  std::vector<schema::Frame::Reader> frames = userFrames(trace.site(site), {});
  std::erase_if(frames, [](schema::Frame::Reader frame) {
    return text(frame.getFile()).find("/nvtx3/") != std::string::npos ||
           text(frame.getFunction()).find("__libc_start") != std::string::npos;
  });
  if (frames.empty()) return trace.site(site).size() == 0 ? "" : describeFrame(callerFrame(trace.site(site)));
  // An allocator in a header may be many calls deep.
  const auto areOfOneHeader = [](schema::Frame::Reader one, schema::Frame::Reader other) {
    return one.getFile() == other.getFile() && isHeader(text(one.getFile()));
  };
  frames.erase(std::ranges::unique(frames, areOfOneHeader).begin(), frames.end());
  constexpr std::size_t kMostFrames = 3;
  std::string place = briefPlace(frames.front());
  for (std::size_t i = 1; i < std::min(frames.size(), kMostFrames); ++i) place += " from " + briefPlace(frames[i]);
  return place;
}

// Empty for an offset that lies between elements.
std::vector<std::uint64_t> indexOfElement(const Block& block, std::uint64_t offset) {
  std::vector<std::uint64_t> index(block.shape.size());
  std::vector<std::size_t> fastestFirst(block.shape.size());
  std::iota(fastestFirst.rbegin(), fastestFirst.rend(), 0);
  if (block.strides.empty()) {
    for (const std::size_t i : fastestFirst) index[i] = std::exchange(offset, offset / block.shape[i]) % block.shape[i];
    return offset == 0 ? index : std::vector<std::uint64_t>();
  }
  std::ranges::sort(fastestFirst, {}, [&](std::size_t i) { return block.strides[i]; });
  for (auto i = fastestFirst.rbegin(); i != fastestFirst.rend() && block.strides[*i] != 0; ++i) {
    index[*i] = std::min(offset / block.strides[*i], block.shape[*i] - 1);
    offset -= index[*i] * block.strides[*i];
  }
  return offset == 0 ? index : std::vector<std::uint64_t>();
}

}  // namespace

// Blocks have the numbers of their places in `blocks_`.
class BlockHistory::Index {
 public:
  // How many had been made by then. None once the trace has lost track.
  std::uint32_t countAt(BlockTime time) const {
    return time < lostAt ? std::ranges::upper_bound(begins, time) - begins.begin() : 0;
  }

  std::optional<std::uint32_t> lastAt(std::uint64_t address, BlockTime time) const {
    std::optional<std::uint32_t> last;
    rooms.forEachLast(Range::sized(address, 1), countAt(time),
                      [&](std::uint32_t number) { last = std::max(last.value_or(0), number); });
    return last;
  }

  std::optional<std::uint32_t> liveAt(std::uint64_t address, BlockTime time) const {
    const std::optional<std::uint32_t> last = lastAt(address, time);
    return last && time < ends[*last] ? last : std::nullopt;
  }

  // Whether CUDA gave the address out anew from `first` to `last`.
  bool isAllocatedWithin(std::uint64_t address, OpId first, OpId last) const {
    bool found = false;
    allocations.forEachLast(Range::sized(address, 1), std::ranges::upper_bound(allocatedAt, last) - allocatedAt.begin(),
                            [&](std::uint32_t number) { found |= allocatedAt[number] >= first; });
    return found;
  }

  void findAllocations(const OrderGraph& graph) {
    std::vector<std::pair<OpId, Range>> found;
    for (const RecordedOp& recorded : graph.operations()) {
      const Operation::Reader op = recorded.get();
      const auto add = [&](auto made) {
        found.emplace_back(recorded.id, Range::sized(made.getAddress(), made.getSize()));
      };
      if (op.isMap()) add(op.getMap());
      if (op.isWork() && op.getWork().isAllocate()) add(op.getWork().getAllocate());
    }
    std::ranges::sort(found, {}, &std::pair<OpId, Range>::first);  // the graph may have threads in another order
    std::vector<Range> ranges;
    for (const auto& [id, range] : found) {
      allocatedAt.push_back(id);
      ranges.push_back(range);
    }
    allocations = SpanIndex(ranges);
  }

  std::vector<BlockTime> begins;
  std::vector<BlockTime> ends;
  BlockTime lostAt;
  SpanIndex rooms;
  std::vector<OpId> allocatedAt;
  SpanIndex allocations;
};

BlockHistory::BlockHistory(const TraceReader& trace, const OrderGraph& graph) : trace_(trace) {
  BlockLives lives;
  trace.forEachBlockEvent([&](const BlockEvent& event) { lives.apply(event); });
  auto index = std::make_unique<Index>();
  index->lostAt = lives.lostAt;
  std::vector<Range> rooms;
  std::vector<Block*> kept;
  for (; !lives.all.empty(); lives.all.pop_front()) {
    BlockLife& life = lives.all.front();
    Block* block = life.isHeap || life.block.room.empty() ? nullptr : &blocks_.emplace_back(std::move(life.block));
    kept.push_back(block);
    if (block == nullptr) continue;
    if (Block* earlier = life.resizedFrom ? kept[*life.resizedFrom] : nullptr) {
      earlier->resizedTo = block;
      block->resizedFrom = earlier;
    }
    rooms.push_back(block->room);
    index->begins.push_back(life.begin);
    index->ends.push_back(life.end);
  }
  index->rooms = SpanIndex(rooms);
  if (!rooms.empty()) index->findAllocations(graph);
  index_ = std::move(index);
}

BlockHistory::~BlockHistory() = default;

const Block* BlockHistory::liveAt(std::uint64_t address, OpId time) const {
  const auto number = index_->liveAt(address, timeOfCall(time));
  return number ? &blocks_[*number] : nullptr;
}

const Block* BlockHistory::lastAt(std::uint64_t address, OpId time) const {
  const auto number = index_->lastAt(address, timeOfCall(time));
  return number && !index_->isAllocatedWithin(address, blocks_[*number].freedAt, time) ? &blocks_[*number] : nullptr;
}

std::vector<const Block*> BlockHistory::liveIn(Range range, OpId time) const {
  const BlockTime now = timeOfCall(time);
  std::vector<const Block*> found;
  index_->rooms.forEachLast(range, index_->countAt(now), [&](std::uint32_t number) {
    if (now < index_->ends[number]) found.push_back(&blocks_[number]);
  });
  std::ranges::sort(found, {}, [](const Block* block) { return block->room.begin; });
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

const Block* BlockHistory::meantBy(const Vertex& work, std::uint64_t address) const {
  const OpId launch = work.op->id;
  if (!work.graphNode().hasOrigin() || timeOfCall(launch) >= index_->lostAt) return liveAt(address, launch);
  const auto number = index_->liveAt(address, BlockTime::of(work.graphNode().getOrigin()));
  const Block* block = number ? &blocks_[*number] : nullptr;
  while (block != nullptr && block->resizedTo != nullptr && block->resizedTo->madeAt <= launch)
    block = block->resizedTo;
  return block;
}

std::string BlockHistory::describe(const Block& block) const {
  const std::string name = block.name.empty() ? "" : fmt::format(" \"{}\"", block.name);
  const std::string what =
      block.type == ElementType::UNKNOWN
          ? fmt::format("block{} of {}", name, formatBytes(block.bytes.size()))
          : fmt::format("{} tensor{} [{}]", nameOf(block.type), name, fmt::join(block.shape, ", "));
  const std::string place = whereMade(block);
  if (place.empty()) return "the " + what;
  return fmt::format("the {} {} at {}", what, block.resizedFrom != nullptr ? "resized" : "made", place);
}

std::string BlockHistory::describePlace(const Block& block, std::uint64_t address) {
  const auto offset = static_cast<std::int64_t>(address - block.bytes.begin);
  if (block.type != ElementType::UNKNOWN && block.bytes.holds(address)) {
    const std::vector<std::uint64_t> index = indexOfElement(block, offset / sizeOf(block.type));
    if (index.size() == block.shape.size()) return fmt::format("element [{}]", fmt::join(index, ", "));
  }
  return fmt::format("byte {}", offset);
}

std::string BlockHistory::whereMade(const Block& block) const {
  return placeOfCall(trace_, block.site, block.pythonSite);
}

std::string BlockHistory::whereFreed(const Block& block) const {
  return placeOfCall(trace_, block.freeingSite, block.freeingPythonSite);
}

}  // namespace rewarp
