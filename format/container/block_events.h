// What pooling allocators did, as a trace stores it: in chunks of its own, since replay has nothing to do for it.
#pragma once

#include <memory>

#include "format/container/chunk_content.h"

namespace rewarp {

// A place among the operations. Many events lie between two of those: a whole capture makes none.
struct BlockTime {
  OpId after = 0;
  std::uint32_t step = 0;

  static BlockTime of(schema::NodeOrigin::Reader origin) { return {origin.getAfter(), origin.getStep()}; }
  auto operator<=>(const BlockTime&) const = default;
};

// What a block holds, as far as its allocator tells.
struct BlockLabel {
  static constexpr std::size_t kMostDimensions = 16;
  static constexpr std::size_t kLongestName = 256;

  schema::ElementType type{};
  std::vector<std::uint64_t> shape{};
  std::vector<std::uint64_t> strides{};
  std::string name{};

  auto operator<=>(const BlockLabel&) const = default;
};

// format/trace.capnp says what the members mean.
struct BlockEvent {
  using Kind = schema::BlockEvent::Kind;

  Kind kind{};
  bool isOfGraphPool = false;
  BlockTime time{};
  std::uint64_t address = 0;
  std::uint64_t room = 0;
  std::uint64_t size = 0;
  std::uint32_t site = 0;
  std::uint32_t pythonSite = 0;
  std::shared_ptr<const BlockLabel> label{};
};

constexpr std::size_t kBlockEventsPerChunk = 16 * kKiB;

Bytes encodeBlockEvents(std::span<const BlockEvent> events);
// Malformed content throws Status::BadFile with the chunk's offset.
std::vector<BlockEvent> readBlockEvents(const InputFile& file, const IndexEntry& chunk);

}  // namespace rewarp
