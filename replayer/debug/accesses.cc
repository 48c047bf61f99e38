#include "replayer/debug/accesses.h"

namespace rewarp::debug {
namespace {

Breakpoint watchpointFor(const Finding& race, const Site& site) {
  const Range byte = Range::sized(
      race.conflict().bytes.begin + (race.conflict().inShared ? cpu::kSharedWindow + cpu::kReservedSharedBytes : 0), 1);
  const bool writes = isWrite(site.access);
  return {.kind = Breakpoint::Kind::Access,
          .work = site.work(),
          .place = {byte},
          .shown = byte,
          .type = "b8",
          .reads = !writes,
          .writes = writes};
}

// Of a loop's many accesses, only the race detector knows which two race: it sees the second, and the first is the last
// like it before that.
std::vector<AccessPoint> findInsideKernel(History& history, const Finding& race) {
  Breakpoint first = watchpointFor(race, race.sites[0]);
  first.by = race.sites[0].gpuThread;
  const Breakpoint both{.kind = Breakpoint::Kind::Race,
                        .work = first.work,
                        .place = {race.conflict().bytes},
                        .by = first.by,
                        .other = race.sites[1].gpuThread};
  history.seek(0);
  const std::vector<Hit> second = history.runOn({{both}}).hits;
  const std::vector<Hit> earlier = second.empty() ? second : history.findLast({{first}}, second[0].moment + 1);
  if (earlier.empty()) return {};
  return {{race.sites[0], earlier[0].moment, earlier[0].thread}, {race.sites[1], second[0].moment, second[0].thread}};
}

// For a pair that a flip turns round, which the race detector may not report, as it has met another pair first. The
// thread that is held comes late to its first access, and the other's last one before that has overtaken it.
std::vector<AccessPoint> findFlipped(History& history, const Finding& race) {
  std::vector<AccessPoint> both;
  const auto accessBy = [&](const Site& site) {
    Breakpoint breakpoint = watchpointFor(race, site);
    breakpoint.by = site.gpuThread;
    return Search{{breakpoint}};
  };
  for (const Site& site : race.sites) {
    history.seek(0);
    const std::vector<Hit> hits = history.runOn(accessBy(site)).hits;
    if (hits.empty()) return {};
    both.push_back({site, hits[0].moment, hits[0].thread});
  }
  std::ranges::stable_sort(both, {}, &AccessPoint::moment);
  const std::vector<Hit> last = history.findLast(accessBy(both[0].site), both[1].moment + 1);
  if (!last.empty()) both[0].moment = last[0].moment;
  return both;
}

AccessPoint findSide(History& history, const Finding& race, const Site& site) {
  history.seek(0);
  AccessPoint start{site, history.runOn({{{.kind = Breakpoint::Kind::Operation, .work = site.work()}}}).moment};
  if (!history.engine().stepsThreads || site.kernel.empty()) return start;
  // Many threads may touch the byte, and the finding has named one.
  Breakpoint named = watchpointFor(race, site);
  named.by = site.gpuThread;
  Stop stop = history.runOn({{named}});
  if (stop.hits.empty() && named.by) {
    history.seek(start.moment);
    stop = history.runOn({{watchpointFor(race, site)}});
  }
  if (!stop.hits.empty()) return {site, stop.hits[0].moment, stop.hits[0].thread};
  // An access to freed memory faults before it is seen.
  return stop.culprit && stop.moment > start.moment ? AccessPoint{site, stop.moment - 1, stop.culprit} : start;
}

}  // namespace

bool isInsideKernel(const Finding& race) {
  return race.sites.size() == 2 && race.sites[0].work() == race.sites[1].work() && race.sites[0].gpuThread &&
         race.sites[1].gpuThread;
}

std::vector<AccessPoint> findAccesses(History& history, const Finding& race) {
  const bool hasThreads = history.engine().stepsThreads && isInsideKernel(race);
  std::vector<AccessPoint> both = hasThreads ? findInsideKernel(history, race) : std::vector<AccessPoint>();
  if (both.empty() && hasThreads) both = findFlipped(history, race);
  if (both.empty()) both = {findSide(history, race, race.sites[0]), findSide(history, race, race.sites[1])};
  std::ranges::stable_sort(both, {}, &AccessPoint::moment);
  return both;
}

}  // namespace rewarp::debug
