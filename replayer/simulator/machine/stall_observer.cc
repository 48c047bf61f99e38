#include "replayer/simulator/machine/stall_observer.h"

#include <set>

#include "format/base/hash.h"
#include "replayer/simulator/machine/device_stack.h"

namespace rewarp::cpu {
namespace {

using Doing = StuckGroup::Doing;

// Threads of one line that poll still other words join the last of these groups.
constexpr std::size_t kWordsOfLine = 4;

// A hash. A library has one line for all its waits, which only the lines that lead there tell apart.
std::uint64_t callersOf(const Kernel& kernel, const Kernel::Location& location) {
  std::uint64_t callers = 0;
  for (std::uint32_t id = location.inlinedAt; id != 0; id = kernel.locations[id].inlinedAt)
    callers = drawFrom(callers, kernel.locations[id].line);
  return callers;
}

class Grouping {
 public:
  // Returns the group's index.
  std::size_t add(const Warp& warp, Mask lanes, std::uint32_t site, StuckGroup group) {
    const Launch& launch = warp.grid.launch;
    const Kernel::Location& location = launch.kernel->sourceOf(site);
    std::vector<std::size_t>& ofLine =
        byLine_[{group.work, group.doing, location.file, location.file.empty() ? site : location.line,
                 callersOf(*launch.kernel, location)}];
    auto index = std::ranges::find(ofLine, group.word, [&](std::size_t known) { return groups[known].word; });
    if (index == ofLine.end() && ofLine.size() == kWordsOfLine) groups[*--index].otherWords = true;
    if (index == ofLine.end()) {
      group.first = threadSiteAt(launch, warp.block.number, warp.index * kLanes + firstLane(lanes), {&site, 1});
      index = ofLine.insert(index, groups.size());
      groups.push_back(std::move(group));
    }
    groups[*index].threads += std::popcount(lanes);
    groups[*index].blocks += blocks_.emplace(*index, warp.block.number).second;
    return *index;
  }

  std::vector<StuckGroup> groups;

 private:
  std::map<std::tuple<WorkId, Doing, std::string_view, std::uint32_t, std::uint64_t>, std::vector<std::size_t>> byLine_;
  std::set<std::pair<std::size_t, std::uint64_t>> blocks_;
};

}  // namespace

void StallObserver::access(const Warp& warp, const Access& access) {
  const Ordering ordering = access.instruction->ordering;
  const bool reads = !access.writes || (ordering.updates && !ordering.blind && !ordering.ofBarrier);
  if (!ordering.strong || !reads) return;
  const Poll poll{access.instruction, warp.ownSite(*access.instruction), access.word,
                  valueAt(access.bytes, access.word)};
  auto& polls = histories_[&warp].polls;
  std::erase_if(polls, [&](auto& known) { return (known.first &= ~kLaneBit[access.lane]) == 0; });
  if (polls.empty() || polls.back().second.site != poll.site || polls.back().second.word != poll.word)
    polls.emplace_back(0, poll);
  polls.back().first |= kLaneBit[access.lane];
}

void StallObserver::afterTurn(const Warp& warp, Mask ran) {
  History& history = histories_[&warp];
  history.twice |= history.once & ran;
  history.once |= ran;
}

bool StallObserver::hasSeenAllLanes() const {
  return std::ranges::all_of(grids_, [&](const auto& entry) {
    return std::ranges::all_of(entry.second.warps(), [&](const Warp* warp) {
      const auto history = histories_.find(warp);
      return (warp->runnableLanes() & ~(history == histories_.end() ? 0 : history->second.twice)) == 0;
    });
  });
}

std::vector<StuckGroup> StallObserver::groups(const WriteTracer& tracer) const {
  Grouping grouping;
  std::map<Word, WriteTracer::Writer> writers = tracer.writers;
  const auto add = [&](const Warp& warp, Mask lanes, std::uint32_t site, StuckGroup group) {
    if (lanes == 0) return;
    const std::size_t index = grouping.add(warp, lanes, site, std::move(group));
    for (auto& [word, writer] : writers) {
      const bool inWarp = writer.write.work == warp.grid.launch.work && writer.block == warp.block.number &&
                          writer.thread / kLanes == warp.index;
      if (inWarp && (lanes & kLaneBit[writer.thread % kLanes]) != 0) writer.write.group = index;
    }
  };
  const History none;
  for (const auto& [id, grid] : grids_) {
    for (const Warp* warp : grid.warps()) {
      const History& history = histories_.contains(warp) ? histories_.at(warp) : none;
      for (auto [lanes, site, gathering] : warp->stops()) {
        for (const auto& [polling, poll] : history.polls) {
          const Ordering ordering = poll.instruction->ordering;
          const Doing doing = ordering.ofBarrier ? Doing::AwaitsPhase : ordering.updates ? Doing::Locks : Doing::Polls;
          add(*warp, lanes & polling, poll.site, {.work = id, .doing = doing, .word = poll.word, .value = poll.value});
          lanes &= ~polling;
        }
        // Threads that pass barriers on their way round are not held by them.
        const Mask held = lanes & ~history.twice & (warp->atBarrier || gathering ? kAllLanes : 0);
        const Mask inCluster = lanes & ~held & warp->atClusterBarrier;
        add(*warp, held, site, {id, gathering ? Doing::AwaitsLanes : Doing::AtBarrier});
        add(*warp, inCluster, site, {id, Doing::AtBarrier});
        add(*warp, lanes & ~held & ~inCluster, site, {id, Doing::Loops});
      }
    }
  }
  for (StuckGroup& group : grouping.groups) {
    if (group.word && writers.contains(*group.word)) group.writer = writers.at(*group.word).write;
  }
  return std::move(grouping.groups);
}

}  // namespace rewarp::cpu
