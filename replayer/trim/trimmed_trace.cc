#include "replayer/trim/trimmed_trace.h"

#include <unordered_set>
#include "driver/driver.h"
#include "format/code/variables.h"
#include "format/model/block_ledger.h"
#include "format/model/initial_state.h"
#include "format/model/region.h"
#include "replayer/core/image_parts.h"
#include "replayer/engines/common/ptx_code.h"

namespace rewarp {
namespace {

// Of an array that holds elements; a mipmap's are in its levels.
Owned<schema::Extent> extentOfArray(schema::Array::Reader shape, std::uint32_t level) {
  const bool hasLayers = (shape.getFlags() & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  Draft<schema::Extent> extent;
  extent.root().setWidth(std::uint64_t{std::max(shape.getSize().getX() >> level, 1U)} *
                         arrayElementSize(shape.getFormat(), shape.getChannels()));
  extent.root().setHeight(std::max(shape.getSize().getY() >> level, 1U));
  extent.root().setDepth(std::max(shape.getSize().getZ() >> (hasLayers ? 0 : level), 1U));
  return Owned<schema::Extent>(extent.reader());
}

// Those of the blocks that live at `first` or that the graphs point to, and all from there to the last operation.
std::vector<BlockEvent> blockEventsOf(const TraceReader& trace, OpId first, std::span<const RecordedOp> operations) {
  BlockLedger ledger;
  std::vector<BlockEvent> later;
  trace.forEachBlockEvent([&](const BlockEvent& event) {
    if (event.time.after + 1 < first) {
      ledger.apply(event);
    } else if (event.time.after < operations.back().id) {
      later.push_back(event);
    }
  });
  std::vector<BlockEvent> events = ledger.state(operations, 0);
  events.insert(events.end(), later.begin(), later.end());
  return events;
}

}  // namespace

TrimmedTrace::TrimmedTrace(const TraceReader& trace, const Excerpt& excerpt, MemoryView& memory)
    : trace_(trace), excerpt_(excerpt), memory_(memory) {
  for (const Range range : excerpt.pageable.ranges()) {
    live_.assign(range, true);
    ownVariables_.add(range);
  }
  for (const RecordedOp& recorded : excerpt.state) {
    const Operation::Reader op = recorded.get();
    if (op.isWork()) live_.assign(rangeOfBlock(op.getWork().getAllocate()), true);
    if (op.isMap()) live_.assign(rangeOfBlock(op.getMap()), true);
    if (op.isGlobal() && !op.getGlobal().getManaged()) live_.assign(rangeOfBlock(op.getGlobal()), false);
    if (op.isGlobal() && excerpt.launchedModules.contains(op.getGlobal().getModule()))
      ownVariables_.add(rangeOfBlock(op.getGlobal()));
  }
  for (const RecordedOp& op : excerpt.state) {
    if (op.get().isModuleLoad() && excerpt.launchedModules.contains(op.get().getModuleLoad().getId()))
      findVariables(op);
  }
}

void TrimmedTrace::findVariables(const RecordedOp& load) {
  const std::vector<Bytes> parts = imageParts(trace_, load);
  const auto device = recordedDevice(trace_);
  const std::uint32_t module = load.get().getModuleLoad().getId();
  for (const std::string& name :
       variablesToSave({parts.begin(), parts.end()}, device.getMajor() * 10 + device.getMinor())) {
    const Range range = memory_.findVariable(module, name);
    if (range.empty() || live_.find(range.begin) != nullptr) continue;
    live_.assign(range, false);
    ownVariables_.add(range);
    undeclaredVariables_.push_back({module, name, range});
  }
}

RangeSet TrimmedTrace::allMemory() const {
  RangeSet all;
  for (const auto& entry : live_.all()) all.add(entry.range);
  return all;
}

RangeSet TrimmedTrace::reachableMemory(std::uint64_t radius) const {
  RangeMap<bool> reached;
  std::vector<Range> unread;
  const auto reach = [&](Range named) {
    for (const auto& [whole, startsZero] : live_.overlapping(named)) {
      const Range around{named.begin - std::min(named.begin, radius),
                         named.end + std::min(radius, UINT64_MAX - named.end)};
      const Range part =
          startsZero ? whole.clippedTo({roundDown(around.begin, 8), std::max(around.end, roundUp(around.end, 8))})
                     : whole;
      for (const Range fresh : reached.gaps(part)) {
        reached.assign(fresh, true);
        forEachBlock(fresh, [&](Range block) { unread.push_back(block); });
      }
    }
  };
  std::ranges::for_each(ownVariables_.ranges(), reach);
  for (const Work::Reader work : excerpt_.works) forEachAddress(work, reach);
  for (const RecordedOp& op : excerpt_.state) {
    if (op.get().isTextureCreate())
      reach(Range::sized(op.get().getTextureCreate().getAddress(), op.get().getTextureCreate().getSize()));
  }
  const RangeSet all = allMemory();
  const Range hull = all.empty() ? Range() : Range{all.ranges().front().begin, all.ranges().back().end};
  RangeSet bytes;
  while (!unread.empty()) {
    const Range block = unread.back();
    unread.pop_back();
    bytes.add(block);
    forEachWord(memory_.read(block), [&](std::uint64_t word) {
      if (hull.holds(word) && reached.find(word) == nullptr) reach(Range::sized(word, 1));
    });
  }
  return bytes;
}

void TrimmedTrace::saveArrays(TraceWriter& writer, MemoryImage& image) const {
  std::map<std::uint32_t, schema::Array::Reader> arrays;
  for (const RecordedOp& op : excerpt_.state) {
    if (!op.get().isArrayCreate()) continue;
    const auto array = op.get().getArrayCreate();
    arrays[array.getId()] = array;
    if (array.getLevels() != 0) continue;
    const auto extent = extentOfArray(array.getParent() != 0 ? defined(arrays, array.getParent(), "array") : array,
                                      array.getLevel() % 32);
    Draft<schema::Place> place;
    place.root().setKind(schema::Place::Kind::ARRAY);
    place.root().setArray(array.getId());
    image.beginArray(array.getId(), extent.get());
    memory_.read(place.reader(), extent.get(), [&](ByteView bytes) {
      forEachBlock({0, bytes.size()}, [&](Range part) {
        image.addArrayBlock(part.size(), writer.addBlob(bytes.subspan(part.begin, part.size())));
      });
    });
  }
}

RecordedOp TrimmedTrace::saveMemory(TraceWriter& writer, const RangeSet& bytes) const {
  MemoryImage image;
  image.globals = undeclaredVariables_;
  for (const Range range : bytes.ranges()) {
    for (const auto& entry : live_.overlapping(range)) {
      forEachBlock(range.clippedTo(entry.range), [&](Range block) {
        const Bytes contents = memory_.read(block);
        if (!entry.value || !isZero(contents)) image.addBlock(block, entry.range.begin, writer.addBlob(contents));
      });
    }
  }
  saveArrays(writer, image);
  Draft<Operation> op;
  op.root().setThread(excerpt_.body.front().get().getThread());
  image.store(op.root().initMemory(), op.root().initPayload());
  const std::uint64_t time = excerpt_.body.front().stamp.entry;
  return {excerpt_.first, {time, time}, Owned<Operation>(op.reader())};
}

std::string TrimmedTrace::write(const std::string& path, const RangeSet& bytes, bool keepsEnding) const {
  Hasher identity;
  identity.add(bytesOfText(text(trace_.header().getTraceId())));
  for (const RecordedOp& op : excerpt_.body) identity.add(bytesOf(op.id));
  std::string id = fmt::format("{:016x}{:016x}", identity.value(), drawFrom(identity.value(), bytes.ranges().size()));
  Draft<schema::Header> header(trace_.header());
  header.root().setTraceId(id);
  header.root().setFirstOperation(excerpt_.first);
  TraceWriter writer(std::make_unique<PrivateFile>(path), header.reader());

  std::vector<RecordedOp> ops = excerpt_.state;
  std::erase_if(ops, [&](const RecordedOp& op) {
    const auto allocation = op.get().isWork() ? op.get().getWork().getAllocate() : schema::Allocation::Reader();
    return allocation.getSize() > 0 && !bytes.meets(Range::sized(allocation.getAddress(), allocation.getSize()));
  });
  if (excerpt_.touchesMemory) ops.push_back(saveMemory(writer, bytes));
  numberBefore(excerpt_.first, ops);
  ops.insert(ops.end(), excerpt_.body.begin(), excerpt_.body.end());

  std::set<std::uint32_t> sites;
  std::unordered_set<Key, KeyHash> blobs;
  for (const RecordedOp& op : ops) {
    sites.insert({op.get().getSite(), op.get().getPythonSite()});
    if (op.get().isGraphNode()) {
      const auto node = op.get().getGraphNode();
      sites.insert({node.getOrigin().getSite(), node.getOrigin().getPythonSite(), node.getEndedFrame()});
    }
    for (const Key& key : blobKeys(op.get().getPayload())) blobs.insert(key);
  }
  const std::vector<BlockEvent> blockEvents = blockEventsOf(trace_, excerpt_.first, ops);
  for (const BlockEvent& event : blockEvents) sites.insert({event.site, event.pythonSite});
  trace_.forEachNote([&](schema::Note::Reader note) {
    if (!note.isFootprint() && (!note.isSite() || sites.contains(note.getId())))
      writer.addNote(Draft<schema::Note>(note).encode());
  });
  for (const IndexEntry& chunk : trace_.chunks()) {
    if (chunk.kind == ChunkKind::Blob && blobs.contains(chunk.key)) writer.copyChunk(trace_.file(), chunk);
  }
  for (const BlockEvent& event : blockEvents) writer.addBlockEvent(event);
  for (const RecordedOp& op : ops) writer.addOperation(op.id, op.stamp, Draft<Operation>(op.get()).encode());
  trace_.forEachRun([&](const DeviceRun& run) {
    if (excerpt_.keeps(run.operation)) writer.addRuns({&run, 1});
  });

  Draft<schema::Ending> cut;
  cut.root().setReason(fmt::format("trimmed after operation {}", excerpt_.body.back().id));
  writer.seal(keepsEnding ? trace_.ending() : cut.reader());
  return id;
}

}  // namespace rewarp
