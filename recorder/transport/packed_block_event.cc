#include "recorder/transport/packed_block_event.h"

namespace rewarp {
namespace {

bool isRowMajor(const BlockLabel& label) {
  std::uint64_t expected = 1;
  for (std::size_t i = label.strides.size(); i-- > 0; expected *= label.shape[i]) {
    if (label.shape[i] != 1 && label.strides[i] != expected) return false;
  }
  return true;
}

}  // namespace

BlockEvent PackedBlockEvent::unpack(ByteView record, OpId after) {
  KJ_REQUIRE(record.size() >= sizeof(PackedBlockEvent), "a block's event is cut short");
  const auto packed = loadUnaligned<PackedBlockEvent>(record.data());
  ByteView rest = record.subspan(sizeof packed);
  BlockEvent event{packed.kind, packed.isOfGraphPool, {after, packed.step}, packed.address,
                   packed.room, packed.size,          packed.site,          packed.pythonSite};
  if (packed.type == schema::ElementType::UNKNOWN && rest.empty()) return event;

  const auto takeList = [&](std::vector<std::uint64_t>& into) {
    const std::size_t bytes = packed.dimensions * sizeof(std::uint64_t);
    KJ_REQUIRE(rest.size() >= bytes, "a block's event is cut short");
    into.reserve(packed.dimensions);
    forEachWord(rest.first(bytes), [&](std::uint64_t word) { into.push_back(word); });
    rest = rest.subspan(bytes);
  };
  BlockLabel label{.type = packed.type};
  takeList(label.shape);
  if (packed.hasStrides) takeList(label.strides);
  if (isRowMajor(label)) label.strides.clear();
  label.name.assign(rest.begin(), rest.end());
  event.label = std::make_shared<const BlockLabel>(std::move(label));
  return event;
}

}  // namespace rewarp
