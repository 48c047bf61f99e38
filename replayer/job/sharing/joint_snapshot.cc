#include "replayer/job/sharing/joint_snapshot.h"

#include "format/base/error.h"
#include "format/model/region.h"

namespace rewarp {
namespace {

constexpr const char* kNoCommonCut = "their snapshots were not taken at one cut";

// Where one process sees memory that it shares.
struct SharedCopy {
  const Sharer* process = nullptr;
  std::size_t definition = 0;  // the place of the operation that puts it there
  Range whole;
  Range common;  // with the other processes
  const Sharers::Export* source = nullptr;

  bool isInSnapshot() const { return definition < process->stateSize; }
  bool isSourceInSnapshot() const { return source->handle->definition < source->process->stateSize; }
  // The same for all copies of that memory.
  std::pair<const Sharer*, std::size_t> identity() const { return {source->process, source->handle->definition}; }
  // When it was saved, or else opened.
  std::uint64_t time() const {
    return process->timeOf((isInSnapshot() ? process->snapshot() : process->operations[definition]).stamp.entry);
  }
  bool wasIdleBy(std::uint64_t moment) const {
    const std::uint64_t since = process->snapshot().get().getMemory().getIdleSinceNs();
    return since != 0 && process->timeOf(since) <= moment;
  }
};

std::vector<SharedCopy> copiesOf(const Sharers& sharers, const Sharer& process) {
  std::vector<SharedCopy> copies;
  for (const Sharer::Handle& handle : process.handles) {
    const Sharers::Export* source = sharers.exportOf(handle.key);
    if (source != nullptr && !handle.memory.empty())
      copies.push_back({&process, handle.definition, handle.memory, sharers.commonPartOf(handle), source});
  }
  for (std::size_t place = 0; place < process.operations.size(); ++place) {
    const Operation::Reader op = process.operations[place].get();
    if (const auto* origin = op.isMap() ? sharers.originOf(process, op.getMap().getPhysical()) : nullptr)
      copies.push_back({&process, place, rangeOfBlock(op.getMap()), rangeOfBlock(op.getMap()), origin});
  }
  return copies;
}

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
  std::map<std::pair<const Sharer*, std::size_t>, std::vector<SharedCopy>> byIdentity;
  for (const Sharer& process : sharers.all()) {
    for (const SharedCopy& copy : copiesOf(sharers, process)) {
      // Else what this process wrote before its snapshot would be lost, when the other makes the memory anew.
      if (copy.isInSnapshot() && !copy.isSourceInSnapshot()) fail(Status::CannotRun, "{}", kNoCommonCut);
      if (copy.isInSnapshot()) copies_[process.index].assign(copy.common, false);
      if (copy.isSourceInSnapshot()) byIdentity[copy.identity()].push_back(copy);
    }
  }
  // That unpacks a whole snapshot, so it is done only for those that must be compared.
  std::map<const Sharer*, std::unordered_map<std::uint64_t, std::uint64_t>> contents;
  const auto contentOf = [&](const SharedCopy& copy) {
    const auto [known, isNew] = contents.try_emplace(copy.process);
    if (isNew) known->second = contentsOf(*copy.process, copies_[copy.process->index]);
    return known->second[copy.whole.begin];
  };
  for (const auto& [identity, copies] : byIdentity) {
    const SharedCopy first = std::ranges::min(copies, {}, &SharedCopy::time);
    const auto agrees = [&](const SharedCopy& copy) {
      if (!copy.isInSnapshot()) return true;
      if (copy.common.size() > first.common.size()) return false;
      return copy.process == first.process || copy.wasIdleBy(first.time()) || contentOf(copy) == contentOf(first);
    };
    if (!first.isInSnapshot() || !std::ranges::all_of(copies, agrees)) fail(Status::CannotRun, "{}", kNoCommonCut);
    copies_[first.process->index].assign(first.common, true);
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
    for (const SharedCopy& copy : copiesOf(sharers_, process)) {
      if (copy.isInSnapshot()) unused.assign(copy.whole, true);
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
