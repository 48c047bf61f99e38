#pragma once

#include "format/container/block_events.h"

namespace rewarp {

// An event of a block as it goes through the ring. The shape follows, then the strides, and then the name.
struct PackedBlockEvent {
  std::uint64_t address = 0;
  std::uint64_t room = 0;
  std::uint64_t size = 0;
  std::uint32_t site = 0;
  std::uint32_t pythonSite = 0;
  std::uint32_t step = 0;
  BlockEvent::Kind kind{};
  schema::ElementType type{};
  std::uint8_t dimensions = 0;
  bool hasStrides = false;
  bool isOfGraphPool = false;

  // `after` is the last operation before it in the ring.
  static BlockEvent unpack(ByteView record, OpId after);
};

}  // namespace rewarp
