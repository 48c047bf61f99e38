// What the GPU engine and its patches share. Each launch that is watched or delayed gets one Probe, in device memory.
#pragma once

#include <cstdint>

namespace rewarp::probe {

// A footprint is a hash table of pages. A page has a bit for each of its units, in each of three planes.
enum Plane : std::uint8_t { kRead, kWritten, kAtomic, kPlanes };
constexpr std::uint32_t kUnitsPerPage = 4096;
constexpr std::uint32_t kWordsPerPlane = kUnitsPerPage / 32;
constexpr std::uint32_t kPages = 1 << 16;
constexpr std::uint32_t kLineShift = 7;
constexpr std::uint32_t kLongestSearch = 64;
constexpr std::uint32_t kWatches = 8;
constexpr std::uint32_t kHolds = 8;
constexpr std::uint32_t kStakes = 32;
constexpr std::uint32_t kEnds = 128;
constexpr std::uint32_t kBitsOfEndFilter = 512;
constexpr std::uint32_t kRivals = 251;  // a prime, since the blocks that share bytes often lie a power of two apart
constexpr std::uint64_t kAny = UINT64_MAX;
constexpr std::uint32_t kDelayCounters = 4096;

struct alignas(16) Page {
  std::uint32_t bits[kPlanes][kWordsPerPlane];
};

struct Claim {
  std::uint64_t page;  // its number, plus one
  std::uint64_t slot;
};

struct Table {
  unsigned long long owners[kPages];  // as in Claim
  Claim claims[kPages];
  Page pages[kPages];
};

// The first thread that did something.
struct FirstAccess {
  unsigned long long pc;  // 0 until then
  std::uint32_t block[3];
  std::uint32_t thread[3];
};

enum class Unit : std::uint8_t { Block, Warp, Lane };

struct Hold {
  std::uint64_t block;
  std::uint64_t warp;
};

// Bytes that some blocks use. Any block that conflicts with that use is a rival.
struct Stake {
  std::uint64_t begin;
  std::uint64_t end;
  bool isWritten;
};

struct Locator;

struct alignas(16) Probe {
  Locator* locator;         // or null
  Table* table;             // or null
  std::uint32_t onlyLines;  // nothing but a footprint in lines is wanted, which has a short path
  std::uint32_t unitShift;  // a unit has 2^n bytes
  std::uint32_t claimed;
  std::uint32_t overflowed;

  // Of blocks that end within a line, where a footprint in lines cannot tell whether an access stayed inside.
  std::uint32_t endCount;
  std::uint32_t endFilter[kBitsOfEndFilter / 32];  // a bit for each of those lines, modulo their count
  std::uint64_t ends[kEnds];
  std::uint8_t passedEnds[kEnds][2];  // by a read, and by a write

  std::uint32_t watchCount;
  std::uint64_t watches[kWatches];
  FirstAccess firstAccesses[kWatches][2];  // a read, and a write

  std::uint32_t stakeCount;
  Stake stakes[kStakes];
  unsigned long long rivals[kRivals];  // by block number modulo their count: the complement of the lowest, or 0

  std::uint64_t delaySites;  // bit n: the instructions whose index is n modulo 64
  std::uint64_t delaySeed;
  Unit delayUnit;
  std::int64_t delayCycles;
  std::uint32_t holdCount;  // if not 0, these are delayed whatever the seed says
  Hold holds[kHolds];
  unsigned long long firstDelayNs;
  std::uint64_t entry;  // the kernel's address
  FirstAccess delayed;
  std::uint32_t delays[kDelayCounters];
};

// Notes the ends whose line the access touches behind them.
constexpr void passEnds(Probe& probe, std::uint64_t address, std::uint32_t size, bool writes) {
  for (std::uint32_t i = 0; i < probe.endCount; ++i) {
    const std::uint64_t end = probe.ends[i];
    if (address + size > end && address >> kLineShift <= end >> kLineShift) probe.passedEnds[i][writes] = 1;
  }
}

// Neighbouring pages get neighbouring slots, so that the host fetches them in few copies.
constexpr std::uint32_t slotOf(std::uint64_t page, std::uint32_t attempt) {
  return (page + attempt * ((page >> 16) * 2654435761U | 4099U)) % kPages;
}

}  // namespace rewarp::probe
