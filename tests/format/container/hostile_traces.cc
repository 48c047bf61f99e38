// usage: hostile_traces FOLDER. Writes small traces with good checksums that each ask too much of a reader.
#include <filesystem>

#include "format/container/trace_reader.h"
#include "format/container/trace_writer.h"
#include "tests/framing.h"
#include "tests/scratch_file.h"

namespace rewarp {
namespace {

using Fill = std::function<void(Operation::Builder)>;
using PlaceKind = schema::Place::Kind;

constexpr std::uint64_t kHuge = std::uint64_t{1} << 60;
constexpr std::uint32_t kStream = 1;  // the legacy one

// A trace with a context and a stream, which is sealed when it goes.
class Crafted {
 public:
  explicit Crafted(const std::string& name) : writer(std::make_unique<PrivateFile>(name + ".rwt"), {}) {
    add([](auto op) { op.initContextCreate().setId(1); });
    addStream(kStream, schema::Stream::Kind::LEGACY);
  }
  ~Crafted() { writer.seal(ending.reader()); }

  void add(const Fill& fill, std::uint64_t times = 1) {
    Draft<Operation> op;
    fill(op.root());
    const Bytes message = op.encode();
    while (times-- > 0) writer.addOperation(++lastId_, {}, message);
  }

  void addWork(std::uint32_t stream, const std::function<void(Work::Builder)>& fill, std::uint64_t times = 1) {
    add(
        [&](auto op) {
          op.setStream(stream);
          fill(op.initWork());
        },
        times);
  }

  void addStream(std::uint32_t id, schema::Stream::Kind kind) {
    add([&](auto op) {
      auto stream = op.initStreamCreate();
      stream.setId(id);
      stream.setContext(1);
      stream.setKind(kind);
    });
  }

  // Each node follows the first `parents` of them.
  void addGraph(std::uint32_t nodes, std::uint32_t parents) {
    add([&](auto op) {
      op.initGraphCreate().setId(1);
      op.getGraphCreate().setNodes(nodes);
    });
    for (std::uint32_t index = 0; index < nodes; ++index) {
      add([&](auto op) {
        auto node = op.initGraphNode();
        node.setGraph(1);
        node.setIndex(index);
        node.initAfter(index == 0 ? 0 : parents);
      });
    }
  }

  // One blob of zeros, again and again.
  void setZeros(Operation::Builder op, std::uint64_t size) {
    const Key key = writer.addBlob(Bytes(kBlobBytes));
    Bytes keys;
    for (std::uint64_t done = 0; done < size; done += kBlobBytes) append(keys, bytesOf(key));
    op.initPayload().setSize(size);
    op.getPayload().setBlobs(asData(keys));
  }

  TraceWriter writer;
  Draft<schema::Ending> ending;

 private:
  OpId lastId_ = 0;
};

void writeChunks(const std::string& name, ChunkKind kind, const Key& key, ByteView content, std::size_t times = 1) {
  std::vector<Bytes> chunks(times, packChunk(kind, key, content));
  chunks.insert(chunks.begin(), packChunk(ChunkKind::Header, {}, Draft<schema::Header>().encode()));
  chunks.push_back(packChunk(ChunkKind::Ending, {}, Draft<schema::Ending>().encode()));
  PrivateFile(name + ".rwt").write(0, frameChunks(chunks));
}

void writeBombs() {
  const Bytes zeros(kMaxChunkBytes + 8);
  writeChunks("large_chunk", ChunkKind::Operations, {1, 1}, zeros);
  writeChunks("large_blob", ChunkKind::Blob, {}, ByteView(zeros).first(2 * kBlobBytes));
  writeChunks("large_notes", ChunkKind::Notes, {}, ByteView(zeros).first(kMaxChunkBytes));
  writeChunks("many_full_chunks", ChunkKind::Notes, {}, ByteView(zeros).first(16 * kMiB), 1000);
  writeChunks("huge_count", ChunkKind::Operations, {1, kHuge}, ByteView(zeros).first(64));
  writeChunks("many_operations", ChunkKind::Operations, {1, 1'000'000}, ByteView(zeros).first(64), 1000);

  writeChunks("many_blocks", ChunkKind::BlockEvents, {0, kBlockEventsPerChunk}, ByteView(zeros).first(64), 1000);

  // Each struct is one pointer to the next, and the last is empty.
  std::vector<std::uint64_t> words(100'000, std::uint64_t{1} << 48);
  words.front() = (words.size() - 1) << 32;
  words.back() = 0;
  writeChunks("deep_message", ChunkKind::Notes, {}, {reinterpret_cast<std::uint8_t*>(words.data()), 8 * words.size()});

  Bytes heads;
  append(heads, bytesOf(withChecksum(Preamble())));
  const ChunkHead head = withChecksum(ChunkHead{.kind = ChunkKind::Operations, .storedSize = 2 * kMiB});
  while (heads.size() < 4 * kMiB) append(heads, bytesOf(head));
  PrivateFile("overlapping_chunks.rwt").write(0, heads);
}

void writeLargeOperations() {
  Crafted("long_list").add([](auto op) { op.initAfter(2'000'000); });
  Crafted("long_ending").ending.root().initOpenCalls(1'100'000);
  Crafted("many_parameters").add([](auto op) { op.initFunction().initParameters(100'000); });
  Crafted("large_parameters").addWork(kStream, [](auto work) { work.initLaunch().initParameters(kMiB); });
  Crafted("claimed_payload").add([](auto op) {
    op.initHostWrite();
    op.initPayload().setSize(kHuge);
  });
  Crafted("huge_download").add([](auto op) {
    op.initDownload().initPlace().setKind(PlaceKind::PAGEABLE);
    op.getDownload().initExtent().setWidth(kHuge);
  });
  Crafted("huge_fill").addWork(kStream, [](auto work) {
    auto fill = work.initFill();
    fill.setElementSize(1);
    fill.initTo().setKind(PlaceKind::PAGEABLE);
    fill.initExtent().setWidth(kHuge);
  });
  Crafted("wrapping_copy").addWork(kStream, [](auto work) {
    auto extent = work.initCopy().initExtent();
    extent.setWidth(kHuge);
    extent.setHeight(kHuge);
  });
  Crafted("huge_graph").add([](auto op) { op.initGraphCreate().setNodes(UINT32_MAX); });

  Crafted module("huge_module");
  module.add([&](auto op) {
    op.initModuleLoad();
    module.setZeros(op, 100 * kGiB);
  });
  Crafted kept("huge_kept_download");
  kept.add([&](auto op) {
    op.initDownload();
    kept.setZeros(op, 100 * kGiB);
  });
}

void writeManyObjects() {
  Crafted threads("many_threads");
  for (std::uint32_t id = 1; id <= 270'000; ++id) threads.add([&](auto op) { op.setThread(id); });
  Crafted streams("many_streams");
  for (std::uint32_t id = 2; id <= 70'000; ++id) streams.addStream(id, schema::Stream::Kind::BLOCKING);

  for (const auto& [name, nodes, parents] :
       {std::tuple("many_node_launches", 70'000, 0), {"many_edge_launches", 2, 70'000}}) {
    Crafted graph(name);
    graph.addGraph(nodes, parents);
    graph.addWork(kStream, [](auto work) { work.setGraphLaunch(1); }, 70'000);
  }

  // Through the legacy stream, each of the others comes to wait for all of them.
  Crafted tangle("tangled_streams");
  for (std::uint32_t id = 2; id <= 30'000; ++id) tangle.addStream(id, schema::Stream::Kind::BLOCKING);
  for (int round = 0; round < 2; ++round) {
    for (std::uint32_t id = 1; id <= 30'000; ++id) tangle.addWork(id, [](auto work) { work.setNothing(); });
  }
}

// These are within the limits.
void writeOddTraces() {
  Crafted program("large_program");
  program.addGraph(1000, 0);
  program.addWork(kStream, [](auto work) { work.setGraphLaunch(1); }, 100'000);
  Crafted("large_ending").ending.root().initThreads(800'000);

  Crafted ids("huge_ids");
  ids.addStream(UINT32_MAX, schema::Stream::Kind::NON_BLOCKING);
  Draft<Operation> record;
  record.root().setThread(UINT32_MAX);
  record.root().setSite(UINT32_MAX);
  record.root().setCall(UINT16_MAX);
  record.root().setStream(UINT32_MAX);
  record.root().initWork().setEventRecord(UINT32_MAX);
  ids.writer.addOperation(kHuge, {UINT64_MAX, UINT64_MAX}, record.encode());

  // The driver refused this copy after it was recorded.
  Crafted refused("refused_copy");
  refused.add([](auto op) {
    op.setStream(kStream);
    op.setBlocking(schema::Blocking::GUARANTEED);
    op.initWork().initCopy().initExtent().setWidth(kHuge);
  });
  refused.add([](auto op) {
    op.setReturned();
    op.setResult(1);
  });

  // Each parameter's type names the one before it twice.
  std::string name = "_Z1f1A1BIS_S_E";
  for (const char level : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    name += fmt::format("S0_IS{0}_S{0}_E", level);
  Crafted("doubling_name").add([&](auto op) { op.initFunction().setName(name); });
}

}  // namespace
}  // namespace rewarp

int main(int count, char** words) {
  if (count != 2) return 2;
  std::filesystem::current_path(words[1]);
  rewarp::writeBombs();
  rewarp::writeLargeOperations();
  rewarp::writeManyObjects();
  rewarp::writeOddTraces();
}
