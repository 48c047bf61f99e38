#include "format/model/blocks.h"

#include <gtest/gtest.h>

#include <random>

#include "format/container/recovery.h"
#include "format/container/trace_writer.h"
#include "format/model/block_ledger.h"
#include "tests/scratch_file.h"

namespace rewarp {
namespace {

using BlockKind = BlockEvent::Kind;

class TraceOfBlocks {
 public:
  explicit TraceOfBlocks(const std::vector<BlockEvent>& events) {
    TraceWriter writer(file.output(), {});
    for (const BlockEvent& event : events) writer.addBlockEvent(event);
    writer.seal({});
    trace_.emplace(file.path());
  }

  BlockHistory history(const OrderGraph& graph = OrderGraph()) const { return {*trace_, graph}; }

  ScratchFile file;

 private:
  std::optional<TraceReader> trace_;
};

BlockEvent blockEvent(BlockKind kind, BlockTime time, Range room, BlockLabel label = {}) {
  return {.kind = kind,
          .time = time,
          .address = room.begin,
          .room = room.size(),
          .size = room.size(),
          .label = std::make_shared<BlockLabel>(std::move(label))};
}

// Blocks of any size at any free place, one event behind each operation.
std::vector<BlockEvent> randomPool(unsigned seed, std::uint64_t bytes, OpId operations) {
  std::mt19937 random(seed);
  RangeMap<bool> live;
  std::vector<BlockEvent> events;
  for (OpId after = 0; after < operations; ++after) {
    const Range wanted = Range::sized(random() % bytes, 1 + random() % (bytes / 4));
    if (const auto met = live.overlapping(wanted); met.empty()) {
      live.assign(wanted, true);
      events.push_back(blockEvent(BlockKind::MADE, {after, 1}, wanted));
    } else {
      live.erase(met.front().range);
      events.push_back(blockEvent(BlockKind::FREED, {after, 1}, met.front().range));
    }
  }
  return events;
}

TEST(BlockHistory, AnswersAsASearchOfAllBlocksDoes) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    const std::uint64_t bytes = 8 + 5 * seed;
    const TraceOfBlocks trace(randomPool(seed, bytes, 80));
    const BlockHistory history = trace.history();
    ASSERT_GT(history.all().size(), 30U);
    for (OpId time = 1; time <= 81; ++time) {
      for (std::uint64_t address = 0; address < 2 * bytes; ++address) {
        const Range range = Range::sized(address, 1 + time % 9);
        const Block* last = nullptr;
        std::vector<const Block*> meeting;
        for (const Block& block : history.all()) {
          if (block.madeAt <= time && block.room.holds(address)) last = &block;
          if (block.isLiveAt(time) && !block.room.clippedTo(range).empty()) meeting.push_back(&block);
        }
        std::ranges::sort(meeting, {}, [](const Block* block) { return block->room.begin; });
        ASSERT_EQ(history.lastAt(address, time), last);
        ASSERT_EQ(history.liveAt(address, time), last != nullptr && last->isLiveAt(time) ? last : nullptr);
        ASSERT_EQ(history.liveIn(range, time), meeting);
      }
    }
  }
}

TEST(BlockHistory, ALedgerStandsForAllThatItHasSeen) {
  const std::vector<BlockEvent> events = randomPool(1, 1000, 400);
  BlockLedger ledger;
  for (const BlockEvent& event : events) ledger.apply(event);
  const TraceOfBlocks whole(events);
  const TraceOfBlocks start(ledger.state({}, 0));
  const BlockHistory history = whole.history();
  const BlockHistory shortened = start.history();
  std::vector<Range> live;
  std::vector<Range> kept;
  for (const Block& block : history.all()) {
    if (block.freedAt == Block::kNever) live.push_back(block.room);
  }
  for (const Block& block : shortened.all()) kept.push_back(block.room);
  EXPECT_FALSE(live.empty());
  EXPECT_EQ(kept, live);
}

TEST(BlockHistory, AFreedBlockIsNotInTheNextAllocationAtItsAddress) {
  const TraceOfBlocks trace(
      {blockEvent(BlockKind::MADE, {1, 1}, {64, 96}), blockEvent(BlockKind::FREED, {2, 1}, {64, 96})});
  Draft<Operation> op;
  op.root().initWork().initAllocate().setAddress(64);
  op.root().getWork().getAllocate().setSize(64);
  OrderGraph graph;
  graph.append({5, {}, Owned<Operation>(op.reader())});
  const BlockHistory history = trace.history(graph);
  EXPECT_NE(history.lastAt(70, 4), nullptr);
  EXPECT_EQ(history.lastAt(70, 6), nullptr);
}

TEST(BlockHistory, AShapeThatDoesNotFitIsDropped) {
  const std::uint64_t huge = std::uint64_t{1} << 63;
  for (const BlockLabel& label : {BlockLabel{ElementType::FLOAT32, {5}},
                                  {ElementType::FLOAT32, {0, 2}},
                                  {ElementType::UINT8, {huge, huge, 4}},
                                  {ElementType::UINT8, {3, 3}, {huge, 1}},
                                  {static_cast<ElementType>(999), {1}}}) {
    const TraceOfBlocks trace({blockEvent(BlockKind::MADE, {}, {16, 32}, label)});
    const BlockHistory history = trace.history();
    EXPECT_EQ(history.describe(history.all().at(0)), "the block of 16 bytes");
  }
}

TEST(BlockHistory, APlaceBetweenOrBehindTheElementsIsAByte) {
  const Block padded{{100, 128}, {100, 612}, ElementType::FLOAT32, {2, 3}, {4, 1}};
  EXPECT_EQ(BlockHistory::describePlace(padded, 125), "element [1, 2]");
  EXPECT_EQ(BlockHistory::describePlace(padded, 112), "byte 12");
  EXPECT_EQ(BlockHistory::describePlace(padded, 128), "byte 28");
  EXPECT_EQ(BlockHistory::describePlace(padded, 96), "byte -4");
}

TEST(BlockHistory, BadEventsAreRefused) {
  const auto made = [](OpId after, BlockLabel label = {}) {
    return blockEvent(BlockKind::MADE, {after, 1}, {16, 32}, std::move(label));
  };
  BlockEvent wrapping = made(1);
  wrapping.room = UINT64_MAX;
  const std::pair<std::vector<BlockEvent>, const char*> cases[] = {
      {{made(2), made(1)}, "out of order"},
      {{wrapping}, "passes the end of memory"},
      {{made(1, {ElementType::UINT8, std::vector<std::uint64_t>(17, 1)})}, "too many dimensions"},
      {{made(1, {ElementType::UINT8, {1, 1}, {1}})}, "strides do not match"},
      {{made(1, {.name = std::string(257, 'x')})}, "name is too long"}};
  for (const auto& [events, words] : cases) {
    try {
      TraceOfBlocks(events).history();
      ADD_FAILURE() << words;
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
    }
  }
}

TEST(BlockHistory, NothingIsKnownBehindDamage) {
  const ScratchFile file;
  TraceWriter writer(file.output(), {});
  const Bytes noted = Draft<Operation>().encode();
  for (OpId id = 1; id <= 3; ++id) {
    writer.addBlockEvent(blockEvent(id == 2 ? BlockKind::FREED : BlockKind::MADE, {id - 1, 1}, {16, 32}));
    writer.addOperation(id, {}, noted);
    writer.flush();
  }
  writer.seal({});
  const IndexEntry second = writer.chunks().at(3);
  ASSERT_EQ(second.kind, ChunkKind::BlockEvents);
  Bytes bytes = readWhole(file.path());
  bytes[second.end() - 1] ^= 1;
  file.write(bytes);

  const ScratchFile mended;
  const InputFile damagedFile(file.path());
  recoverTrace(damagedFile, scanChunks(damagedFile), mended.output());
  const TraceReader trace(mended.path());
  const BlockHistory history(trace, OrderGraph());
  EXPECT_NE(history.liveAt(16, 1), nullptr);
  EXPECT_EQ(history.lastAt(16, 2), nullptr);
  EXPECT_EQ(history.lastAt(16, 3), nullptr);
}

}  // namespace
}  // namespace rewarp
