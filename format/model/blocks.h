#pragma once

#include <deque>

#include "format/container/trace_reader.h"
#include "format/model/elements.h"
#include "format/model/order_graph.h"

namespace rewarp {

// A piece of an allocation that a pooling allocator handed out. With a type and a shape it is a tensor.
struct Block {
  static constexpr OpId kNever = UINT64_MAX;

  Range bytes;  // that its owner asked for
  Range room;   // that the allocator set aside; it begins with those
  ElementType type{};
  std::vector<std::uint64_t> shape{};    // empty for a scalar, and without a type
  std::vector<std::uint64_t> strides{};  // in elements; empty if rows follow each other
  OpId madeAt = 0;                       // the first operation that was called while it lived
  OpId freedAt = kNever;                 // and the first that was called afterwards
  std::uint32_t site = 0;                // these four name sites of the trace
  std::uint32_t pythonSite = 0;
  std::uint32_t freeingSite = 0;
  std::uint32_t freeingPythonSite = 0;
  bool isOfGraphPool = false;  // graphs may go on using it once it is freed
  std::string name{};          // that its allocator gave it
  // A block that is resized in place ends, and another begins, with what the first held.
  const Block* resizedFrom = nullptr;
  const Block* resizedTo = nullptr;

  bool isLiveAt(OpId time) const { return madeAt <= time && time < freedAt; }
};

// All blocks of a trace, by address and by time. Time is the host's: a block may be freed, and its bytes handed out
// again, while work that uses it is still queued.
class BlockHistory {
 public:
  BlockHistory(const TraceReader& trace, const OrderGraph& graph);
  BlockHistory(const BlockHistory&) = delete;
  ~BlockHistory();

  // In the order in which they were made.
  const std::deque<Block>& all() const { return blocks_; }
  // The block whose room holds the address when that operation is called, or null.
  const Block* liveAt(std::uint64_t address, OpId time) const;
  // That one, or else the last before it whose room held the address in the same allocation.
  const Block* lastAt(std::uint64_t address, OpId time) const;
  // Those whose room meets the range, by rising address.
  std::vector<const Block*> liveIn(Range range, OpId time) const;
  // The block that an address in the work's arguments stands for, or null. For a graph's node that is the one which
  // was live at its capture, and which may have been freed since. For other work it is `liveAt`.
  const Block* meantBy(const Vertex& work, std::uint64_t address) const;

  // Such as "the bf16 tensor [8, 512] made at model.py:41".
  std::string describe(const Block& block) const;
  // Such as "element [3, 17]", or "byte 40" without a type.
  static std::string describePlace(const Block& block, std::uint64_t address);
  // Such as "model.py:44". Empty if it is not known.
  std::string whereMade(const Block& block) const;
  std::string whereFreed(const Block& block) const;

 private:
  class Index;

  const TraceReader& trace_;
  std::deque<Block> blocks_;
  std::unique_ptr<const Index> index_;
};

}  // namespace rewarp
