#pragma once

#include <functional>

#include "format/model/collectives.h"

namespace rewarp {

// Where the ranks of a job take their snapshots, so that their windows start at one cut. They cannot ask each other,
// and their clocks tell nothing of where in the program they are. But they all count the same collectives.
//
// A snapshot is due before each call whose number is a multiple of a period: the largest power of two of calls that
// fits into a window, at the rate since the last snapshot. Two ranks may come to periods of which one is twice the
// other. Each trace keeps two snapshots, so they then still have one in common.
//
// A pipeline may have no collective, and its stages make different numbers of sends and receives. There the messages of
// a process's first channel are counted instead.
class JobCuts {
 public:
  // Counts the work, and first calls `cut` if a snapshot is due. `usedShare` is that of the window since the last.
  void count(Collectives::Reader work, double usedShare, const std::function<void()>& cut);
  void noteSnapshot();
  // Whether there were such calls since the last snapshot.
  bool isInUse() const { return collectives_.isRunning() || messages_.isRunning(); }

 private:
  struct Counter {
    std::uint64_t count = 0;
    std::uint64_t atSnapshot = 0;

    bool isRunning() const { return count > atSnapshot; }
    bool isDueWithin(std::uint64_t calls, double usedShare) const;
  };
  using ChannelOfRank = std::tuple<std::uint32_t, Collective::Kind, std::uint32_t>;  // communicator, direction and peer

  Counter collectives_;
  Counter messages_;
  std::optional<ChannelOfRank> firstChannel_;
};

}  // namespace rewarp
