#include "format/container/limits.h"

#include <capnp/any.h>

#include "format/base/error.h"
#include "format/container/blocking.h"

namespace rewarp {
namespace {

// Any file may unpack to the first of each pair. Beyond that, the writer keeps it from packing so well.
constexpr std::uint64_t kFreeMessageBytes = 256 * kMiB;
constexpr std::uint64_t kMessageBytesPerByte = 8192;
constexpr std::uint64_t kFreeOperations = 1 << 20;
constexpr std::uint64_t kOperationsPerByte = 16;

constexpr std::uint64_t kMostOperationsOfChunk = 1 << 20;
constexpr std::uint64_t kMostListEntries = 1 << 20;
constexpr std::uint64_t kMostHostThreads = 1 << 18;
constexpr std::uint64_t kMostLiveStreams = 1 << 16;
constexpr std::uint64_t kMostGraphNodes = 1 << 24;
constexpr std::uint64_t kMostExpanded = std::uint64_t{1} << 32;
constexpr std::uint64_t kExpandedUnchecked = 1 << 18;
constexpr std::uint64_t kMostMovedBytes = 1024 * kGiB;
constexpr std::uint64_t kMostImageBytes = 2 * kGiB;
constexpr std::uint64_t kMostKeptBytes = kGiB;
constexpr std::uint64_t kMostParameterBytes = 64 * kKiB;

[[noreturn]] void overLimit(const std::string& path, const std::string& subject, std::uint64_t count,
                            std::uint64_t most, std::string_view what) {
  fail(Status::BadFile, "{} is over a limit: {} has {} {}, and may have {}", path, subject, count, what, most);
}

std::uint64_t listEntriesOf(capnp::AnyStruct::Reader message);

std::uint64_t listEntriesOf(capnp::AnyPointer::Reader pointer) {
  if (pointer.isStruct()) return listEntriesOf(pointer.getAs<capnp::AnyStruct>());
  if (!pointer.isList()) return 0;
  const auto list = pointer.getAs<capnp::AnyList>();
  const capnp::ElementSize size = list.getElementSize();
  std::uint64_t entries = list.size();
  if (size == capnp::ElementSize::INLINE_COMPOSITE || size == capnp::ElementSize::POINTER) {
    for (const auto entry : list.as<capnp::List<capnp::AnyStruct>>()) entries += listEntriesOf(entry);
  }
  return size == capnp::ElementSize::BYTE ? 0 : entries;
}

// An entry may take no room in the message, but it does in whatever is made of it. Text and data are no lists here.
std::uint64_t listEntriesOf(capnp::AnyStruct::Reader message) {
  std::uint64_t entries = 0;
  for (const auto pointer : message.getPointerSection()) entries += listEntriesOf(pointer);
  return entries;
}

}  // namespace

std::uint64_t mostBytesOf(ChunkKind kind) {
  switch (kind) {
    case ChunkKind::Blob:
      return kBlobBytes;
    case ChunkKind::Header:
    case ChunkKind::Notes:
    case ChunkKind::DeviceRuns:
    case ChunkKind::BlockEvents:
    case ChunkKind::Index:
      return 16 * kMiB;
    default:
      return kMaxChunkBytes;
  }
}

bool packsTooWell(const ChunkHead& head) {
  const std::uint64_t stored = sizeof head + head.storedSize;
  return head.key[1] > kOperationsPerByte * stored || head.rawSize > kMessageBytesPerByte * stored;
}

void requireChunksInLimits(const InputFile& file, const std::vector<IndexEntry>& chunks) {
  std::uint64_t bytes = 0;
  std::uint64_t operations = 0;
  std::uint64_t blockEvents = 0;
  for (const IndexEntry& chunk : chunks) {
    if (chunk.kind == ChunkKind::Blob) continue;
    bytes += readFixed<ChunkHead>(file, chunk.offset).value_or(ChunkHead()).rawSize;
    if (chunk.kind == ChunkKind::BlockEvents) blockEvents += std::min(chunk.key[1], kMostOperationsOfChunk);
    if (chunk.kind != ChunkKind::Operations && chunk.kind != ChunkKind::LatestState) continue;
    if (chunk.key[1] > kMostOperationsOfChunk) {
      overLimit(file.path(), fmt::format("the chunk at offset {}", chunk.offset), chunk.key[1], kMostOperationsOfChunk,
                "operations");
    }
    operations += chunk.key[1];
  }
  const std::string subject = fmt::format("a file of {} bytes", file.size());
  if (const std::uint64_t most = kFreeOperations + kOperationsPerByte * file.size(); operations > most)
    overLimit(file.path(), subject, operations, most, "operations");
  if (const std::uint64_t most = kFreeOperations + kOperationsPerByte * file.size(); blockEvents > most)
    overLimit(file.path(), subject, blockEvents, most, "events of blocks");
  if (const std::uint64_t most = kFreeMessageBytes + kMessageBytesPerByte * file.size(); bytes > most)
    overLimit(file.path(), subject, bytes, most, "bytes of unpacked messages");
}

void requireListsInLimits(const InputFile& file, capnp::AnyStruct::Reader message, const char* name) {
  if (const std::uint64_t entries = listEntriesOf(message); entries > kMostListEntries)
    overLimit(file.path(), name, entries, kMostListEntries, "entries in lists");
}

void OperationLimits::require(std::uint64_t count, std::uint64_t most, const char* what) const {
  if (count > most) overLimit(path_, fmt::format("operation {}", id_), count, most, what);
}

bool OperationLimits::expandsMuch() const { return expanded_ > kExpandedUnchecked; }

void OperationLimits::admit(OpId id, Operation::Reader op) {
  id_ = id;
  if (threads_.insert(op.getThread()).second) require(threads_.size(), kMostHostThreads, "host threads so far");
  // Most operations are such work, and it has no lists but these.
  const Work::Reader work = op.isWork() ? op.getWork() : Work::Reader();
  const std::uint64_t calls = work.isCollectives() ? work.getCollectives().getCalls().size() : 0;
  const bool isPlainWork = op.isWork() && !work.isValues();
  require(isPlainWork ? op.getAfter().size() + calls : listEntriesOf(op), kMostListEntries, "entries in lists");
  if (op.hasPayload()) admitPayload(op);

  switch (op.which()) {
    case Operation::WORK:
      admitWork(work, op.getBlocking() != schema::Blocking::NO);
      if (work.isGraphLaunch()) {
        const GraphSize& graph = graphs_[work.getGraphLaunch()];
        expanded_ += std::max(graph.nodes, graph.edges);
        require(expanded_, kMostExpanded, "launched graph nodes or edges so far");
      }
      break;
    case Operation::DOWNLOAD:
    case Operation::HOST_READ:
      admitExtent(checkOf(op).getExtent());
      break;
    case Operation::MEMORY:
    case Operation::MEMORY_AT_HANG:
      for (const auto piece : (op.isMemory() ? op.getMemory() : op.getMemoryAtHang()).getPieces())
        admitExtent(piece.getExtent());
      break;
    case Operation::FUNCTION:
      admitFunction(op.getFunction());
      break;
    case Operation::STREAM_CREATE:
      streams_.insert(op.getStreamCreate().getId());
      require(streams_.size(), kMostLiveStreams, "streams alive");
      break;
    case Operation::STREAM_DESTROY:
      streams_.erase(op.getStreamDestroy());
      break;
    case Operation::GRAPH_CREATE:
      require(op.getGraphCreate().getNodes(), kMostGraphNodes, "graph nodes");
      graphs_[op.getGraphCreate().getId()] = {op.getGraphCreate().getNodes(), 0, {}};
      break;
    case Operation::GRAPH_NODE:
      admitNode(op.getGraphNode());
      break;
    case Operation::GRAPH_DESTROY:
      graphs_.erase(op.getGraphDestroy());
      break;
    default:
      break;
  }
}

void OperationLimits::admitPayload(Operation::Reader op) const {
  const auto payload = op.getPayload();
  const std::uint64_t room = payload.getBytes().size() + payload.getBlobs().size() / sizeof(Key) * kBlobBytes;
  require(payload.getSize(), room, "bytes of data for its blobs to hold");
  if (op.isModuleLoad() || op.isFunction()) require(payload.getSize(), kMostImageBytes, "bytes of code");
  if (op.isDownload() || op.isHostRead()) require(payload.getSize(), kMostKeptBytes, "kept bytes");
  if (!op.isMemory()) require(payload.getSize(), kMostMovedBytes, "bytes of data");
}

void OperationLimits::admitExtent(schema::Extent::Reader extent) const {
  std::uint64_t bytes = 0;
  if (extent.getDepth() != 0 && (__builtin_mul_overflow(extent.getWidth(), extent.getHeight(), &bytes) ||
                                 __builtin_mul_overflow(bytes, extent.getDepth(), &bytes))) {
    bytes = UINT64_MAX;
  }
  require(bytes, kMostMovedBytes, "bytes in one extent");
}

// A blocking call is recorded before the driver has checked it. An engine checks it against the allocations.
void OperationLimits::admitWork(Work::Reader work, bool mayFail) const {
  const auto isAllocated = [](schema::Place::Reader place) { return deviceReaches(place.getKind()); };
  if (work.isLaunch()) {
    require(work.getLaunch().getParameters().size(), kMostParameterBytes, "bytes of parameters");
  } else if (work.isCopy()) {
    const auto copy = work.getCopy();
    if (!mayFail || !(isAllocated(copy.getFrom()) || isAllocated(copy.getTo()))) admitExtent(copy.getExtent());
  } else if (work.isFill()) {
    if (!mayFail || !isAllocated(work.getFill().getTo())) admitExtent(work.getFill().getExtent());
  } else if (work.isCollectives()) {
    for (const auto call : work.getCollectives().getCalls())
      require(call.getCount(), kMostMovedBytes, "elements in a collective");
  }
}

void OperationLimits::admitFunction(schema::Function::Reader function) const {
  std::uint64_t bytes = 0;
  for (const auto parameter : function.getParameters()) bytes += std::max(parameter.getSize(), 1U);
  require(bytes, kMostParameterBytes, "bytes of parameters");
}

void OperationLimits::admitNode(schema::GraphNode::Reader node) {
  admitWork(node.getWork(), false);
  GraphSize& graph = graphs_[node.getGraph()];
  const std::uint64_t edges = node.getAfter().size() + node.getAfterTrigger().size();
  graph.edges += edges - std::exchange(graph.edgesInto[node.getIndex()], edges);
}

}  // namespace rewarp
