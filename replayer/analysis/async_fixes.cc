#include "replayer/analysis/async_fixes.h"

#include <fmt/core.h>

#include "replayer/analysis/call_paths.h"

namespace rewarp {
namespace {

// Such as " before a.cu:3". Empty without lines.
std::string besideLineOf(const char* side, const ThreadAccess& access) {
  return access.site.stack.empty() ? "" : fmt::format("{} {}", side, briefLine(ownLineOf(access.site.stack)));
}

ThreadRaceFix fixOfAsyncProxy(const ThreadRace& race) {
  const char* const fence = race.shared ? "fence.proxy.async.shared::cta" : "fence.proxy.async.global";
  const char* const second = race.second.agent == Agent::Product ? "product" : "copy";
  return {fmt::format("the {} goes through the async proxy, and no proxy fence lies between it and the plain {}",
                      second, race.first.writes ? "write" : "read"),
          fmt::format("put {} behind the {}{}, before the barrier or arrival that lets the {} begin", fence,
                      race.first.writes ? "write" : "read", besideLineOf(" at", race.first), second)};
}

ThreadRaceFix fixOfMissingWait(const ThreadRace& race) {
  const std::string before = besideLineOf(", before", race.second);
  switch (race.first.agent) {
    case Agent::Product:
      return {"the first is a product that is still running: the second is behind no wait for it",
              "wait for the product (wgmma.wait_group), and only then tell the threads that reuse its tile" + before};
    case Agent::BarrierCopy:
      return {"the first is an asynchronous copy, and the second has not waited for the mbarrier on which it ends",
              "wait for the copy on that mbarrier, in the phase that expects all of its bytes" + before};
    case Agent::GroupCopy:
      return {"the first is an asynchronous copy, and the second is behind no wait of the thread that issued it",
              fmt::format("let that thread commit the copy and wait for it (cp.async.bulk.wait_group{}), and then "
                          "synchronise the threads{}",
                          race.first.writes ? "" : ".read", before)};
    default:
      return {"the first is an asynchronous copy, and the second has not waited for it",
              "wait for the copy (cp.async.wait_group, or its mbarrier), and then synchronise the threads that use it" +
                  before};
  }
}

}  // namespace

std::optional<ThreadRaceFix> fixOfPipeline(const ThreadRace& race) {
  using enum ThreadRace::Gap;
  switch (race.gap) {
    case AsyncProxy:
      return fixOfAsyncProxy(race);
    case TensorMapProxy:
      return {{"the copy reads a tensor map that the launch has written, and no proxy fence lies between the two",
               "put fence.proxy.tensormap::generic.acquire" + besideLineOf(" before", race.second)}};
    case WeakBarrier:
      return {{"a barrier lies between the two, but it is relaxed, or its scope leaves the other block out",
               race.level == Level::Blocks
                   ? "arrive with .release.cluster, and wait with .acquire.cluster; or add a fence on each side"
                   : "arrive with .release, and wait with .acquire; or add a fence on each side"}};
    case ReadsAwaited:
      return {{"wait_group.read waits only until the copy has read its source, and not for its writes",
               "wait without .read for the copy" + besideLineOf(" at", race.first)}};
    case Accumulators:
      return {{"the product may not have written its registers yet",
               "commit the product, and wait for it with wgmma.wait_group" + besideLineOf(" before", race.second)}};
    default:
      break;
  }
  if (race.first.isAsync()) return fixOfMissingWait(race);
  if (race.second.agent < Agent::GroupCopy) return std::nullopt;
  const char* const second = race.second.agent == Agent::Product ? "product" : "copy";
  return {{fmt::format("the {} begins without waiting for the thread of the first access", second),
           fmt::format("let the thread that issues the {}{} wait first, at a barrier or an mbarrier at which the "
                       "other arrives behind its access and a fence.proxy.async",
                       second, besideLineOf(" at", race.second))}};
}

}  // namespace rewarp
