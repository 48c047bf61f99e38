#include "replayer/analysis/thread_race_merging.h"

#include <algorithm>

#include "replayer/analysis/race_merging.h"

namespace rewarp {
namespace {

bool isThreadRace(const Finding& finding) {
  return finding.kind() == FindingKind::Race && finding.sites.size() == 2 &&
         finding.sites[0].work() == finding.sites[1].work();
}

// A copy or product that nothing waits for races with all that comes to its bytes later.
bool lackOneWait(const Finding& a, const Finding& b) {
  return a.sites[0].access >= AccessKind::AsyncRead && a.sites[0].kernel == b.sites[0].kernel &&
         a.conflict().missing == b.conflict().missing && a.sites[0].source.line != 0 &&
         (a.sites[0].source == b.sites[0].source || a.sites[1].source == b.sites[1].source);
}

}  // namespace

// Words that name no line would fit any two races.
bool curesThreadRace(const Finding& finding, const Finding& race) {
  if (!isThreadRace(finding) || !isThreadRace(race)) return false;
  if (lackOneWait(finding, race)) return true;
  if (race.edits.empty()) {
    const auto& thread = race.sites[0].gpuThread;
    return thread && !thread->file.empty() && race.fix == finding.fix &&
           race.sites[0].source.file == finding.sites[0].source.file;
  }
  return std::ranges::all_of(race.edits, [&](const Edit& edit) { return std::ranges::count(finding.edits, edit) > 0; });
}

void mergeThreadRaces(std::vector<Finding>& findings, const std::function<bool(const Finding&)>& isLeftAlone) {
  const auto takesPart = [&](const Finding& finding) {
    return isThreadRace(finding) && !(isLeftAlone && isLeftAlone(finding));
  };
  std::vector<Finding> kept;
  std::vector<std::size_t> leads;
  for (Finding& finding : findings) {
    const bool mayMerge = takesPart(finding);
    const auto lead =
        std::ranges::find_if(leads, [&](std::size_t index) { return curesThreadRace(kept[index], finding); });
    if (mayMerge && lead != leads.end()) {
      auto& details = std::get<RaceDetails>(kept[*lead].details);
      details.sameValue &= finding.storesSameValue();
      details.isReadUnused &= finding.isReadUnused();
      absorbRace(kept[*lead], std::move(finding));
      continue;
    }
    if (mayMerge) leads.push_back(kept.size());
    kept.push_back(std::move(finding));
  }
  findings = std::move(kept);
}

}  // namespace rewarp
