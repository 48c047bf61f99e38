#include "recorder/capture/snapshots/memory_saver.h"

#include "format/container/container.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kSegment = SnapshotControl::kSegmentBytes;

DeviceAccess::Block hashOnHost(Range range) {
  const ByteView bytes(pointerTo(range.begin), range.size());
  return {range, hash128(bytes), isZero(bytes)};
}

}  // namespace

void MemorySaver::noteBlock(Inventory& inventory, const Source& source) const {
  if (!inventory.digests.insert(source.block.digest).second || known_.contains(source.block.digest)) return;
  inventory.changed.push_back(source);
  inventory.totals.movedBytes += source.block.range.size();
}

MemorySaver::Inventory MemorySaver::takeInventory(Call& call) const {
  Inventory inventory;
  std::vector<MemoryMap::Readable> all = memory_.readable();
  for (const Code::Variable& variable : code_.variables(call, true)) {
    all.push_back({variable.global.range, MemoryMap::Kind::Global, variable.context});
    if (!variable.asked) inventory.image.globals.push_back(variable.global);
  }

  std::map<CUcontext, std::vector<const MemoryMap::Readable*>> byContext;
  for (const MemoryMap::Readable& memory : all) byContext[memory.context].push_back(&memory);
  for (const auto& group : byContext) {
    CUcontext context = group.first;
    std::vector<DeviceAccess::Block> blocks;
    for (const auto* memory : group.second) {
      forEachBlock(memory->range, [&](Range range) {
        blocks.push_back(context == nullptr ? hashOnHost(range) : DeviceAccess::Block{range});
      });
    }
    if (context != nullptr) call.thread.unlocked([&] { device_.hash(context, blocks); });
    inventory.digests.reserve(inventory.digests.size() + blocks.size());
    auto memory = group.second.begin();
    for (const DeviceAccess::Block& block : blocks) {
      const MemoryMap::Readable& owner = **memory;
      memory += block.range.end == owner.range.end;
      inventory.totals.bytes += block.range.size();
      if (block.isZero && owner.kind != MemoryMap::Kind::Global) continue;  // a variable may start otherwise
      inventory.image.addBlock(block.range, owner.range.begin, block.digest);
      noteBlock(inventory, {context, owner.range.begin, block});
    }
  }
  addArrays(call, inventory);
  return inventory;
}

void MemorySaver::addArrays(Call& call, Inventory& inventory) const {
  for (const auto& entry : memory_.arrays) {
    auto contents =
        call.thread.unlocked([&] { return device_.readArray(entry.second.context, entry.second.handle, entry.first); });
    const Bytes& bytes = inventory.arrays.emplace_back(std::move(contents.bytes));
    inventory.image.beginArray(entry.first, contents.extent.get());
    inventory.totals.bytes += bytes.size();
    forEachBlock({0, bytes.size()}, [&](Range part) {
      const DeviceAccess::Block block = hashOnHost(Range::sized(addressOf(&bytes[part.begin]), part.size()));
      inventory.image.addArrayBlock(part.size(), block.digest);
      noteBlock(inventory, {nullptr, 0, block});
    });
  }
}

SnapshotControl::Urgency MemorySaver::wanted(const Call& call) const {
  const SnapshotControl& control = call.recording.journal.control().snapshots;
  return control.beginsSeen == beginsSent_ ? control.wanted.load() : SnapshotControl::Urgency::None;
}

double MemorySaver::usedShare(const Call& call) const {
  const SnapshotControl& control = call.recording.journal.control().snapshots;
  return control.beginsSeen == beginsSent_ ? control.usedShare.load() : 0;
}

bool MemorySaver::awaitsStaging(const Call& call) const {
  return call.recording.journal.control().snapshots.stagingBytes < stagingWanted_;
}

bool MemorySaver::provideStaging(Call& call, std::uint64_t bytes, bool mustSave) {
  Journal& journal = call.recording.journal;
  const SnapshotControl& control = journal.control().snapshots;
  const std::uint64_t limit =
      std::clamp(journal.control().options.stagingLimit, kBlobBytes, kSegment * control.segments.size());
  // No block spans two segments.
  const std::uint64_t needed = std::min(bytes + (bytes / kSegment + 2) * kBlobBytes, limit);
  if (needed > stagingWanted_) {
    stagingWanted_ = std::min(needed + needed / 8, limit);
    journal.send(RecordKind::StagingWanted, bytesOf(stagingWanted_));
    if (!mustSave) return false;
  }
  if (!call.thread.unlocked([&] { return journal.await([&] { return !awaitsStaging(call); }); })) return false;
  while (segments_.size() * kSegment < stagingWanted_)
    segments_.push_back(SharedMemory::attach(control.segments.at(segments_.size())));
  return true;
}

std::size_t MemorySaver::stageBatch(Call& call, std::span<const Source> sources) {
  std::vector<StagedBlock> batch;
  std::map<CUcontext, std::vector<DeviceAccess::Download>> downloads;
  std::uint64_t offset = 0;
  for (std::uint64_t lastOwner = 0; const auto& [context, owner, block] : sources) {
    const std::uint64_t size = block.range.size();
    if (offset % kSegment + size > kSegment) offset = roundUp(offset, kSegment);
    if (offset + size > stagingWanted_) break;
    std::uint8_t* const to = segments_[offset / kSegment].bytes() + offset % kSegment;
    std::vector<DeviceAccess::Download>& queued = downloads[context];
    const bool follows = std::exchange(lastOwner, owner) == owner && offset % kSegment != 0 && !queued.empty() &&
                         queued.back().from.end == block.range.begin &&
                         queued.back().to + queued.back().from.size() == to;
    if (follows) {
      queued.back().from.end = block.range.end;
    } else {
      queued.push_back({block.range, to});
    }
    batch.push_back({block.digest, offset, size});
    offset += size;
  }
  call.thread.unlocked([&] {
    for (const auto& [context, queued] : downloads) {
      if (context == nullptr) {
        for (const auto& [from, to] : queued) std::memcpy(to, pointerTo(from.begin), from.size());
        continue;
      }
      for (std::size_t i = 0; i * kSegment < offset; ++i)
        device_.pin(context, Range::sized(addressOf(segments_[i].bytes()), kSegment));
      device_.download(context, queued);
    }
  });
  call.recording.journal.send(RecordKind::SnapshotBatch, {reinterpret_cast<const std::uint8_t*>(batch.data()),
                                                          batch.size() * sizeof(StagedBlock)});
  ++batchesSent_;
  return batch.size();
}

std::optional<MemorySaver::Saved> MemorySaver::save(Call& call, bool mustSave, std::uint64_t idleSinceNs) {
  Journal& journal = call.recording.journal;
  SnapshotControl& control = journal.control().snapshots;
  const std::uint64_t began = journal.now();
  Inventory found = takeInventory(call);
  if (!provideStaging(call, found.totals.movedBytes, mustSave)) return std::nullopt;

  call.thread.actAs(kCallOfSnapshots,
                    [&] { call.thread.emit([](auto op) { op.setNoted(); }); });  // leaves an id for the memory
  Draft<Operation> op;
  op.root().setThread(call.thread.id());
  found.image.store(op.root().initMemory(), op.root().initPayload());
  op.root().getMemory().setIdleSinceNs(idleSinceNs);
  ++beginsSent_;
  journal.send(RecordKind::SnapshotBegin, op.encode(), {began, journal.now()});
  bool whole = false;
  const auto end = kj::defer([&] { journal.send(RecordKind::SnapshotEnd, bytesOf(whole)); });
  for (std::span<const Source> rest = found.changed; !rest.empty(); rest = rest.subspan(stageBatch(call, rest))) {
    if (!call.thread.unlocked([&] { return journal.await([&] { return control.batchesStored == batchesSent_; }); }))
      return std::nullopt;
  }
  whole = true;
  known_ = std::move(found.digests);
  return found.totals;
}

}  // namespace rewarp
