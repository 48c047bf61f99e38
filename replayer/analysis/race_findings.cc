#include "replayer/analysis/race_findings.h"

#include <fmt/core.h>

#include "format/model/names.h"
#include "replayer/analysis/early_starts.h"
#include "replayer/analysis/sites.h"

namespace rewarp {
namespace {

struct Advice {
  std::string missing;
  std::string fix;
};

bool frees(const Vertex& vertex) { return vertex.work.isFree() || vertex.op->get().isUnmap(); }

AccessKind accessOf(const Vertex& vertex, Touch touch) {
  if (frees(vertex)) return AccessKind::Free;
  if (vertex.work.isAllocate()) return AccessKind::Allocate;
  return writes(touch) ? AccessKind::Write : AccessKind::Read;
}

std::string actorOf(const Program& program, VertexId id) {
  const Vertex& vertex = program.vertex(id);
  if (vertex.isHostWrite() || vertex.op->get().isHostRead()) return "the host";
  if (vertex.work.isLaunch()) return briefName(program.kernelName(id));
  return vertex.node == kNoNode ? program.trace().callName(vertex.op->get().getCall())
                                : fmt::format("graph node {}", vertex.node);
}

schema::Stream::Kind kindOfStream(const Program& program, std::uint32_t stream) {
  for (const RecordedOp& op : program.graph().operations()) {
    if (op.get().isStreamCreate() && op.get().getStreamCreate().getId() == stream)
      return op.get().getStreamCreate().getKind();
  }
  return {};
}

// The program most likely meant the order in which it made the calls.
Advice adviceOn(const Program& program, VertexId older, VertexId newer, const OperationRace& race,
                bool betweenThreads) {
  const Vertex& a = program.vertex(older);
  const Vertex& b = program.vertex(newer);
  const std::uint32_t from = a.op->get().getStream();
  const std::uint32_t to = b.op->get().getStream();
  const std::string first = nameOf(program.keyOf(older));
  const std::string second = nameOf(program.keyOf(newer));
  if (const auto early = adviceOnEarlyStart(program, race)) return {early->first, early->second};
  if (betweenThreads) {
    return {fmt::format("only the order in which the host's threads happened to make their calls puts {} before {}",
                        first, second),
            "make each thread wait until the call that it relies on, such as cudaEventRecord, has been made; or give "
            "each use its own event"};
  }
  if (b.isHostWrite() || b.op->get().isHostRead()) {
    return {fmt::format("no sync has told the host that {} is done", first),
            fmt::format("synchronise stream {}, or an event recorded after {}, before the host {}", from, first,
                        b.isHostWrite() ? "writes the buffer again; or use a fresh buffer" : "reads the buffer")};
  }
  if (b.op->get().isUnmap()) {
    return {fmt::format("cuMemUnmap promises no wait, and no sync has told the host that {} is done", first),
            fmt::format("synchronise stream {}, or an event recorded after {}, before cuMemUnmap", from, first)};
  }
  if (a.op == b.op) {
    return {fmt::format("the graph has no path between node {} and node {}", a.node, b.node),
            frees(a) || frees(b) ? "give the free node every user of the memory as a dependency"
                                 : "add an edge between the two nodes"};
  }
  using Kind = schema::Stream::Kind;
  Advice advice{fmt::format("nothing makes stream {} wait for {} on stream {}", to, first, from),
                fmt::format("record an event on stream {} after {}, and make stream {} wait for it before {} "
                            "(cudaStreamWaitEvent; in PyTorch, wait_stream)",
                            from, first, to, second)};
  const std::set kinds = {kindOfStream(program, from), kindOfStream(program, to)};
  if (kinds == std::set{Kind::LEGACY, Kind::NON_BLOCKING})
    advice.missing += ": the default stream and a non-blocking one do not wait for each other";
  const Touch ofNewer = program.keyOf(newer) == race.second ? race.secondTouch : race.firstTouch;
  if (writes(ofNewer) && !frees(b) && !a.work.isFill()) {
    advice.fix += ". If a caching allocator handed the bytes out again, tell it of the first stream (record_stream)";
  }
  return advice;
}

std::string unorderedKey(const std::string& a, const std::string& b) {
  return fmt::format("race\n{}\n{}", std::min(a, b), std::max(a, b));
}

}  // namespace

Finding describeRace(const Program& program, const OperationRace& race, const Observations& observed,
                     bool betweenThreads) {
  std::array sides = {std::pair(program.find(race.first).value_or(0), race.firstTouch),
                      std::pair(program.find(race.second).value_or(0), race.secondTouch)};
  std::ranges::sort(sides);
  Finding finding;
  for (const auto& [id, touch] : sides) {
    Site& site = finding.sites.emplace_back(siteOf(program, id));
    if (const auto seen = observed.find(program.keyOf(id)); seen != observed.end()) {
      for (const FirstAccess& first : seen->second.firstAccesses) {
        if (first.address == race.bytes.begin && first.writes == writes(touch)) site = siteOf(program, id, first.site);
      }
    }
    site.access = accessOf(program.vertex(id), touch);
  }
  const VertexId older = sides[0].first;
  const VertexId newer = sides[1].first;

  finding.key = unorderedKey(siteKeyOf(program, older), siteKeyOf(program, newer));
  finding.summary =
      fmt::format("{} {}s bytes that {} {}s, and nothing orders the two", actorOf(program, newer),
                  nameOf(finding.sites[1].access), actorOf(program, older), nameOf(finding.sites[0].access));
  Advice advice = adviceOn(program, older, newer, race, betweenThreads);
  finding.details = RaceDetails{{.bytes = race.bytes,
                                 .allocation = allocationAt(program, race.bytes.begin, finding.sites[1].operation),
                                 .missing = std::move(advice.missing)}};
  finding.fix = std::move(advice.fix);
  return finding;
}

}  // namespace rewarp
