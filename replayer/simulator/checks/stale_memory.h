#pragma once

#include "replayer/simulator/checks/causality.h"

namespace rewarp::cpu {

// Gives a launch's loads the older values that the PTX memory model allows.
//
// Memory itself always holds the newest value. For each 16 bytes this keeps the last few writes in their coherence
// order, each with the bytes that it replaced. A thread must see a write that precedes it in causality order, or that a
// read which precedes it has observed. It may miss any later one: those are then undone in a copy, and the load
// acquires only what the flag held at that point. In the same way a strong store may take its place before writes that
// its thread need not have seen. An atomic always works on the newest value.
//
// So every outcome of the model can be reached but those in which a load gets a value that is stored later in the run.
// Whatever this forgets is seen by all, which is allowed too. A write cannot be missed often, so every wait ends.
class StaleMemory {
 public:
  struct Access {
    PastAccess who{};
    Range place;
    bool inShared = false;
    bool updates = false;
    bool waits = false;                    // it is in a loop that waits for the word to change
    const std::uint8_t* bytes = nullptr;   // the newest
    const std::uint8_t* stored = nullptr;  // what it will write, if that is known
  };

  StaleMemory(Causality& causality, std::uint64_t seed, std::uint64_t boundBytes)
      : causality_(causality), seed_(seed), mostHistories_(boundBytes / kBytesOfHistory) {}

  // Before the access acquires or releases. Returns the bytes that it must use in place of memory's, or null.
  std::uint8_t* begin(const Warp& warp, unsigned lane, const Access& access);
  void end();
  void forget(Range places);
  // False if no load has missed a write since the last call.
  bool forgetAll();

 private:
  static constexpr std::uint64_t kLineBytes = 16;
  static constexpr std::uint64_t kBytesOfHistory = 1024;
  using LineBytes = std::array<std::uint8_t, kLineBytes>;

  struct Write {
    PastAccess who{};
    Range place;
    bool updates = false;
    LineBytes before{};
    Causality::Flag flagBefore{};
    std::vector<PastAccess> readers{};
    std::uint32_t passes = 0;
    std::uint64_t lastPass = 0;
  };
  using History = std::vector<Write>;
  // The flag of an earlier write stands in for the newest until `end`.
  struct Detour {
    std::uint64_t place = 0;
    Causality::Flag newest;
    Write* next = nullptr;  // of a store: the write that it came before
  };

  void countInstruction(const PastAccess& who);
  bool mustSee(const Write& write, const Warp& warp, unsigned lane, const Access& access);
  History::iterator firstMissed(History& history, const Warp& warp, unsigned lane, const Access& access);
  std::uint8_t* load(History& history, History::iterator missed, const Access& access);
  std::uint8_t* store(History& history, History::iterator missed, const Access& access);
  LineBytes& spareLine() { return spare_[nextSpare_++ % spare_.size()]; }

  Causality& causality_;
  std::uint64_t seed_;
  std::uint64_t mostHistories_;
  std::map<std::uint64_t, History> histories_;  // by the place of the line
  std::optional<Detour> detour_;
  bool hasMissed_ = false;
  // The lanes of one instruction get one draw, so that those which may agree do.
  std::uint64_t instructions_ = 0;
  PastAccess last_{};
  std::array<LineBytes, kLanes> spare_{};
  std::size_t nextSpare_ = 0;
};

}  // namespace rewarp::cpu
