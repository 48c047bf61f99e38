#include "replayer/analysis/race_findings.h"

#include <fmt/core.h>

#include "format/model/names.h"
#include "replayer/analysis/early_starts.h"
#include "replayer/analysis/race_fixes.h"

namespace rewarp {
namespace {

AccessKind accessOf(const Vertex& vertex, Touch touch) {
  if (freesMemory(vertex)) return AccessKind::Free;
  if (vertex.work.isAllocate()) return AccessKind::Allocate;
  return writes(touch) ? AccessKind::Write : AccessKind::Read;
}

std::string actorOf(const Program& program, VertexId id) {
  const Vertex& vertex = program.vertex(id);
  if (vertex.isHostWrite() || vertex.op->get().isHostRead()) return "the host";
  if (vertex.work.isLaunch()) return briefName(program.kernelName(id));
  if (vertex.work.isCollectives() && vertex.work.getCollectives().getCalls().size() > 1) return "a group of NCCL calls";
  return vertex.node == kNoNode ? program.trace().callName(vertex.op->get().getCall())
                                : fmt::format("graph node {}", vertex.node);
}

RaceFix adviceOn(const Program& program, CallPaths& paths, const OperationRace& race, bool betweenThreads) {
  const auto [from, to] = intendedOrderOf(program, race);
  if (const auto early = adviceOnEarlyStart(program, race)) return {early->first, early->second};
  if (betweenThreads) return fixBetweenThreads(program, paths, from, to);
  return fixOf(program, paths, missingWaitOf(program, paths, from, to));
}

}  // namespace

const std::string& RaceKeys::of(VertexId a, VertexId b) {
  const std::array sides = {a, b};
  const auto [entry, isNew] = keys_.try_emplace({&sites_.of(program_, a), &sites_.of(program_, b)});
  if (!isNew) return entry->second;
  const auto depths = paths_.responsibleFrames(a, b);
  std::array<std::string, 2> texts;
  for (std::size_t side = 0; side < 2; ++side) {
    texts[side] = sites_.of(program_, sides[side]).text;
    if (depths[side] == 0) continue;
    const SourceLine& at = paths_.of(sides[side])[depths[side]].at;
    texts[side] += fmt::format(" under {}:{}", at.file, at.line);
  }
  std::ranges::sort(texts);
  entry->second = fmt::format("race\n{}\n{}", texts[0], texts[1]);
  return entry->second;
}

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
        if (first.address != race.bytes.begin || first.writes != writes(touch)) continue;
        if (!site.gpuThread || first.atomic == isAtomic(touch)) site = siteOf(program, id, first.site);
      }
    }
    site.access = accessOf(program.vertex(id), touch);
  }
  const VertexId older = sides[0].first;
  const VertexId newer = sides[1].first;

  CallPaths paths(program);
  const auto depths = paths.responsibleFrames(older, newer);
  for (std::size_t side = 0; side < 2; ++side) {
    if (depths[side] == 0) continue;
    const CallPaths::Frame& frame = paths.of(sides[side].first)[depths[side]];
    finding.sites[side].description += fmt::format(
        ", called from {} ({}:{})", briefName(shortKernelName(frame.function)), frame.at.file, frame.at.line);
  }

  finding.key = RaceKeys(program).of(older, newer);
  finding.summary =
      fmt::format("{} {}s bytes that {} {}s, and nothing orders the two", actorOf(program, newer),
                  nameOf(finding.sites[1].access), actorOf(program, older), nameOf(finding.sites[0].access));
  RaceFix advice = adviceOn(program, paths, race, betweenThreads);
  finding.details = RaceDetails{{.bytes = race.bytes,
                                 .allocation = allocationFor(program, race.bytes.begin, older, newer),
                                 .missing = std::move(advice.missing)}};
  finding.fix = std::move(advice.words);
  const bool areLaunches = program.vertex(older).work.isLaunch() && program.vertex(newer).work.isLaunch();
  if (areLaunches && !race.early && isAtomic(race.firstTouch) != isAtomic(race.secondTouch)) {
    finding.fix +=
        ". One side uses these bytes atomically and the other plainly: if they are locks or counters, give "
        "each stream its own";
  }
  finding.edits = std::move(advice.edits);
  return finding;
}

}  // namespace rewarp
