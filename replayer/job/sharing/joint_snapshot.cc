#include "replayer/job/sharing/joint_snapshot.h"

#include "format/base/error.h"

namespace rewarp {
namespace {

constexpr const char* kNoCommonCut = "their snapshots were not taken at one cut";

struct SharedCopy {
  const Sharer* process = nullptr;
  const Sharer::Handle* handle = nullptr;

  bool isInSnapshot() const { return handle->definition < process->stateSize; }
  // When it was saved, or else opened.
  std::uint64_t time() const {
    return process->timeOf(
        (isInSnapshot() ? process->snapshot() : process->operations[handle->definition]).stamp.entry);
  }
  bool wasIdleBy(std::uint64_t moment) const {
    const std::uint64_t since = process->snapshot().get().getMemory().getIdleSinceNs();
    return since != 0 && process->timeOf(since) <= moment;
  }
};

struct SavedBlob {
  schema::Memory::Piece::Reader piece;
  std::uint64_t offset = 0;  // in the piece
  Key key;
  Bytes bytes;

  bool isOfArray() const { return piece.getPlace().getKind() == schema::Place::Kind::ARRAY; }
  std::uint64_t address() const { return piece.getPlace().getAddress() + offset; }

  void keepWithin(Range range) {
    if (address() + bytes.size() <= range.end) return;
    bytes.resize(range.end - address());
    key = hash128(bytes);
  }
};

void forEachSavedBlob(const Sharer& process, const std::function<void(SavedBlob&)>& visit) {
  const Operation::Reader op = process.snapshot().get();
  const std::vector<Key> keys = blobKeys(op.getPayload());
  auto next = keys.begin();
  for (const auto piece : op.getMemory().getPieces()) {
    const auto extent = piece.getExtent();
    for (std::uint64_t offset = 0; offset < extent.getWidth() * extent.getHeight() * extent.getDepth(); ++next) {
      SavedBlob blob = next == keys.end() ? SavedBlob() : SavedBlob{piece, offset, *next, process.trace.blob(*next)};
      if (blob.bytes.empty()) fail(Status::BadFile, "the blobs of the snapshot do not make up its pieces");
      offset += blob.bytes.size();
      visit(blob);
    }
  }
}

// A hash of each, by its address. That of zeros is 0.
std::unordered_map<std::uint64_t, std::uint64_t> contentsOf(const Sharer& process, const RangeMap<bool>& copies) {
  std::unordered_map<std::uint64_t, std::uint64_t> contents;
  forEachSavedBlob(process, [&](SavedBlob& blob) {
    const auto* copy = blob.isOfArray() ? nullptr : copies.find(blob.address());
    if (copy == nullptr) return;
    blob.keepWithin(copy->range);
    contents[copy->range.begin] += drawFrom(blob.address() - copy->range.begin, hash64(blob.bytes));
  });
  return contents;
}

}  // namespace

JointSnapshot::JointSnapshot(const Sharers& sharers) : sharers_(sharers), copies_(sharers.all().size()) {
  if (!std::ranges::all_of(sharers.all(), &Sharer::startsFromSnapshot)) fail(Status::CannotRun, "{}", kNoCommonCut);
  std::map<std::uint64_t, std::vector<SharedCopy>> byAddress;
  for (const Sharer& process : sharers.all()) {
    for (const Sharer::Handle& handle : process.handles) {
      const Sharers::Export* source = sharers.exportOf(handle.key);
      if (source == nullptr || handle.memory.empty()) continue;
      const SharedCopy copy{&process, &handle};
      if (copy.isInSnapshot()) copies_[process.index].assign(sharers.commonPartOf(handle), false);
      if (SharedCopy{source->process, source->handle}.isInSnapshot()) byAddress[source->jointAddress].push_back(copy);
    }
  }
  // That unpacks a whole snapshot, so it is done only for those that must be compared.
  std::map<const Sharer*, std::unordered_map<std::uint64_t, std::uint64_t>> contents;
  const auto contentOf = [&](const SharedCopy& copy) {
    const auto [known, isNew] = contents.try_emplace(copy.process);
    if (isNew) known->second = contentsOf(*copy.process, copies_[copy.process->index]);
    return known->second[copy.handle->memory.begin];
  };
  for (const auto& [address, copies] : byAddress) {
    const SharedCopy first = std::ranges::min(copies, {}, &SharedCopy::time);
    const auto agrees = [&](const SharedCopy& copy) {
      return copy.handle == first.handle || !copy.isInSnapshot() || copy.wasIdleBy(first.time()) ||
             contentOf(copy) == contentOf(first);
    };
    if (!first.isInSnapshot() || !std::ranges::all_of(copies, agrees)) fail(Status::CannotRun, "{}", kNoCommonCut);
    copies_[first.process->index].assign(sharers.commonPartOf(*first.handle), true);
  }
}

void JointSnapshot::write(std::deque<Rewriter>& rewriters, Operation::Builder op) const {
  std::vector<Owned<schema::Memory::Piece>> pieces;
  std::vector<Owned<schema::Global>> variables;
  Bytes keys;
  std::uint64_t size = 0;
  for (const Sharer& process : sharers_.all()) {
    Rewriter& rewriter = rewriters[process.index];
    RangeMap<bool> unused;
    for (const Sharer::Handle& handle : process.handles) {
      if (SharedCopy{&process, &handle}.isInSnapshot() && sharers_.exportOf(handle.key) != nullptr)
        unused.assign(handle.memory, true);
    }
    forEachSavedBlob(process, [&](SavedBlob& blob) {
      Draft<schema::Memory::Piece> piece(blob.piece);
      if (!blob.isOfArray()) {
        const auto* copy = copies_[process.index].find(blob.address());
        if (copy != nullptr ? !copy->value : unused.find(blob.address()) != nullptr) return;
        if (copy != nullptr) blob.keepWithin(copy->range);
        piece.root().getPlace().setAddress(blob.address());
        piece.root().getExtent().setWidth(blob.bytes.size());
      }
      rewriter.rewrite(piece.root().getPlace());
      if (!blob.isOfArray() || blob.offset == 0) pieces.emplace_back(piece.reader());
      size += blob.bytes.size();
      append(keys, bytesOf(rewriter.writeBlob(blob.key, blob.bytes, blob.address())));
    });
    for (const auto recorded : process.snapshot().get().getMemory().getGlobals()) {
      Draft<schema::Global> variable(recorded);
      rewriter.rewrite(variable.root());
      variables.emplace_back(variable.reader());
    }
  }
  auto memory = op.initMemory();
  fillStructs(memory.initPieces(pieces.size()), pieces);
  fillStructs(memory.initGlobals(variables.size()), variables);
  op.initPayload().setSize(size);
  op.getPayload().setBlobs(asData(keys));
}

}  // namespace rewarp
