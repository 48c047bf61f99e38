#include "format/container/block_events.h"

#include <map>

namespace rewarp {
namespace {

std::shared_ptr<const BlockLabel> loadLabel(schema::BlockLabel::Reader stored) {
  const unsigned dimensions = stored.getShape().size();
  KJ_REQUIRE(dimensions <= BlockLabel::kMostDimensions, "a tensor has too many dimensions");
  KJ_REQUIRE(stored.getStrides().size() == 0 || stored.getStrides().size() == dimensions,
             "a tensor's strides do not match its shape");
  KJ_REQUIRE(stored.getName().size() <= BlockLabel::kLongestName, "a block's name is too long");
  BlockLabel label{.type = stored.getType(), .name = text(stored.getName())};
  for (const std::uint64_t length : stored.getShape()) label.shape.push_back(length);
  for (const std::uint64_t stride : stored.getStrides()) label.strides.push_back(stride);
  return std::make_shared<const BlockLabel>(std::move(label));
}

std::vector<BlockEvent> loadEvents(schema::BlockEvents::Reader stored, std::uint64_t count) {
  KJ_REQUIRE(count <= kBlockEventsPerChunk, "too many events of blocks");
  KJ_REQUIRE(stored.getEvents().size() == count && stored.getLabels().size() <= count,
             "the events of blocks do not match their count");
  std::vector<std::shared_ptr<const BlockLabel>> labels = {nullptr};
  for (const auto label : stored.getLabels()) labels.push_back(loadLabel(label));
  std::vector<BlockEvent> events;
  events.reserve(count);
  OpId after = 0;
  for (const auto event : stored.getEvents()) {
    KJ_REQUIRE(event.getLabel() < labels.size(), "a block's label is missing");
    const std::uint64_t extent = std::max(event.getRoom(), event.getSize());
    KJ_REQUIRE(extent <= UINT64_MAX - event.getAddress(), "a block passes the end of memory");
    after += event.getAfterDelta();
    events.push_back({event.getKind(),
                      event.getOfGraphPool(),
                      {after, event.getStep()},
                      event.getAddress(),
                      event.getRoom(),
                      event.getSize(),
                      event.getSite(),
                      event.getPythonSite(),
                      labels[event.getLabel()]});
  }
  return events;
}

}  // namespace

Bytes encodeBlockEvents(std::span<const BlockEvent> events) {
  const auto byContent = [](const BlockLabel* a, const BlockLabel* b) { return *a < *b; };
  std::map<const BlockLabel*, std::uint32_t, decltype(byContent)> numbers;
  Draft<schema::BlockEvents> message;
  auto list = message.root().initEvents(events.size());
  OpId after = 0;
  for (unsigned i = 0; i < events.size(); ++i) {
    const BlockEvent& event = events[i];
    auto stored = list[i];
    stored.setKind(event.kind);
    stored.setOfGraphPool(event.isOfGraphPool);
    stored.setAfterDelta(event.time.after - std::exchange(after, event.time.after));
    stored.setStep(event.time.step);
    stored.setAddress(event.address);
    stored.setRoom(event.room);
    stored.setSize(event.size);
    stored.setSite(event.site);
    stored.setPythonSite(event.pythonSite);
    if (event.label) stored.setLabel(numbers.try_emplace(event.label.get(), numbers.size() + 1).first->second);
  }
  auto labels = message.root().initLabels(numbers.size());
  for (const auto& [label, number] : numbers) {
    auto stored = labels[number - 1];
    stored.setType(label->type);
    fillList(stored.initShape(label->shape.size()), label->shape);
    fillList(stored.initStrides(label->strides.size()), label->strides);
    if (!label->name.empty()) stored.setName(label->name);
  }
  return message.encode();
}

std::vector<BlockEvent> readBlockEvents(const InputFile& file, const IndexEntry& chunk) {
  const Bytes content = readChunk(file, chunk.offset);
  try {
    return loadEvents(decodeMessage<schema::BlockEvents>(content).get(), chunk.key[1]);
  } catch (const kj::Exception& error) {
    damaged(file, chunk.offset, std::string("a chunk is malformed (") + error.getDescription().cStr() + ")");
  }
}

}  // namespace rewarp
