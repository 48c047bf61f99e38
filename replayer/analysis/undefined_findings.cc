#include "replayer/analysis/undefined_findings.h"

#include <fmt/core.h>

#include "format/model/names.h"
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

}  // namespace

std::vector<Finding> describeUndefinedUses(const Program& program, const Observations& observed) {
  std::vector<Finding> findings;
  std::map<std::string, std::size_t> byKey;
  for (const auto& [launch, observation] : observed) {
    for (const UndefinedUse& use : observation.undefinedUses) {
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
