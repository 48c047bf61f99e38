#include "replayer/core/outputs.h"

#include <fmt/core.h>

namespace rewarp {

void Outputs::check(const RecordedOp& download, const Reader& read, Translation& translation) {
  if (checkOf(download.get()).getSource().getOperation() >= firstSkipped_) {
    ++skipped_;
    return;
  }
  CheckedOutput& output = checked_[download.id] = {&download, 0, std::nullopt};
  const schema::Payload::Reader kept = download.get().getPayload();
  Bytes replayed;
  const auto readAll = [&] {
    Hasher hasher;
    replayed.clear();
    read([&](ByteView piece) {
      hasher.add(piece);
      append(replayed, piece.first(std::min(piece.size(), kept.getSize() - replayed.size())));
    });
    output.hash = hasher.value();
  };
  readAll();
  if (output.equal()) return;
  if (drifting_.contains(download.id)) return unequal_.push_back(download.id);
  const Bytes recorded = trace_.payload(kept);
  if (translation.learn(recorded, replayed)) readAll();
  if (translation.restoreSmallPointers(recorded, replayed)) {
    Hasher hasher;
    hasher.add(replayed);
    std::uint64_t toSkip = replayed.size();
    read([&](ByteView piece) {
      const std::uint64_t skipped = std::min(piece.size(), toSkip);
      toSkip -= skipped;
      hasher.add(piece.subspan(skipped));
    });
    output.hash = hasher.value();
  }
  output.difference = measureDifference(recorded, replayed);
  if (!output.equal()) unequal_.push_back(download.id);
}

std::string Outputs::digest() const {
  Hasher hasher;
  for (const auto& [id, output] : checked_) hasher.add(bytesOf(output.hash));
  return fmt::format("{:016x}", hasher.value());
}

}  // namespace rewarp
