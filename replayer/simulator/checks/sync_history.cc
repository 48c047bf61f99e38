#include "replayer/simulator/checks/sync_history.h"

#include <tuple>

#include "replayer/simulator/machine/device_stack.h"

namespace rewarp::cpu {
namespace {

// A recursion makes a new site at every call.
constexpr std::size_t kMostLandmarks = 4096;

}  // namespace

DeviceStack SyncHistory::stackAt(std::uint32_t site) const {
  return site == CallSites::kNone ? DeviceStack() : stackOf(kernel_, sites_.callsOf(site));
}

void SyncHistory::addLandmark(Landmark::Kind kind, std::uint32_t site) {
  notesOf(site).landmarks |= bitOf(kind);
  if (unshown_.size() + seen_.landmarks.size() < kMostLandmarks) unshown_.emplace_back(kind, site);
  if (shows_) showLandmarks();
}

void SyncHistory::showLandmarks() {
  if (!std::exchange(shows_, true)) showBranches();
  for (const auto& [kind, site] : std::exchange(unshown_, {})) {
    Landmark landmark{kind, stackAt(site)};
    // The copies of an unrolled loop mostly follow each other.
    if (!landmark.stack.empty() && (seen_.landmarks.empty() || seen_.landmarks.back() != landmark))
      seen_.landmarks.push_back(std::move(landmark));
  }
}

void SyncHistory::showBranches() {
  std::set<std::tuple<std::string_view, std::uint32_t, Spread>> shown;
  for (std::size_t i = 0; i < kernel_.spreadOfCode.size(); ++i) {
    const Spread spread = kernel_.spreadOfCode[i];
    const Kernel::Location& at = kernel_.locations[kernel_.shownLocationOfCode[i]];
    if (spread == Spread::None || !at.isOwn || !shown.emplace(at.file, at.line, spread).second) continue;
    seen_.landmarks.push_back({spread == Spread::Lanes ? Landmark::Kind::LanesPart : Landmark::Kind::WarpsPart,
                               {{{}, std::string(at.file), at.line}}});
  }
}

}  // namespace rewarp::cpu
