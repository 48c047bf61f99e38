#include "recorder/supervisor/latest_snapshot.h"

#include <unordered_set>

namespace rewarp {
namespace {

constexpr std::uint64_t kRoomForEnding = 64 * kKiB;

}  // namespace

LatestSnapshot::LatestSnapshot(const std::string& path, const TraceWriter& second, std::vector<RecordedOp> state)
    : file_(std::make_shared<InputFile>(path)), state_(std::move(state)) {
  std::unordered_set<Key, KeyHash> seen;
  for (const RecordedOp& op : state_) {
    for (const Key& key : blobKeys(op.get().getPayload())) {
      if (seen.insert(key).second) blobs_.push_back(second.findBlob(key).value());
    }
  }
}

std::string LatestSnapshot::addTo(TraceWriter& trace, std::uint64_t sizeLimit) const {
  trace.flush();
  const std::size_t chunks = trace.chunks().size();
  const auto fits = [&](std::uint64_t more) {
    const std::uint64_t index = (chunks + blobs_.size() + state_.size()) * sizeof(IndexEntry);
    return sizeLimit == 0 || trace.size() + more + index + kRoomForEnding <= sizeLimit;
  };
  std::vector<IndexEntry> changed = blobs_;
  std::erase_if(changed, [&](const IndexEntry& blob) { return trace.findBlob(blob.key).has_value(); });
  std::uint64_t bytes = 0;
  for (const IndexEntry& blob : changed) bytes += blob.end() - blob.offset;

  std::string refusal = "it would pass --window-size";
  if (!fits(bytes)) return refusal;
  try {
    for (const IndexEntry& blob : changed) trace.copyChunk(*file_, blob);
    trace.addLatestState(state_);
    if (fits(0)) return {};
  } catch (const std::exception& error) {
    refusal = error.what();
  }
  trace.keepChunks(chunks);
  return refusal;
}

}  // namespace rewarp
