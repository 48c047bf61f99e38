#include "recorder/capture/collectives/ring_layouts.h"

namespace rewarp {
namespace {

// Notes outlast a window, so a job whose shapes never repeat must not make them for ever.
constexpr std::size_t kMostShapes = 1 << 16;

// NCCL describes a call by a head with its count of warps, the two pointers, some fields of no interest, three counts,
// and a word with three sizes of chunks.
constexpr std::size_t kMostWordsOfHead = 3;
constexpr std::size_t kMostWordsBeforeCounts = 10;
constexpr unsigned kBitsOfChunk = 21;
constexpr unsigned kMostWarps = 32;

unsigned warpsBefore(std::span<const std::uint64_t> words) {
  for (std::size_t back = 1; back <= std::min(words.size(), kMostWordsOfHead); ++back) {
    const unsigned warps = words[words.size() - back] >> 16 & 0xff;
    if (warps > 0 && warps <= kMostWarps) return warps;
  }
  return 0;
}

// Chunks are counted in a unit that depends on the protocol. Its warps tell which that is wherever a buffer is large
// enough for it to matter: Simple has one that only synchronises, and LL128 has the most.
std::uint64_t bytesOfUnit(unsigned warps) {
  constexpr unsigned kMostWarpsOfLL = 16;
  return warps % 2 == 1 ? 512 : warps > kMostWarpsOfLL ? 1920 : 16;
}

}  // namespace

std::optional<RingLayout> findRingLayout(ByteView parameters, Collective::Reader call) {
  std::vector<std::uint64_t> words;
  forEachWord(parameters, [&](std::uint64_t word) { words.push_back(word); });
  for (std::size_t pointers = 0; pointers + 1 < words.size(); ++pointers) {
    if (words[pointers] != call.getReceive() || words[pointers + 1] != call.getSend()) continue;
    const std::uint64_t unit = bytesOfUnit(warpsBefore(std::span(words).first(pointers))) / sizeOf(call.getType());
    for (std::size_t at = pointers + 2; at <= pointers + kMostWordsBeforeCounts && at + 3 < words.size(); ++at) {
      RingLayout layout;
      for (std::size_t i = 0; i < layout.counts.size(); ++i) {
        layout.counts[i] = words[at + i];
        layout.chunks[i] = (words[at + 3] >> i * kBitsOfChunk) % (1U << kBitsOfChunk) * unit;
      }
      if (layout.fits(call.getCount())) return layout;
    }
  }
  return std::nullopt;
}

void RingLayouts::expect(Call& call, std::uint64_t communicatorKey, Collectives::Reader work) {
  bool needsLayout = false;
  for (const auto one : work.getCalls()) needsLayout |= hasRingLayout(work, one);
  if (!needsLayout || shapes_.size() == kMostShapes) return;
  const std::uint64_t shape = shapeOf(communicatorKey, work);
  if (!shapes_.insert(shape).second) return;
  expected_[call.thread.id()].push_back({shape, Owned<Collectives>(work)});
  call.innerLaunches.emplace();
}

void RingLayouts::learn(Call& call) {
  if (!call.innerLaunches) return;
  const auto expected = expected_.extract(call.thread.id());
  for (const auto& [shape, work] : expected.mapped()) {
    for (unsigned i = 0; i < work.get().getCalls().size(); ++i) {
      const Collective::Reader one = work.get().getCalls()[i];
      if (!hasRingLayout(work.get(), one)) continue;
      for (const Bytes& parameters : *call.innerLaunches) {
        const std::optional<RingLayout> layout = findRingLayout(parameters, one);
        if (!layout) continue;
        Draft<schema::Note> note;
        note.root().setId(++lastNote_);
        layout->store(note.root().initRing());
        note.root().getRing().setShape(shapeOfCall(shape, i));
        call.recording.journal.send(RecordKind::Note, note.encode());
      }
    }
  }
}

}  // namespace rewarp
