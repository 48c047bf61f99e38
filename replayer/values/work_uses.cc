#include "replayer/values/work_uses.h"

#include "format/model/work_traits.h"
#include "replayer/analysis/sites.h"
#include "replayer/engines/common/touches.h"

namespace rewarp {
namespace {

// So that a run need not go on behind the last of some work.
std::optional<WorkKey> workBehind(const CheckContext& context, const std::map<WorkKey, Watch>& watched) {
  std::uint64_t lastEnd = 0;
  for (const auto& [work, watch] : watched) {
    if (const Span* span = findSpan(context.watched.spans, work)) lastEnd = std::max(lastEnd, span->end);
  }
  const WorkSpan* next = nullptr;
  for (const WorkSpan& one : context.watched.spans) {
    const bool isSooner = one.span.begin > lastEnd && (next == nullptr || one.span.begin < next->span.begin);
    if (isSooner && context.program.findChoice(one.work.operation, one.work.node)) next = &one;
  }
  return next == nullptr ? std::nullopt : std::optional(next->work);
}

Outcome runWatching(const CheckContext& context, std::map<WorkKey, Watch> watched) {
  if (watched.empty()) return {};
  RunRequest request = context.request();
  request.stopsBefore = workBehind(context, watched);
  request.watch.instead = std::move(watched);
  return context.executor.tryRun(request);
}

}  // namespace

std::vector<VertexId> workInOrder(const CheckContext& context) {
  std::vector<std::pair<std::uint64_t, VertexId>> begun;
  for (const auto& [work, span] : context.watched.spans) {
    const std::optional<VertexId> id = context.program.find(work);
    if (id && span.end != UINT64_MAX && traitsOf(context.program.vertex(*id).work).executes())
      begun.emplace_back(span.begin, *id);
  }
  std::ranges::sort(begun);
  const auto ids = begun | std::views::values;
  return {ids.begin(), ids.end()};
}

WorkUse useBy(const CheckContext& context, VertexId work, const Footprints& exact) {
  const WorkKey key = context.program.keyOf(work);
  const Footprint* footprint = exact.find(key);
  if (footprint == nullptr) footprint = context.watched.footprints.find(key);
  std::optional<Footprint> declared;
  if (footprint == nullptr || !context.program.vertex(work).work.isLaunch())
    footprint = &declared.emplace(footprintOf(context.program, work));

  WorkUse use{work, (*footprint)[Touch::READ], (*footprint)[Touch::WRITE], (*footprint)[Touch::GUESSED_READ]};
  use.updated = (*footprint)[Touch::ATOMIC_WRITE];
  use.isCoarse = footprint->coarse;
  if (use.isCoarse && !use.guessed.empty()) use.written = use.written.without(use.guessed);
  use.read.add((*footprint)[Touch::ATOMIC_READ]);
  use.read.add((*footprint)[Touch::ATOMIC_WRITE]);
  use.written.add((*footprint)[Touch::ATOMIC_WRITE]);
  const Span* span = findSpan(context.watched.spans, key);
  use.waited = span != nullptr && span->waited;
  return use;
}

Footprints exactFootprintsOf(const CheckContext& context, const std::vector<VertexId>& launches) {
  std::map<WorkKey, Watch> watched;
  for (const VertexId id : launches) {
    const Footprint* footprint = context.watched.footprints.find(context.program.keyOf(id));
    if (footprint != nullptr && footprint->coarse) watched[context.program.keyOf(id)].footprint = Watch::Grain::Exact;
  }
  Outcome run = runWatching(context, watched);
  std::erase_if(run.footprints.places, [&](const auto& entry) {
    const auto seen = run.seen.find(entry.first);
    return !watched.contains(entry.first) || (seen != run.seen.end() && seen->second.incomplete);
  });
  return std::move(run.footprints);
}

std::vector<Site> sitesOf(const CheckContext& context, const std::vector<TouchedByte>& bytes) {
  const Program& program = context.program;
  std::map<WorkKey, Watch> watched;
  for (const TouchedByte& byte : bytes) {
    if (program.vertex(byte.work).work.isLaunch()) watched[program.keyOf(byte.work)].addresses.push_back(byte.address);
  }
  Outcome run = runWatching(context, std::move(watched));
  std::vector<Site> sites;
  for (const TouchedByte& byte : bytes) {
    const FirstAccess* best = nullptr;
    // An atomic that reads is noted as a write.
    for (const FirstAccess& first : run.seen[program.keyOf(byte.work)].firstAccesses) {
      if (first.address == byte.address && (best == nullptr || first.writes == byte.writes)) best = &first;
    }
    Site& site =
        sites.emplace_back(best == nullptr ? siteOf(program, byte.work) : siteOf(program, byte.work, best->site));
    site.access = byte.writes ? AccessKind::Write : AccessKind::Read;
  }
  return sites;
}

std::string keyOfAccess(const Program& program, const Site& site) {
  const bool hasLine = site.gpuThread && !site.gpuThread->file.empty();
  if (hasLine) return fmt::format("{}:{}", site.source.file, site.source.line);
  return siteKeyOf(program, program.find(site.work()).value_or(0));
}

}  // namespace rewarp
