#pragma once

#include "recorder/capture/memory/memory_map.h"
#include "recorder/transport/packed_block_event.h"

namespace rewarp {

// The pieces that pooling allocators cut their memory into. A frontend says what an allocator did, and this sends it
// on. It keeps no list of the blocks, as that would cost the program more than all the rest. All needs the process
// lock.
class PoolBlocks {
 public:
  // What an allocator does for the blocks that it hands out during a capture.
  enum class Graphs : std::uint8_t { ShareSegments, HaveOwnSegments };

  PoolBlocks(Recording& recording, const Handles& handles, MemoryMap& memory);

  // A block is known by its room.
  void made(Range room, CallSite site, Graphs graphs);
  void freed(Range room, CallSite site);
  void resized(Range room, std::uint64_t size, CallSite site);
  void describe(Range room, std::uint64_t size, schema::ElementType type, std::span<const std::int64_t> shape,
                std::span<const std::int64_t> strides);
  void name(Range room, std::string_view name);
  // The time for a graph's node that is given its arguments now.
  BlockTime timeOfCapture();

  // An allocator may leave the pooling to CUDA. Each stream-ordered allocation is a block if this is set, and is told.
  std::function<void(std::uint64_t address, std::uint64_t room)> onStreamOrderedBlock;
  void allocatedInStreamOrder(Call& call, Range room);
  void freesInStreamOrder(Call& call, std::uint64_t address);

  // Is told of memory that goes back to CUDA, for an allocator that may not say that its blocks go with it.
  std::function<void(Range)> onRelease;

 private:
  static PackedBlockEvent eventOf(BlockEvent::Kind kind, Range room, CallSite site = {});
  void send(PackedBlockEvent event, ByteView second = {}, ByteView third = {});

  Recording& recording_;
  const Handles& handles_;
  const MemoryMap& memory_;
  BlockTime time_;               // of the last event
  bool lastWasCapture_ = false;  // then nodes can share its time
  bool hasBlocks_ = false;
  RangeMap<bool> graphSegments_;
  std::unordered_map<std::uint64_t, std::uint64_t> streamOrdered_;  // sizes, by address
};

}  // namespace rewarp
