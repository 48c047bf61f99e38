#include "replayer/analysis/sites.h"

#include <fmt/core.h>

#include "format/base/numbers.h"
#include "format/base/words.h"
#include "format/container/blocking.h"
#include "format/model/blocks.h"
#include "format/model/names.h"
#include "format/model/work_traits.h"
#include "replayer/analysis/host_notes.h"

namespace rewarp {
namespace {

std::string originOf(const Program& program, Operation::Reader op) {
  return describeOrigin(program.trace().site(op.getSite()), program.trace().site(op.getPythonSite()));
}

std::string makerOf(const Program& program, Operation::Reader op) {
  return originOf(program, op) +
         callerOfHelper(program.trace().site(op.getSite()), program.trace().site(op.getPythonSite()));
}

// A block may be named at a time when it had been freed.
std::string placeInBlock(const Program& program, const Block& block, std::uint64_t address, OpId time) {
  const BlockHistory& blocks = program.blocks();
  std::string place = fmt::format("{} of {}", BlockHistory::describePlace(block, address), blocks.describe(block));
  if (time < block.freedAt || block.isOfGraphPool || block.resizedTo != nullptr) return place;
  const std::string freed = blocks.whereFreed(block);
  return place + (freed.empty() ? ", and freed since" : " and freed at " + freed);
}

}  // namespace

Site siteOf(const Program& program, VertexId id) {
  const Vertex& vertex = program.vertex(id);
  const Operation::Reader op = vertex.op->get();
  const auto captured = vertex.graphNode().getOrigin();
  const bool isCaptured = captured.getSite() != 0;
  const auto nativeStack = program.trace().site(isCaptured ? captured.getSite() : op.getSite());
  const auto pythonStack = program.trace().site(isCaptured ? captured.getPythonSite() : op.getPythonSite());
  const auto call = callerFrame(nativeStack);
  const auto python = pythonFrame(pythonStack);
  const bool onlyNoticed = vertex.isHostWrite();
  std::string origin = explainOrigin(nativeStack, pythonStack);
  if (isCaptured && !origin.empty()) origin += ", in a graph launched from " + originOf(program, op);
  Site site;
  site.operation = vertex.op->id;
  site.node = vertex.node;
  site.kernel = program.kernelName(id);
  site.call = {text(call.getFile()), call.getLine()};
  site.source = site.call;
  site.python = {text(python.getFile()), python.getLine()};
  site.stream = onlyNoticed ? 0 : op.getStream();
  site.thread = op.getThread();
  site.rank = isCollective(vertex.work) && !program.rank() ? vertex.work.getCollectives().getRank() : program.rank();
  site.description = program.describe(id) + (onlyNoticed      ? placeOfHostWrite(program, id)
                                             : origin.empty() ? ""
                                                              : " from " + origin);
  const std::string process = text(program.trace().thread(op.getThread()).getRank());
  if (const auto rank = parseNumber(process)) {
    site.rank = *rank;
  } else if (!process.empty()) {
    site.description += " in process " + process;
  }
  return site;
}

Site siteOf(const Program& program, VertexId id, const ThreadSite& thread) {
  Site site = siteOf(program, id);
  site.gpuThread = thread;
  if (!thread.file.empty()) site.source = {thread.file, thread.line};
  return site;
}

std::string siteKeyOf(const Program& program, VertexId id) {
  const Vertex& vertex = program.vertex(id);
  const Operation::Reader op = vertex.op->get();
  // Whichever call first looks at the memory finds a host write.
  if (vertex.isHostWrite()) return "host write";
  return fmt::format("{} {} {} {}", program.trace().callName(op.getCall()), vertex.node, program.kernelName(id),
                     originOf(program, op));
}

const SiteKeys::SiteKey& SiteKeys::of(const Program& program, VertexId id) {
  const Vertex& vertex = program.vertex(id);
  const Operation::Reader op = vertex.op->get();
  const auto [entry, isNew] = byIds_.try_emplace(
      drawFrom(op.getCall(), op.getSite(), op.getPythonSite(), vertex.node,
               vertex.work.isLaunch() ? vertex.work.getLaunch().getFunction() : 0, vertex.isHostWrite()));
  SiteKey& key = entry->second;
  if (isNew) {
    key.text = siteKeyOf(program, id);
    key.hash = hash64(bytesOfText(key.text));
  }
  return key;
}

std::optional<VertexId> allocationHolding(const Program& program, std::uint64_t address, OpId time) {
  const auto holds = [&](auto block) { return Range::sized(block.getAddress(), block.getSize()).holds(address); };
  for (VertexId id = program.size(); id-- > 0;) {
    const Vertex& vertex = program.vertex(id);
    const Operation::Reader op = vertex.op->get();
    if (op.isGlobal() && holds(op.getGlobal())) return id;
    if (vertex.op->id > time) continue;
    if ((op.isMap() && holds(op.getMap())) || (vertex.work.isAllocate() && holds(vertex.work.getAllocate()))) return id;
  }
  return std::nullopt;
}

std::string allocationAt(const Program& program, std::uint64_t address, OpId time) {
  if (const Block* block = program.blocks().lastAt(address, time)) return placeInBlock(program, *block, address, time);
  const std::optional<VertexId> id = allocationHolding(program, address, time);
  if (!id) return {};
  const Vertex& vertex = program.vertex(*id);
  const Operation::Reader op = vertex.op->get();
  const auto named = [&](auto block, const std::string& what) {
    const std::string origin = op.isGlobal() ? "" : makerOf(program, op);
    return fmt::format("{} into the {} of {} (operation {}{}{})", counted(address - block.getAddress(), "byte"), what,
                       formatBytes(block.getSize()), vertex.op->id, origin.empty() ? "" : ", from ", origin);
  };
  if (op.isGlobal()) return named(op.getGlobal(), "variable " + demangle(text(op.getGlobal().getName())));
  if (op.isMap()) return named(op.getMap(), "mapping");
  const auto allocation = vertex.work.getAllocate();
  return named(allocation, allocation.getManaged()        ? "managed allocation"
                           : onHost(allocation.getKind()) ? "pinned allocation"
                                                          : "allocation");
}

std::string allocationFor(const Program& program, std::uint64_t address, WorkKey work) {
  const std::optional<VertexId> id = program.find(work);
  const Block* block = id ? program.blocks().meantBy(program.vertex(*id), address) : nullptr;
  return block != nullptr ? placeInBlock(program, *block, address, work.operation)
                          : allocationAt(program, address, work.operation);
}

std::string allocationFor(const Program& program, std::uint64_t address, VertexId older, VertexId newer) {
  std::string place = allocationFor(program, address, program.keyOf(newer));
  const Block* first = program.blocks().meantBy(program.vertex(older), address);
  const Block* second = program.blocks().meantBy(program.vertex(newer), address);
  if (first == nullptr || second == nullptr || first == second) return place;
  return fmt::format("{}; for {}, {}", place, nameOf(program.keyOf(older)),
                     placeInBlock(program, *first, address, program.vertex(newer).op->id));
}

}  // namespace rewarp
