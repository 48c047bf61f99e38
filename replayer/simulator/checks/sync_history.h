#pragma once

#include <set>
#include <unordered_map>

#include "replayer/core/observation.h"
#include "replayer/simulator/machine/grid.h"

namespace rewarp::cpu {

// Where the threads of a launch have synchronised. It has no say in what races, but tells a report which barrier or
// fence is missing, and where. It costs a store or two at each barrier and atomic, and builds stacks only for a race.
class SyncHistory {
 public:
  // The sites of the last of each kind that a warp passed.
  struct Trail {
    std::uint64_t writesUntil = 0;  // the first time that is later than all its writes
    std::uint32_t blockBarrier = CallSites::kNone;
    std::uint32_t barrier = CallSites::kNone;  // of the block or the warp
    std::uint32_t flagRead = CallSites::kNone;
    bool acquired = false;  // at or since that read
  };
  struct FlagWrite {
    std::uint32_t site = CallSites::kNone;
    std::uint32_t thread = 0;
    bool releases = false;
  };

  SyncHistory(const Kernel& kernel, const CallSites& sites, Observation& seen)
      : kernel_(kernel), sites_(sites), seen_(seen) {}

  void startBlock(const Block& block) { trailsOf(block).assign(block.warps.size(), {}); }
  Trail& trailOf(const Warp& warp) { return trailsOf(warp.block)[warp.index]; }

  void pass(Landmark::Kind kind, std::uint32_t site) {
    if ((notesOf(site).landmarks & bitOf(kind)) == 0) addLandmark(kind, site);
  }
  // A strong read at that site saw another warp's strong write.
  void noteHandOver(std::uint32_t read, FlagWrite write) { notesOf(read).flagWrite = write; }
  FlagWrite flagWriteSeenAt(std::uint32_t read) { return notesOf(read).flagWrite; }
  void noteContest(std::uint32_t instruction, Level level) {
    std::uint8_t& levels = notesOf(instruction).contested;
    if ((levels & bitOf(level)) == 0) seen_.contested[level].insert(instruction);
    levels |= bitOf(level);
  }

  // From now on the observation has the landmarks, past and to come.
  void showLandmarks();
  // Empty for kNone.
  DeviceStack stackAt(std::uint32_t site) const;

 private:
  struct Notes {
    FlagWrite flagWrite;
    std::uint8_t landmarks = 0;  // a bit for each kind
    std::uint8_t contested = 0;  // and each level
  };

  static std::uint8_t bitOf(auto member) { return 1U << static_cast<unsigned>(member); }

  Notes& notesOf(std::uint32_t site) {
    if (site >= notes_.size()) notes_.resize(site + 1);
    return notes_[site];
  }
  std::vector<Trail>& trailsOf(const Block& block) {
    if (recent_.first != &block) recent_ = {&block, &trails_[&block]};
    return *recent_.second;
  }
  void addLandmark(Landmark::Kind kind, std::uint32_t site);
  void showBranches();

  const Kernel& kernel_;
  const CallSites& sites_;
  Observation& seen_;
  std::unordered_map<const Block*, std::vector<Trail>> trails_;
  std::pair<const Block*, std::vector<Trail>*> recent_{};
  std::vector<Notes> notes_;  // by site
  std::vector<std::pair<Landmark::Kind, std::uint32_t>> unshown_;
  bool shows_ = false;
};

}  // namespace rewarp::cpu
