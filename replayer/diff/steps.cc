#include "replayer/diff/steps.h"

#include <fmt/format.h>

#include "format/base/words.h"
#include "format/container/blocking.h"
#include "format/model/names.h"
#include "format/model/work_traits.h"

namespace rewarp::diff {
namespace {

using PlaceKind = schema::Place::Kind;

bool isOnHost(schema::Place::Reader place) {
  return place.getKind() != PlaceKind::DEVICE && place.getKind() != PlaceKind::ARRAY;
}

std::uint64_t hashOfArguments(schema::Launch::Reader launch) {
  Bytes bytes(launch.getParameters().begin(), launch.getParameters().end());
  for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
    const std::uint64_t high = loadUnaligned<std::uint64_t>(&bytes[at]) >> 40;
    const bool mayBeAddress = high > 0 && high < 0x80;
    if (mayBeAddress) std::memset(&bytes[at], 0, 8);
  }
  return hash64(bytes);
}

std::uint64_t hashOfPayload(Operation::Reader op) {
  return drawFrom(hash64(view(op.getPayload().getBytes())), hash64(view(op.getPayload().getBlobs())));
}

std::uint64_t hashOfPlaces(Work::Reader work, const RangeMap<bool>& allocations) {
  std::uint64_t hash = 0;
  const auto add = [&](std::uint64_t address) {
    if (const auto* allocation = allocations.find(address))
      hash = drawFrom(hash, allocation->range.size(), address - allocation->range.begin);
  };
  if (work.isLaunch()) forEachWord(view(work.getLaunch().getParameters()), add);
  forEachDeclaredAccess(work, [&](const DeclaredAccess& access) {
    if (access.place == PlaceKind::DEVICE) add(access.region.address);
  });
  return hash;
}

std::string textOf(schema::Dim3::Reader dim) { return fmt::format("[{},{},{}]", dim.getX(), dim.getY(), dim.getZ()); }

std::string textOf(schema::Extent::Reader extent) {
  const std::uint64_t rows = extent.getHeight() * extent.getDepth();
  return fmt::format("{}{}", rows == 1 ? "" : fmt::format("{} rows of ", rows), counted(extent.getWidth(), "byte"));
}

}  // namespace

std::vector<Step> describeSteps(const Program& program, const std::vector<VertexId>& vertices) {
  const auto downloads = downloadsByCopy(program);
  std::unordered_map<std::uint32_t, std::uint64_t> kernels;  // a name is slow to demangle
  std::vector<Step> steps;
  const auto isLaunch = [&](VertexId id) { return program.vertex(id).work.isLaunch(); };
  std::int64_t launches =
      static_cast<std::int64_t>(program.trace().ending().getLaunches()) - std::ranges::count_if(vertices, isLaunch);
  if (!isWindow(program) || launches < 0) launches = 0;
  RangeMap<bool> allocations;
  RangeMap<std::uint64_t> hostWrites;  // their hashes
  VertexId passed = 0;
  for (const VertexId id : vertices) {
    for (; passed < id; ++passed) {
      const Work::Reader work = program.vertex(passed).work;
      if (work.isAllocate()) allocations.assign(rangeOfBlock(work.getAllocate()), true);
      if (const Operation::Reader op = program.vertex(passed).op->get(); op.isHostWrite())
        hostWrites.assign(Range::sized(op.getHostWrite().getAddress(), op.getPayload().getSize()), hashOfPayload(op));
    }
    const Vertex& vertex = program.vertex(id);
    const Operation::Reader op = vertex.op->get();
    std::uint64_t other = 0;
    std::uint64_t& action = vertex.work.isLaunch() ? kernels[vertex.work.getLaunch().getFunction()] : other;
    if (action == 0) action = hash64(bytesOfText(actionOf(program, id)));
    Step step{id,
              drawFrom(action, hash64(bytesOfText(shapeOf(program, id)))),
              0,
              launches,
              vertex.op->id,
              op.getThread(),
              op.getStream()};
    if (vertex.work.isLaunch()) {
      step.content = hashOfArguments(vertex.work.getLaunch());
      ++launches;
    } else if (isDownload(vertex.work)) {
      step.downloadedFrom = vertex.work.getCopy().getFrom().getAddress();
      if (downloads.contains(id)) step.content = downloads.at(id)->get().getDownload().getHash();
    } else if (vertex.work.isFill()) {
      step.content = vertex.work.getFill().getValue();
    } else {
      const auto* written = isUpload(vertex.work) && !op.hasPayload()
                                ? hostWrites.find(vertex.work.getCopy().getFrom().getAddress())
                                : nullptr;
      step.content = written != nullptr ? written->value : hashOfPayload(op);
    }
    step.content = drawFrom(step.key, step.content);
    step.places = drawFrom(step.key, hashOfPlaces(vertex.work, allocations), true);
    steps.push_back(step);
  }
  return steps;
}

std::vector<VertexId> stepsOf(const Program& program) {
  const OpId first = program.trace().header().getFirstOperation();
  std::vector<VertexId> steps;
  for (VertexId id = 0; id < program.size(); ++id) {
    const Vertex& vertex = program.vertex(id);
    const bool counts = vertex.op->id >= first && vertex.op->id < program.peerData().firstStandIn();
    if (counts && traitsOf(vertex.work).executes() && !vertex.work.isValues()) steps.push_back(id);
  }
  return steps;
}

// Operations count from 1.
bool isWindow(const Program& program) { return program.trace().header().getFirstOperation() > 1; }

bool isUpload(Work::Reader work) { return work.isCopy() && isOnHost(work.getCopy().getFrom()); }

bool isDownload(Work::Reader work) { return work.isCopy() && !isUpload(work) && isOnHost(work.getCopy().getTo()); }

std::string actionOf(const Program& program, VertexId id) {
  const Work::Reader work = program.vertex(id).work;
  if (work.isLaunch()) return program.kernelName(id);
  if (isUpload(work)) return "an upload";
  if (isDownload(work)) return "a download";
  return work.isCopy() ? "a copy" : work.isFill() ? "a fill" : "a collective";
}

std::string shapeOf(const Program& program, VertexId id) {
  const Work::Reader work = program.vertex(id).work;
  if (work.isCopy()) return textOf(work.getCopy().getExtent());
  if (work.isFill()) return textOf(work.getFill().getExtent());
  if (work.isLaunch()) {
    const auto launch = work.getLaunch();
    return fmt::format("<<<{}, {}, {}>>>{} with {} of parameters", textOf(launch.getGrid()), textOf(launch.getBlock()),
                       launch.getSharedBytes(),
                       volumeOf(launch.getCluster()) > 1 ? " in clusters of " + textOf(launch.getCluster()) : "",
                       counted(launch.getParameters().size(), "byte"));
  }
  std::string counts;
  if (work.isCollectives()) {
    for (const auto call : work.getCollectives().getCalls())
      counts += fmt::format("{}{}", counts.empty() ? "" : " and ", counted(call.getCount(), "element"));
  }
  return counts;
}

std::unordered_map<VertexId, const RecordedOp*> downloadsByCopy(const Program& program) {
  std::unordered_map<VertexId, const RecordedOp*> downloads;
  for (const RecordedOp& op : program.graph().operations()) {
    if (!op.get().isDownload()) continue;
    const auto download = op.get().getDownload();
    const auto copy = program.find({download.getSource().getOperation(), download.getSource().getNode()});
    if (!copy || !isDownload(program.vertex(*copy).work)) continue;
    if (textOf(download.getExtent()) == shapeOf(program, *copy)) downloads[*copy] = &op;
  }
  return downloads;
}

}  // namespace rewarp::diff
