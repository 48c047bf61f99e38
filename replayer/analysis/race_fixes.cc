#include "replayer/analysis/race_fixes.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "format/model/names.h"
#include "replayer/analysis/sites.h"
#include "replayer/engines/common/touches.h"

namespace rewarp {
namespace {

using EditAction = Edit::Action;
using EditPlacement = Edit::Placement;

// Parts of the names of functions or libraries of PyTorch, CuPy, RMM, XLA and CUB.
constexpr std::array kCachingAllocators = {"CachingAllocator",     "libc10_cuda",  "cupy/cuda/memory",
                                           "pool_memory_resource", "BFCAllocator", "CachingDeviceAllocator"};

Operation::Reader opAt(const Program& program, VertexId id) { return program.vertex(id).op->get(); }

// Such as "train.py:12 (operation 7)".
std::string placeInWords(const Program& program, VertexId id, const SourceLine& at) {
  const std::string operation = nameOf(WorkKey{program.vertex(id).op->id});
  return at.file.empty() ? operation : fmt::format("{} ({})", briefLine(at), operation);
}

SourceLine innermostLine(CallPaths& paths, VertexId id) {
  return paths.of(id).empty() ? SourceLine() : paths.of(id).front().at;
}

std::vector<Edit> ifAllPlaced(std::vector<Edit> edits) {
  if (std::ranges::any_of(edits, [](const Edit& edit) { return edit.at.file.empty(); })) edits.clear();
  return edits;
}

schema::Stream::Kind kindOfStream(const Program& program, std::uint32_t stream) {
  for (const RecordedOp& op : program.graph().operations()) {
    if (op.get().isStreamCreate() && op.get().getStreamCreate().getId() == stream)
      return op.get().getStreamCreate().getKind();
  }
  return {};
}

// By the program's own synchronisation, as far as the trace shows that.
bool callsAreOrdered(const Program& program, VertexId earlier, VertexId later) {
  if (program.trace().header().getHostSyncObserved().size() == 0) return true;
  std::set<std::uint32_t> threads = {opAt(program, later).getThread()};
  std::set<OpId> awaited;
  for (VertexId id = later + 1; id-- > earlier;) {
    const Operation::Reader op = opAt(program, id);
    if (awaited.contains(program.vertex(id).op->id)) threads.insert(op.getThread());
    if (!threads.contains(op.getThread())) continue;
    if (op.getThread() == opAt(program, earlier).getThread()) return true;
    for (const OpId before : op.getAfter()) awaited.insert(before);
  }
  return false;
}

// The trace has no loops, but the calls of one thread show them: their lines go backwards, or come round again.
bool areInDifferentTurns(const Program& program, CallPaths& paths, VertexId from, VertexId to) {
  const CallPaths::Path& first = paths.of(from);
  const CallPaths::Path& second = paths.of(to);
  if (first.empty() || second.empty() || opAt(program, from).getThread() != opAt(program, to).getThread()) return false;
  const auto [a, b] = std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend());
  // One line may make several calls.
  if (a == first.rend() || b == second.rend())
    return &first == &second && !program.vertex(from).op->isOfSameCall(*program.vertex(to).op);
  if (a->function == b->function && a->at.file == b->at.file && b->at.line < a->at.line) return true;
  bool passedSecond = false;
  for (VertexId id = from; id < to; ++id) {
    if (passedSecond && &paths.of(id) == &first) return true;
    passedSecond |= &paths.of(id) == &second;
  }
  return false;
}

RaceFix fixInGraph(const Program& program, const MissingWait& wait) {
  const Vertex& a = program.vertex(wait.from);
  const Vertex& b = program.vertex(wait.to);
  const auto named = [&](VertexId id) {
    const std::string kernel = briefName(program.kernelName(id));
    return fmt::format("node {}{}", program.vertex(id).node, kernel.empty() ? "" : " (" + kernel + ")");
  };
  RaceFix fix{
      fmt::format("the graph has no path between node {} and node {}", a.node, b.node),
      fmt::format("add an edge from {} to {}{}", named(wait.from), freesMemory(b) ? "the free " : "", named(wait.to))};
  if (!wait.waitAt.file.empty()) fix.words += " before the graph is instantiated at " + briefLine(wait.waitAt);
  fix.words += "; in a capture, make the stream of the second wait for an event behind the first";
  fix.edits = ifAllPlaced({{.at = wait.waitAt,
                            .action = EditAction::AddGraphEdge,
                            .fromNode = static_cast<std::uint32_t>(a.node),
                            .toNode = static_cast<std::uint32_t>(b.node)}});
  return fix;
}

Edit recordOf(const Program& program, const MissingWait& wait) {
  return {.at = wait.recordAt,
          .placement = EditPlacement::After,
          .action = EditAction::RecordEvent,
          .stream = opAt(program, wait.from).getStream()};
}

RaceFix fixOnHost(const Program& program, const MissingWait& wait) {
  const Vertex& waiter = program.vertex(wait.to);
  std::string when = fmt::format("before {}", placeInWords(program, wait.to, wait.waitAt));
  if (waiter.isHostWrite()) {
    const VertexId call = callBeforeWrite(program, wait.from, wait.to);
    const bool isLater = program.vertex(call).op != program.vertex(wait.from).op;
    when = fmt::format("before the host writes the buffer again{}; or use a fresh buffer",
                       isLater ? ", which it does after " + placeInWords(program, call, wait.waitAt) : "");
  } else if (waiter.op->get().isHostRead()) {
    when = "before the host reads the buffer" + (wait.waitAt.file.empty() ? "" : " at " + briefLine(wait.waitAt));
  } else if (waiter.op->get().isUnmap()) {
    when = "before cuMemUnmap at " + placeInWords(program, wait.to, wait.waitAt);
  }
  return {fmt::format("{}no sync has told the host that {} is done",
                      waiter.op->get().isUnmap() ? "cuMemUnmap promises no wait, and " : "",
                      nameOf(program.keyOf(wait.from))),
          fmt::format("synchronise stream {}, or an event recorded after {}, {}", opAt(program, wait.from).getStream(),
                      placeInWords(program, wait.from, wait.recordAt), when),
          {recordOf(program, wait),
           {wait.waitAt, waiter.isHostWrite() ? EditPlacement::After : EditPlacement::Before,
            EditAction::SynchronizeEvent}}};
}

RaceFix fixBetweenStreams(const Program& program, const MissingWait& wait) {
  using Kind = schema::Stream::Kind;
  const std::uint32_t from = opAt(program, wait.from).getStream();
  const std::uint32_t to = opAt(program, wait.to).getStream();
  const std::string first = placeInWords(program, wait.from, wait.recordAt);
  const std::string second = placeInWords(program, wait.to, wait.waitAt);
  RaceFix fix{
      fmt::format("nothing makes stream {} wait for {} on stream {}", to, nameOf(program.keyOf(wait.from)), from),
      fmt::format("record an event on stream {} after {}, and make stream {} wait for it before {}, with "
                  "cudaStreamWaitEvent or PyTorch's wait_stream",
                  from, first, to, second),
      {recordOf(program, wait), {.at = wait.waitAt, .action = EditAction::WaitForEvent, .stream = to}}};
  if (std::set{kindOfStream(program, from), kindOfStream(program, to)} == std::set{Kind::LEGACY, Kind::NON_BLOCKING})
    fix.missing += ": the default stream and a non-blocking one do not wait for each other";
  return fix;
}

// The call of `to`'s thread that carries the order, and the call of another thread that must be made before it.
std::array<VertexId, 2> callsThatCarryOrder(const Program& program, VertexId from, VertexId to) {
  const std::uint32_t thread = opAt(program, to).getThread();
  std::map<std::uint32_t, VertexId> records;  // the last of each event
  std::array calls = {from, to};
  for (VertexId id = from; id < to; ++id) {
    const Operation::Reader op = opAt(program, id);
    if (op.isWork() && op.getWork().isEventRecord()) records[op.getWork().getEventRecord()] = id;
    if (op.getThread() != thread || program.vertex(id).point != Point::Submit) continue;
    const auto target = op.isSync()    ? op.getSync()
                        : op.isQuery() ? op.getQuery().getTarget()
                                       : schema::Target::Reader();
    const bool waitsInStream = op.isWork() && op.getWork().isEventWait();
    if (waitsInStream || target.isEvent()) {
      const auto record = records.find(waitsInStream ? op.getWork().getEventWait() : target.getEvent());
      if (record != records.end() && opAt(program, record->second).getThread() != thread &&
          opAt(program, record->second).getStream() == opAt(program, from).getStream())
        calls = {record->second, id};
    } else if (target.isContext() || (target.isStream() && target.getStream() == opAt(program, from).getStream())) {
      calls = {from, id};
    }
  }
  return calls;
}

Footprint footprintAt(const Program& program, const Footprints& seen, VertexId id) {
  if (!program.vertex(id).work.isLaunch()) return footprintOf(program, id);
  const Footprint* footprint = seen.find(program.keyOf(id));
  return footprint != nullptr ? *footprint : Footprint();
}

bool isOfCachingAllocator(const Program& program, VertexId allocation) {
  for (const auto frame : program.trace().site(opAt(program, allocation).getSite())) {
    const std::string names = text(frame.getObject()) + text(frame.getFunction());
    if (std::ranges::any_of(kCachingAllocators, [&](const char* part) { return names.find(part) != names.npos; }))
      return true;
  }
  return false;
}

}  // namespace

RaceFix fixOf(const Program& program, CallPaths& paths, const MissingWait& wait) {
  if (wait.kind == MissingWait::Kind::GraphEdge) return fixInGraph(program, wait);
  RaceFix fix = wait.kind == MissingWait::Kind::Host ? fixOnHost(program, wait) : fixBetweenStreams(program, wait);
  if (freesMemory(program.vertex(wait.from)) && !program.vertex(wait.to).work.isAllocate()) {
    // A wait would only make the use after the free certain.
    return {fmt::format("{} frees the memory, and is made before its use", nameOf(program.keyOf(wait.from))),
            fmt::format("move the free at {} behind {}, and make its stream wait for that work",
                        placeInWords(program, wait.from, wait.recordAt), placeInWords(program, wait.to, wait.waitAt))};
  }
  if (areInDifferentTurns(program, paths, wait.from, wait.to))
    fix.missing += ". The two are in different turns of a loop on the host";
  const auto processOf = [&](VertexId id) { return program.trace().thread(opAt(program, id).getThread()).getRank(); };
  if (processOf(wait.from) != processOf(wait.to)) {
    fix.words += kBetweenProcesses;
    fix.edits.clear();
    return fix;
  }
  if (!program.vertex(wait.to).isHostWrite() && !callsAreOrdered(program, wait.from, wait.to)) {
    fix.words += fmt::format("; host thread {} must also wait until thread {} has come that far",
                             opAt(program, wait.to).getThread(), opAt(program, wait.from).getThread());
    fix.edits.insert(fix.edits.end() - 1, {{wait.recordAt, EditPlacement::After, EditAction::SignalThread},
                                           {wait.waitAt, EditPlacement::Before, EditAction::AwaitThread}});
  }
  fix.edits = ifAllPlaced(std::move(fix.edits));
  return fix;
}

RaceFix fixOfUnfencedFlag(const Program& program, VertexId setter, bool acrossDevices) {
  return {std::string(kMissingFence), fmt::format("in {}, call {} after the write and before the flag is set{}",
                                                  briefName(program.kernelName(setter)),
                                                  acrossDevices ? "__threadfence_system()" : "__threadfence()",
                                                  acrossDevices ? ": the reader is on another device" : "")};
}

RaceFix fixBetweenThreads(const Program& program, CallPaths& paths, VertexId from, VertexId to) {
  const auto [first, second] = callsThatCarryOrder(program, from, to);
  const auto callOf = [&](VertexId id) {
    return fmt::format("{} at {}", program.trace().callName(opAt(program, id).getCall()),
                       placeInWords(program, id, innermostLine(paths, id)));
  };
  RaceFix fix{fmt::format("only the order in which the host's threads happened to make their calls puts {} before {}",
                          nameOf(program.keyOf(from)), nameOf(program.keyOf(to))),
              "give each use its own event, so that no other thread can record it between a record and its wait"};
  if (callsAreOrdered(program, first, second)) return fix;
  fix.words =
      fmt::format("make host thread {} wait, before its {}, until thread {} has made its {}",
                  opAt(program, second).getThread(), callOf(second), opAt(program, first).getThread(), callOf(first));
  fix.edits = ifAllPlaced({{innermostLine(paths, first), EditPlacement::After, EditAction::SignalThread},
                           {innermostLine(paths, second), EditPlacement::Before, EditAction::AwaitThread}});
  return fix;
}

// A fresh block is written before it is read. An allocator that rewarp does not know shows in its pattern: the block is
// a part of an allocation, and the stream that now overwrites it had filled it from another line.
bool reusesBlock(const Program& program, CallPaths& paths, const Footprints& seen, const MissingWait& wait,
                 Range bytes) {
  const Vertex& waiter = program.vertex(wait.to);
  if (wait.kind != MissingWait::Kind::Stream || freesMemory(waiter) || waiter.work.isAllocate()) return false;
  const Footprint fresh = footprintAt(program, seen, wait.to);
  const std::optional<VertexId> allocation = allocationHolding(program, bytes.begin, waiter.op->id);
  if (!allocation || !fresh[Touch::WRITE].meets(bytes) || fresh[Touch::READ].meets(bytes)) return false;
  if (isOfCachingAllocator(program, *allocation)) return true;
  const Work::Reader work = program.vertex(*allocation).work;
  const auto fillsIt = [&](Range run) { return run.holds(bytes.begin) && run.size() >= work.getAllocate().getSize(); };
  if (!work.isAllocate() || std::ranges::any_of(fresh[Touch::WRITE].ranges(), fillsIt)) return false;
  for (VertexId id = wait.from; id-- > *allocation + 1;) {
    if (program.vertex(id).point == Point::Start && opAt(program, id).getStream() == waiter.op->get().getStream() &&
        footprintAt(program, seen, id)[Touch::WRITE].meets(bytes))
      return paths.of(id) != paths.of(wait.to);
  }
  return false;
}

}  // namespace rewarp
