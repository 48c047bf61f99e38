#include "replayer/analysis/undefined_findings.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/model/names.h"
#include "replayer/analysis/kernel_source.h"
#include "replayer/analysis/sites.h"

namespace rewarp {
namespace {

struct WordsOfUse {
  std::string summary;
  const char* fix;
};

WordsOfUse wordsOf(const UndefinedUse& use) {
  using enum UndefinedUse::Kind;
  switch (use.kind) {
    case OutsideMask:
      return {
          fmt::format("a lane calls a warp function with the mask {:#010x}, which leaves that lane out", use.number),
          "let only the lanes of the mask make the call, or name all that make it"};
    case AbsentLane:
      return {
          fmt::format("the mask {:#010x} of a warp function names a lane that goes on without the call", use.number),
          "let all lanes make the call, or take its mask from __ballot_sync() before the branch"};
    case BypassedBarrier:
      return {"some threads wait at a barrier that others of the block pass by",
              "move the barrier to where all threads come that have not returned"};
    case UnstartedBlock:
      return {fmt::format("a thread touches the shared memory of block {} of its cluster, which may not have started",
                          use.number),
              "call cluster.sync() before the first access to another block's shared memory"};
    case EndedBlock:
      return {fmt::format("a thread touches the shared memory of block {} of its cluster, which may have ended",
                          use.number),
              "call cluster.sync() at the end of the kernel"};
    default:
      return {"a load through the read-only cache (ld.global.nc) reads what the same launch has written",
              "use a plain load there: no __ldg(), and no const __restrict__ on that pointer"};
  }
}

bool holdsReturnBehindWork(const SourceOutline::Statement& statement) {
  using enum SourceOutline::Statement::Kind;
  const auto& children = statement.children;
  if (statement.kind == Block && children.size() > 1 && children.back().kind == Return) return true;
  return statement.kind != Plain && std::ranges::any_of(children, holdsReturnBehindWork);
}

// The compiler may make one store of that before an early return and the last. The thread then seems to have passed by,
// and the PTX may be the same as if it had. The source tells: there, no branch leads around the call.
bool hasReturnedInSource(const UndefinedUse& use, KernelSource& source) {
  using enum UndefinedUse::Kind;
  if ((use.kind != AbsentLane && use.kind != BypassedBarrier) || use.threads.size() < 2) return false;
  const KernelSource::Route call = source.routeTo(use.threads[0].stack);
  const std::size_t shared = KernelSource::sharedLength(call, source.routeTo(use.threads[1].stack));
  const auto isBranch = [](const KernelSource::Step& step) {
    return step.statement->kind == SourceOutline::Statement::Kind::Branch;
  };
  if (shared == 0 || shared == call.size() || std::ranges::any_of(std::span(call).subspan(shared), isBranch))
    return false;
  return std::ranges::any_of(call[shared - 1].statement->children, [&](const SourceOutline::Statement& statement) {
    return statement.begin < call[shared].statement->begin && holdsReturnBehindWork(statement);
  });
}

}  // namespace

std::vector<Finding> describeUndefinedUses(const Program& program, const Observations& observed) {
  std::vector<Finding> findings;
  std::map<std::string, std::size_t> byKey;
  KernelSource source;
  for (const auto& [launch, observation] : observed) {
    for (const UndefinedUse& use : observation.undefinedUses) {
      if (hasReturnedInSource(use, source)) continue;
      const VertexId id = program.find(launch).value_or(0);
      const ThreadSite& first = use.threads.front();
      const std::string key = fmt::format("undefined {}\n{}:{}\n{}", static_cast<unsigned>(use.kind), first.file,
                                          first.line, program.kernelName(id));
      const auto [entry, isNew] = byKey.try_emplace(key, findings.size());
      if (!isNew) {
        ++findings[entry->second].occurrences.count;
        continue;
      }
      const WordsOfUse words = wordsOf(use);
      Finding& finding = findings.emplace_back();
      finding.details = UndefinedDetails();
      finding.key = key;
      finding.summary = fmt::format("in {}, {}", briefName(program.kernelName(id)), words.summary);
      finding.fix = words.fix;
      for (const ThreadSite& thread : use.threads) finding.sites.push_back(siteOf(program, id, thread));
    }
  }
  return findings;
}

}  // namespace rewarp
