#include "format/model/block_ledger.h"

#include <algorithm>

namespace rewarp {

void BlockLedger::apply(const BlockEvent& event) {
  using Kind = BlockEvent::Kind;
  if (event.kind == Kind::CAPTURED) lastCapture_ = event;
  if (event.kind == Kind::LOST && !lost_) lost_ = event;
  if (event.kind == Kind::MADE) live_[{event.address, event.room}] = {event};
  if (event.kind != Kind::FREED && event.kind != Kind::DESCRIBED && event.kind != Kind::RESIZED) return;
  auto block = live_.extract({event.address, event.room});
  if (!block) return;
  Life& life = block.mapped();
  const bool wasCaptured = lastCapture_ && life.front().time <= lastCapture_->time;
  if (event.kind == Kind::FREED && !wasCaptured) return;
  life.push_back(event);
  if (event.kind == Kind::FREED) return captured_.push_back(std::move(life));
  if (event.kind == Kind::RESIZED) block.key().second = event.size;
  live_.insert(std::move(block));
}

std::vector<BlockEvent> BlockLedger::state(std::span<const RecordedOp> operations, std::size_t spare) {
  std::vector<BlockTime> nodes;
  for (const RecordedOp& op : operations) {
    if (op.get().isGraphNode()) nodes.push_back(BlockTime::of(op.get().getGraphNode().getOrigin()));
  }
  std::ranges::sort(nodes);
  const auto isUnused = [&](const Life& life) {
    const auto node = std::ranges::lower_bound(nodes, life.front().time);
    return node == nodes.end() || life.back().time <= *node;
  };
  const auto firstSpare = captured_.end() - static_cast<std::ptrdiff_t>(std::min(spare, captured_.size()));
  captured_.erase(std::remove_if(captured_.begin(), firstSpare, isUnused), firstSpare);

  std::vector<BlockEvent> events;
  for (const auto& [key, life] : live_) events.insert(events.end(), life.begin(), life.end());
  for (const Life& life : captured_) events.insert(events.end(), life.begin(), life.end());
  if (lastCapture_) events.push_back(*lastCapture_);
  if (lost_) events.push_back(*lost_);
  std::ranges::stable_sort(events, {}, &BlockEvent::time);
  return events;
}

}  // namespace rewarp
