#pragma once

#include "replayer/core/program.h"

namespace rewarp {

struct OperationRace {
  WorkKey first;
  WorkKey second;
  Touch firstTouch{};
  Touch secondTouch{};
  Range bytes;
  bool early = false;         // the graph puts the second behind the first, but CUDA lets it start sooner
  bool needsSymptom = false;  // the bytes are a guess; a baseline also sets it where flags order the two

  void swapSides() {
    std::swap(first, second);
    std::swap(firstTouch, secondTouch);
  }
};

inline bool isAtomic(Touch touch) { return touch == Touch::ATOMIC_READ || touch == Touch::ATOMIC_WRITE; }

inline bool writes(Touch touch) {
  return touch == Touch::WRITE || touch == Touch::ATOMIC_WRITE || touch == Touch::EARLY_WRITE ||
         touch == Touch::EARLY_ATOMIC_WRITE;
}

// Visits the conflicts that the program's graph leaves unordered. Of earlier work with the same site and footprint,
// only the newest is paired with each later one, so that a loop costs no more than its length. Returns the launches
// whose coarse footprints take part.
std::set<WorkKey> forEachOperationRace(const Program& program, const Footprints& seen,
                                       const std::function<void(const OperationRace&)>& visit);

}  // namespace rewarp
