#include "format/model/ring_layout.h"

#include "format/base/hash.h"

namespace rewarp {
namespace {

// The chunks of a last, shorter loop are multiples of this.
constexpr unsigned kAlignmentBytes = 16;

}  // namespace

RingLayout RingLayout::read(schema::RingLayout::Reader stored) {
  RingLayout layout;
  for (unsigned i = 0; i < layout.counts.size(); ++i) {
    if (i < stored.getCounts().size()) layout.counts[i] = stored.getCounts()[i];
    if (i < stored.getChunks().size()) layout.chunks[i] = stored.getChunks()[i];
  }
  return layout;
}

void RingLayout::store(schema::RingLayout::Builder stored) const {
  fillList(stored.initCounts(counts.size()), counts);
  fillList(stored.initChunks(chunks.size()), chunks);
}

bool RingLayout::fits(std::uint64_t count) const {
  const auto [first, middle, last] = counts;
  if (first == 0 || first > count || last > count - first) return false;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] != 0 && chunks[i] == 0) return false;
  }
  const std::uint64_t rest = count - first - last;
  return middle == 0 ? rest == 0 : rest % middle == 0;
}

void RingLayout::forEachChunk(std::uint64_t count, unsigned elementSize, std::uint32_t ranks,
                              const std::function<void(Range, std::uint32_t)>& visit) const {
  for (std::uint64_t next = 0; next < count;) {
    const std::size_t ring = next == 0 ? 0 : count - next == counts.back() ? 2 : 1;
    const std::uint64_t end = next + counts[ring];
    while (next < end) {
      const std::uint64_t evenShare = roundUp((end - next + ranks - 1) / ranks, kAlignmentBytes / elementSize);
      const std::uint64_t chunk = (end - next) / ranks >= chunks[ring] ? chunks[ring] : evenShare;
      for (std::uint32_t rank = 0; rank < ranks && next < end; ++rank) {
        const Range elements{next, std::min(next + chunk, end)};
        visit(elements, rank);
        next = elements.end;
      }
    }
  }
}

bool hasRingLayout(Collectives::Reader work, Collective::Reader call) {
  return work.getSize() > 2 && call.getKind() == Collective::Kind::ALL_REDUCE && isFloat(call.getType());
}

std::uint64_t shapeOf(std::uint64_t communicatorKey, Collectives::Reader work) {
  std::uint64_t shape = communicatorKey;
  for (const auto call : work.getCalls()) {
    const std::array words = {shape, call.getCount(), static_cast<std::uint64_t>(call.getKind()),
                              static_cast<std::uint64_t>(call.getType()),
                              static_cast<std::uint64_t>(call.getReduction())};
    shape = hash64(bytesOf(words));
  }
  return shape;
}

std::uint64_t shapeOfCall(std::uint64_t shapeOfWork, unsigned call) { return shapeOfWork + call; }

}  // namespace rewarp
