#include "recorder/capture/memory/pool_blocks.h"

namespace rewarp {
namespace {

ByteView bytesOfLengths(std::span<const std::int64_t> lengths) {
  return {reinterpret_cast<const std::uint8_t*>(lengths.data()), lengths.size_bytes()};
}

CallSite siteOfCall(const Call& call) { return {call.thread.origin().site, call.thread.origin().pythonSite}; }

}  // namespace

PoolBlocks::PoolBlocks(Recording& recording, const Handles& handles, MemoryMap& memory)
    : recording_(recording), handles_(handles), memory_(memory) {
  memory.onRemove = [this](Range range) {
    graphSegments_.erase(range);
    if (onRelease) onRelease(range);
  };
}

PackedBlockEvent PoolBlocks::eventOf(BlockEvent::Kind kind, Range room, CallSite site) {
  return {.address = room.begin,
          .room = room.size(),
          .size = room.size(),
          .site = site.native,
          .pythonSite = site.python,
          .kind = kind};
}

void PoolBlocks::send(PackedBlockEvent event, ByteView second, ByteView third) {
  const OpId after = recording_.journal.lastOperation();
  time_ = {after, after == time_.after ? time_.step + (time_.step != UINT32_MAX) : 1};
  lastWasCapture_ = event.kind == BlockEvent::Kind::CAPTURED;
  event.step = time_.step;
  recording_.journal.sendParts(RecordKind::BlockEvent, {}, bytesOf(event), second, third);
}

void PoolBlocks::made(Range room, CallSite site, Graphs graphs) {
  PackedBlockEvent event = eventOf(BlockEvent::Kind::MADE, room, site);
  const bool isCapturing = handles_.openCaptures > 0;
  if (isCapturing && graphs == Graphs::HaveOwnSegments) {
    const auto* first = memory_.find(room.begin);
    const auto* last = memory_.find(room.end - 1);
    if (first != nullptr && last != nullptr) graphSegments_.assign({first->range.begin, last->range.end}, true);
  }
  event.isOfGraphPool = isCapturing || (!graphSegments_.empty() && graphSegments_.find(room.begin) != nullptr);
  hasBlocks_ = true;
  send(event);
}

void PoolBlocks::freed(Range room, CallSite site) { send(eventOf(BlockEvent::Kind::FREED, room, site)); }

void PoolBlocks::resized(Range room, std::uint64_t size, CallSite site) {
  PackedBlockEvent event = eventOf(BlockEvent::Kind::RESIZED, room, site);
  event.size = size;
  send(event);
}

void PoolBlocks::describe(Range room, std::uint64_t size, schema::ElementType type, std::span<const std::int64_t> shape,
                          std::span<const std::int64_t> strides) {
  PackedBlockEvent event = eventOf(BlockEvent::Kind::DESCRIBED, room);
  event.size = size;
  event.type = type;
  event.dimensions = shape.size();
  event.hasStrides = !strides.empty();
  send(event, bytesOfLengths(shape), bytesOfLengths(strides));
}

void PoolBlocks::name(Range room, std::string_view name) {
  send(eventOf(BlockEvent::Kind::DESCRIBED, room), bytesOfText(name.substr(0, BlockLabel::kLongestName)));
}

BlockTime PoolBlocks::timeOfCapture() {
  if (!hasBlocks_) return {recording_.journal.lastOperation(), 0};
  if (!lastWasCapture_) send(eventOf(BlockEvent::Kind::CAPTURED, {}));
  return time_;
}

void PoolBlocks::allocatedInStreamOrder(Call& call, Range room) {
  if (!onStreamOrderedBlock || room.empty()) return;
  streamOrdered_[room.begin] = room.size();
  made(room, siteOfCall(call), Graphs::ShareSegments);
  onStreamOrderedBlock(room.begin, room.size());
}

void PoolBlocks::freesInStreamOrder(Call& call, std::uint64_t address) {
  if (const auto block = streamOrdered_.extract(address))
    freed(Range::sized(address, block.mapped()), siteOfCall(call));
}

}  // namespace rewarp
