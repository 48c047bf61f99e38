#include "replayer/fuzz/flipped_pair.h"

#include "replayer/analysis/thread_race_findings.h"

namespace rewarp {

bool isFlipOfThreads(const std::vector<Rule>& rules) {
  return rules.size() == 1 && rules[0].hold.block && rules[0].hold.warp && rules[0].hold.instruction;
}

bool nameFlippedPair(const Program& program, const Observations& recorded, const std::vector<Rule>& rules,
                     Finding& race) {
  if (!isFlipOfThreads(rules) || !recorded.contains(rules[0].work)) return false;
  const ThreadHold& hold = rules[0].hold;
  Observations held = {{rules[0].work, recorded.at(rules[0].work)}};
  std::erase_if(held.begin()->second.threadRaces, [&](const ThreadRace& pair) {
    const ThreadAccess& first = pair.first;
    return first.block != hold.block || first.thread / 32 != hold.warp || first.instruction != hold.instruction ||
           (hold.lanes >> first.thread % 32 & 1) == 0;
  });
  for (const DescribedThreadRace& one : describeThreadRaces(program, held, [](const ThreadRace&) { return true; })) {
    if (one.finding.key != race.key) continue;
    adoptThreads(race, one.finding);
    return true;
  }
  return false;
}

}  // namespace rewarp
