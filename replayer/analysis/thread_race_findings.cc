#include "replayer/analysis/thread_race_findings.h"

#include <fmt/core.h>

#include "format/model/names.h"
#include "replayer/analysis/sites.h"

namespace rewarp {
namespace {

struct ThreadAdvice {
  std::string missing;
  std::string fix;
};

AccessKind accessOf(const ThreadAccess& access) {
  if (access.async && access.atomic) return access.writes ? AccessKind::AsyncAtomicWrite : AccessKind::AsyncAtomicRead;
  if (access.async) return access.writes ? AccessKind::AsyncWrite : AccessKind::AsyncRead;
  if (access.atomic) return access.writes ? AccessKind::AtomicWrite : AccessKind::AtomicRead;
  return access.writes ? AccessKind::Write : AccessKind::Read;
}

ThreadAdvice adviceOn(const ThreadRace& race) {
  if (race.first.async) {
    return {"the first is an asynchronous copy, and the second has not waited for it",
            "wait for the copy (cp.async.wait_group, or its mbarrier), and then synchronise the threads that use it"};
  }
  if (race.narrowScope && race.level == Level::Blocks) {
    return {
        "no release by the first block reaches the second, and some of the kernel's fences or atomics have the scope "
        "of a block or cluster",
        "order the two with device scope: __threadfence(), and atomics without _block"};
  }
  if (race.lacksAcquire) {
    return {"the second thread saw the first one's flag, but has no fence between that and its access",
            "add __threadfence() after reading the flag, or read it with acquire order"};
  }
  if (race.level == Level::Lanes) {
    return {"nothing synchronises the two lanes, and those of a warp need not move together",
            "put __syncwarp() between the accesses"};
  }
  if (race.level == Level::Warps) {
    return {"no barrier lies between the two warps' accesses", "put __syncthreads() between them"};
  }
  return {"no release by the first block reaches the second",
          "use atomics; or put __threadfence() before setting a flag, and after seeing it"};
}

}  // namespace

std::string keyOfRace(const Program& program, WorkKey launch, const ThreadRace& race) {
  const auto keyOf = [](const ThreadAccess& access) {
    return fmt::format("{}:{}", access.site.file, access.site.file.empty() ? access.instruction : access.site.line);
  };
  const std::string a = keyOf(race.first);
  const std::string b = keyOf(race.second);
  return fmt::format("race\n{}\n{}{}", std::min(a, b), std::max(a, b),
                     program.kernelName(program.find(launch).value_or(0)));
}

Finding describeRace(const Program& program, WorkKey launch, const ThreadRace& race) {
  const VertexId id = program.find(launch).value_or(0);
  Finding finding;
  for (const ThreadAccess* access : {&race.first, &race.second}) {
    Site& site = finding.sites.emplace_back(siteOf(program, id, access->site));
    site.access = accessOf(*access);
  }

  finding.key = keyOfRace(program, launch, race);

  const bool ownCopy = race.first.block == race.second.block && race.first.thread == race.second.thread;
  finding.summary =
      fmt::format("in {}, {} {} {} memory, and nothing orders the two{}", briefName(program.kernelName(id)),
                  ownCopy ? "a thread and its own copy"
                          : fmt::format("two {}", kLevelNames.at(static_cast<std::size_t>(race.level))),
                  race.first.writes && race.second.writes ? "write the same" : "write and read the same",
                  race.shared ? "shared" : "global", race.sameValue ? ". Both store the same value" : "");
  ThreadAdvice advice = adviceOn(race);
  std::string allocation =
      race.shared ? "the block's shared memory" : allocationAt(program, race.bytes.begin, launch.operation);
  finding.details =
      RaceDetails{{race.bytes, race.shared, std::move(allocation), std::move(advice.missing)}, race.sameValue};
  finding.fix = std::move(advice.fix);
  return finding;
}

}  // namespace rewarp
