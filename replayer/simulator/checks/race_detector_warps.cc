// The race detector's fast path: a whole warp's plain access, page by page. It never reports. Where it cannot prove
// that there is no race, it leaves the lanes to the check of each word.
#include <bitset>

#include "replayer/simulator/checks/race_detector.h"
#include "replayer/simulator/machine/octets.h"

namespace rewarp::cpu {
namespace {

// Fills in the offsets, words and lanes of the page that starts at offset `page`.
REWARP_VECTOR_PART void takePage(const Row<std::uint32_t>& offsets, std::uint32_t page, Mask lanes, WarpAccess& part) {
  const __m256i pattern = _mm256_set1_epi32(static_cast<int>(part.wordsAtZero()));
  __m256i inPage[kOctets];
  __m256i low{};
  __m256i high{};
  Mask inside = 0;
#pragma GCC unroll 4
  for (unsigned i = 0; i < kOctets; ++i) {
    const Octet offset = (octetOf(offsets, i) - page) | Octet(isIdle(lanes, i));
    inPage[i] = __m256i(offset);
    inside |= maskOf(Octet(offset / ShadowPage::kBytes == 0), i);
    // A shift by 32 or more gives 0.
    low |= _mm256_sllv_epi32(pattern, __m256i(offset / kWordBytes));
    high |= _mm256_sllv_epi32(pattern, __m256i(offset / kWordBytes - 32));
  }
  const __m256i pairs = _mm256_unpacklo_epi32(low, high) | _mm256_unpackhi_epi32(low, high);
  const __m128i halves = _mm256_castsi256_si128(pairs) | _mm256_extracti128_si256(pairs, 1);
  part.words = halves[0] | halves[1];
  part.lanes = inside;
  const __m256i bytes =
      _mm256_packus_epi16(_mm256_packus_epi32(inPage[0], inPage[1]), _mm256_packus_epi32(inPage[2], inPage[3]));
  storeOctet(part.offsets.data(), Octet(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))));
}

bool lanesOverlap(const WarpAccess& access) {
  if (access.size >= kWordBytes) {
    return std::popcount(access.words) != std::popcount(access.lanes) * std::popcount(access.wordsAtZero());
  }
  std::bitset<ShadowPage::kBytes> starts;
  forEachLane(access.lanes, [&](unsigned lane) { starts[access.offsets[lane]] = true; });
  return static_cast<int>(starts.count()) != std::popcount(access.lanes);
}

// Of two accesses by one warp: whether each lane of `other` touches only what that same lane of the store does, or
// none.
REWARP_VECTOR_PART bool staysInLanes(const WarpAccess& store, const WarpAccess& other) {
  const auto sameOffsets = static_cast<Mask>(_mm256_movemask_epi8(
      _mm256_cmpeq_epi8(__m256i(loadOctet(store.offsets.data())), __m256i(loadOctet(other.offsets.data())))));
  if (store.size == other.size && (other.lanes & ~(store.lanes & sameOffsets)) == 0) return true;
  WordMask strayed = 0;
  forEachLane(other.lanes, [&](unsigned lane) { strayed |= other.wordsOf(lane) & ~store.wordsOf(lane); });
  return store.size >= kWordBytes && (strayed & store.words & other.words) == 0;
}

REWARP_VECTOR_PART bool followsAll(const ShadowPage& page, const WarpAccess& now, const Warp& warp,
                                   Causality& causality) {
  for (const WarpAccess& past : page.possibleConflicts(now)) {
    if ((past.words & now.words) == 0 || (!past.writes && !now.writes)) continue;
    const bool sameBlock = past.block == now.block;
    if (sameBlock && past.time < now.settled) continue;
    if (sameBlock && past.warp == now.warp && (now.writes ? staysInLanes(now, past) : staysInLanes(past, now)))
      continue;
    if (!causality.precedesAllLanes(past, warp)) return false;
  }
  return page.cellsPrecede(now);
}

REWARP_VECTOR_PART bool wasWritten(const ShadowPage& page, const WarpAccess& load) {
  WordMask written = page.wordsWrittenInCells();
  for (const WarpAccess& past : page.possibleConflicts(load)) written |= past.writes ? past.words : 0;
  return (written & load.words) != 0;
}

}  // namespace

void RaceDetector::noteFootprints(const Warp& warp, Ordering ordering, const WarpWideAccess& access) {
  Access run{access.base + access.offsets[firstLane(access.lanes)], 0, access.writes};
  forEachLane(access.lanes, [&](unsigned lane) {
    const std::uint64_t place = access.base + access.offsets[lane];
    if (place - run.place > run.size)
      noteFootprint(warp, lane, ordering, std::exchange(run, {place, 0, access.writes}));
    run.size = std::max(run.size, place + access.size - run.place);
  });
  noteFootprint(warp, firstLane(access.lanes), ordering, run);
}

REWARP_VECTOR Mask RaceDetector::logByPage(const Warp& warp, const Instruction& instruction,
                                           const WarpWideAccess& access) {
  WarpAccess part;
  part.time = causality.now();
  part.settled = warp.block.settledAt;
  part.block = warp.block.number % (1U << PastAccess::kBlockBits);
  part.instruction = indexOf(instruction);
  part.site = warp.callSite(instruction, sites_);
  part.warp = warp.index;
  part.size = access.size;
  part.writes = access.writes;
  if (undefined_ && access.writes) undefined_->noteStore(warp, access.lanes, part.site);
  if (access.writes) history_.trailOf(warp).writesUntil = causality.now() + 1;
  const bool isNonCoherent = undefined_ && instruction.ordering.proxy == Proxy::NonCoherent;
  Mask unproven = 0;
  for (Mask left = access.lanes; left != 0; left &= ~part.lanes) {
    const std::uint64_t place = roundDown(access.base + access.offsets[firstLane(left)], ShadowPage::kBytes);
    takePage(access.offsets, place - access.base, left, part);
    ShadowPage& page = shadow_.pageAt(place);
    if ((part.writes && lanesOverlap(part)) || !followsAll(page, part, warp, causality) ||
        (isNonCoherent && wasWritten(page, part))) {
      unproven |= part.lanes;
    } else {
      shadow_.log(page, place, part);
    }
  }
  return unproven;
}

}  // namespace rewarp::cpu
