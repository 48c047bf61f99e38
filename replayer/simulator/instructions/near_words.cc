// Most loads and stores are plain ones of a word, and eight lanes in a row tend to stay within eight words: side by
// side, in a row of a tile, or all at one. These handlers move each such octet as one vector.
#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/instructions/lanewise.h"
#include "replayer/simulator/instructions/loads_and_stores.h"
#include "replayer/simulator/machine/octets.h"

namespace rewarp::cpu {
namespace {

constexpr U32 kWordSize = sizeof(U32);

struct NearWords {
  Octet steps[kOctets];  // bytes from the octet's first lane
  U64 firsts[kOctets];   // bytes from the start of the window
  Window window;
};

// Wide addresses are of global memory, and narrow ones of the block's own shared memory. Idle lanes must fit too.
template <class Address, Use Direction>
REWARP_VECTOR_PART bool findNearWords(Warp& warp, const Instruction& instruction, NearWords& near) {
  constexpr bool kGlobal = std::is_same_v<Address, U64>;
  const Machine& machine = warp.grid.machine;
  if (!machine.accessObservers.empty() && (Direction == Use::Write || machine.observesLoads)) return false;
  const Window window = near.window = kGlobal ? machine.memory.lastFound(hintOf(instruction))
                                              : Window{0, warp.block.shared.size(), warp.block.shared.data()};
  if (kGlobal && (window.size < sizeof(Octet) || window.begin % kWordSize != 0)) return false;
  if (kGlobal && Direction == Use::Write && isOnHost(window.begin, window.bytes)) return false;  // a live host's

  const Row<Address>& row = warp.read<Address>(instruction[0]);
  const Address shift = instruction.immediate - window.begin;
  U64 highest = 0;
  U64 anyBits = 0;
  Octet astray{};
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kOctets; ++i) {
    const Address* addresses = &row[i * kOctetLanes];
    anyBits |= near.firsts[i] = static_cast<Address>(addresses[0] + shift);
    highest = std::max(highest, near.firsts[i]);
    if constexpr (kGlobal) {
      const __m256i first = _mm256_set1_epi64x(static_cast<S64>(addresses[0]));
      const auto a = Octet(__m256i(loadOctet(addresses)) - first);
      const auto b = Octet(__m256i(loadOctet(addresses + 4)) - first);
      astray |= (a | b) & Octet{0, ~0U, 0, ~0U, 0, ~0U, 0, ~0U};
      near.steps[i] = __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14);
    } else {
      near.steps[i] = loadOctet(addresses) - addresses[0];
    }
    astray |= Direction == Use::Write ? near.steps[i] ^ lanesOfOctet(0) * kWordSize
                                      : near.steps[i] & ~((kOctetLanes - 1) * kWordSize);
  }
  return isZero(astray) && highest <= window.size - sizeof(Octet) && anyBits % kWordSize == 0;
}

// False if the general handler must do it all, and tell the race detector too.
template <class Address, Use Direction>
REWARP_VECTOR_PART bool tellRaceDetector(Warp& warp, const Instruction& instruction, Mask lanes,
                                         const NearWords& near) {
  if (near.window.size > INT32_MAX || raceDetectorOf(warp).givesStaleValues()) return false;
  alignas(Octet) Row<U32> offsets;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kOctets; ++i)
    storeOctet(&offsets[i * kOctetLanes], near.steps[i] + static_cast<U32>(near.firsts[i]));
  const U64 base = std::is_same_v<Address, U64> ? near.window.begin : RaceDetector::placeInShared(warp.block, 0);
  const Mask byLane = raceDetectorOf(warp).accessWarpWide(warp, instruction,
                                                          {base, offsets, lanes, kWordSize, Direction == Use::Write});
  if (byLane == 0) [[likely]]
    return true;
  Row<U32> values = warp.read<U32>(instruction[1]);
  moveByLane(warp, instruction, byLane, kWordSize, Direction, reinterpret_cast<U8*>(values.data()));
  return true;
}

// Under AVX-512 two octets go in one store, since whatever reads the row next loads them as one.
template <bool Avx512>
REWARP_VECTOR_PART void loadNearWords(const NearWords& near, Mask lanes, Row<U32>& row) {
  Octet values[kOctets];
#pragma GCC unroll 4
  for (unsigned i = 0; i < kOctets; ++i) {
    const Octet words = loadOctet(near.window.bytes + near.firsts[i]);
    values[i] = Octet(_mm256_permutevar8x32_epi32(__m256i(words), __m256i(near.steps[i] / kWordSize)));
  }
  if (lanes != kAllLanes) {
#pragma GCC unroll 4
    for (unsigned i = 0; i < kOctets; ++i) values[i] = isIdle(lanes, i) ? octetOf(row, i) : values[i];
  }
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kOctets; i += Avx512 ? 2 : 1) {
    if constexpr (Avx512) {
      const auto both =
          __builtin_shufflevector(values[i], values[i + 1], 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
      std::memcpy(&row[i * kOctetLanes], &both, sizeof both);
    } else {
      storeOctet(&row[i * kOctetLanes], values[i]);
    }
  }
}

// No other thread writes this memory, so idle lanes may put back what is there.
REWARP_VECTOR_PART void storeNearWords(const NearWords& near, Mask lanes, const Row<U32>& row) {
#pragma GCC unroll 4
  for (unsigned i = 0; i < kOctets; ++i) {
    U8* const to = near.window.bytes + near.firsts[i];
    storeOctet(to, lanes == kAllLanes ? octetOf(row, i) : isIdle(lanes, i) ? loadOctet(to) : octetOf(row, i));
  }
}

template <class Address, Use Direction, bool Avx512, bool Watched>
REWARP_VECTOR_PART void move(Warp& warp, const Instruction& instruction, Mask lanes) {
  NearWords near;
  if (!findNearWords<Address, Direction>(warp, instruction, near) ||
      (Watched && !tellRaceDetector<Address, Direction>(warp, instruction, lanes, near))) [[unlikely]] {
    return Direction == Use::Read ? loadAnyWords(warp, instruction, lanes) : storeAnyWords(warp, instruction, lanes);
  }
  if constexpr (Direction == Use::Read) {
    loadNearWords<Avx512>(near, lanes, warp.rowToWrite<U32>(instruction[1]));
  } else {
    storeNearWords(near, lanes, warp.read<U32>(instruction[1]));
    warp.noteStore();
  }
}

template <class Address, Use Direction, bool Avx512>
REWARP_VECTOR void moveWatched(Warp& warp, const Instruction& instruction, Mask lanes) {
  move<Address, Direction, Avx512, true>(warp, instruction, lanes);
}

// Apart, so that the usual case needs no stack frame.
template <Handler Run>
[[gnu::noinline]] void outOfLine(Warp& warp, const Instruction& instruction, Mask lanes) {
  Run(warp, instruction, lanes);
}

template <class Address, Use Direction, bool Avx512>
REWARP_VECTOR void moveNearWords(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr Handler kWatched =
      Avx512 ? withAvx512<moveWatched<Address, Direction, Avx512>> : moveWatched<Address, Direction, Avx512>;
  if (isWatched(warp)) return outOfLine<kWatched>(warp, instruction, lanes);
  move<Address, Direction, Avx512, false>(warp, instruction, lanes);
}

template <class Address>
Handler handlerFor(Use use) {
  if (use == Use::Write) return moveNearWords<Address, Use::Write, false>;
  return usesAvx512() ? withAvx512<moveNearWords<Address, Use::Read, true>> : moveNearWords<Address, Use::Read, false>;
}

}  // namespace

Handler nearWordsHandler(const AddressOperand& address, Use use) {
  if (address.base.width == Width::Narrow) return address.space == Space::Shared ? handlerFor<U32>(use) : nullptr;
  return address.space == Space::Global || address.space == Space::Generic ? handlerFor<U64>(use) : nullptr;
}

}  // namespace rewarp::cpu
