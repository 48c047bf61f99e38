#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define REWARP_ON_BOTH __host__ __device__
#else
#define REWARP_ON_BOTH
#endif

// How NaNs and infinities are counted or replaced, on a GPU and on the host. All of it works on bits, so one loop
// serves every type.
namespace rewarp::float_scan {

constexpr const char* kKernel = "rewarpScanFloats";
constexpr unsigned kThreads = 256;
constexpr std::uint32_t kBytesOfJob = 128 * 1024;

// In the order of `FloatClass`.
constexpr unsigned kNan = 0;
constexpr unsigned kPlusInfinity = 1;
constexpr unsigned kMinusInfinity = 2;
constexpr unsigned kFinite = 3;

struct Format {
  std::uint64_t sign;
  std::uint64_t leastNonFinite;  // without the sign
  std::uint32_t size;
  bool hasInfinity;

  constexpr unsigned classOf(std::uint64_t bits) const {
    const std::uint64_t magnitude = bits & ~sign;
    if (magnitude < leastNonFinite) return kFinite;
    if (magnitude > leastNonFinite || !hasInfinity) return kNan;
    return (bits & sign) == 0 ? kPlusInfinity : kMinusInfinity;
  }
  // It rises with the number.
  constexpr std::int64_t rankOf(std::uint64_t bits) const {
    const auto magnitude = static_cast<std::int64_t>(bits & (sign - 1));
    return (bits & sign) == 0 ? magnitude : ~magnitude;
  }
  constexpr std::uint64_t bitsOf(std::int64_t rank) const {
    return rank >= 0 ? static_cast<std::uint64_t>(rank) : static_cast<std::uint64_t>(~rank) | sign;
  }
};

struct Tally {
  std::uint32_t counts[kFinite];
  std::uint32_t firsts[kFinite];  // offsets in bytes
  std::uint32_t lasts[kFinite];
  std::int64_t least;  // ranks
  std::int64_t greatest;

  static constexpr Tally empty() { return {{}, {UINT32_MAX, UINT32_MAX, UINT32_MAX}, {}, INT64_MAX, INT64_MIN}; }
};

// One for each block of the grid, in pinned memory.
struct Job {
  std::uint64_t address;
  std::uint32_t size;
  std::uint32_t replaced;  // a bit for each class
  std::uint64_t standIn;
  Format format;
  Tally tally;  // of what was there before
};

template <class Bits>
REWARP_ON_BOTH Tally tallyAs(const Job& job, Bits* elements, std::uint32_t thread, std::uint32_t threads) {
  Tally tally = Tally::empty();
  // Apart from the tally, whose arrays a GPU cannot keep in registers.
  std::int64_t least = tally.least;
  std::int64_t greatest = tally.greatest;
  for (std::uint32_t index = thread; index < job.size / sizeof(Bits); index += threads) {
    const Bits bits = elements[index];
    const unsigned found = job.format.classOf(bits);
    if (found == kFinite) {
      const std::int64_t rank = job.format.rankOf(bits);
      least = rank < least ? rank : least;
      greatest = rank > greatest ? rank : greatest;
    } else {
      tally.lasts[found] = index * sizeof(Bits);
      if (tally.counts[found]++ == 0) tally.firsts[found] = index * sizeof(Bits);
    }
    if ((job.replaced >> found & 1) != 0) elements[index] = static_cast<Bits>(job.standIn);
  }
  tally.least = least;
  tally.greatest = greatest;
  return tally;
}

// One thread's share of the job, whose elements it finds at `elements`.
REWARP_ON_BOTH inline Tally tallyOf(const Job& job, void* elements, std::uint32_t thread, std::uint32_t threads) {
  if (job.format.size == 1) return tallyAs(job, static_cast<std::uint8_t*>(elements), thread, threads);
  if (job.format.size == 2) return tallyAs(job, static_cast<std::uint16_t*>(elements), thread, threads);
  if (job.format.size == 4) return tallyAs(job, static_cast<std::uint32_t*>(elements), thread, threads);
  return tallyAs(job, static_cast<std::uint64_t*>(elements), thread, threads);
}

}  // namespace rewarp::float_scan
