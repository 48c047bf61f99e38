#pragma once

#include <set>

#include "replayer/core/program.h"

namespace rewarp {

// The driver reserves addresses where it is asked to only in units this large, and backs them in smaller ones.
constexpr std::uint64_t kReservationUnit = 32 * kMiB;
constexpr std::uint64_t kBackingUnit = 2 * kMiB;

// What a program asks of a GPU, known before anything runs.
struct Needs {
  // Throws Status::BadFile for memory at impossible addresses.
  explicit Needs(const Program& program);

  std::vector<Range> reservations;
  std::vector<Range> hostIslands;                // pages of registered host memory that lie in no reservation
  std::uint64_t deviceBytes = 0;                 // at the peak
  std::set<std::uint64_t> heldHandles;           // of textures and surfaces, which the driver must not take for itself
  std::map<std::uint32_t, std::int64_t> limits;  // the largest value of each CUlimit
};

}  // namespace rewarp
