#pragma once

#include <map>

#include "format/base/range_map.h"
#include "replayer/simulator/values/origin.h"

namespace rewarp::cpu {

// Which bits of global memory are undefined.
//
// Memory that is all defined costs nothing, and memory that is all unwritten one entry. Only where a kernel meets
// undefined bytes is there a page of shadow, which goes again once all its bytes are defined.
class GlobalShadow {
 public:
  static constexpr U64 kPageBytes = 16 * kKiB;

  // The page around an address, or null if it is all defined.
  ShadowBytes* find(U64 address) {
    Cached& cached = cache_[address / kPageBytes % cache_.size()];
    if (cached.number != address / kPageBytes) cached = {address / kPageBytes, load(address / kPageBytes)};
    return cached.page;
  }
  // To put undefined bytes there. Null for memory that is exempt, or if there is no room.
  ShadowBytes* make(U64 address);

  void define(Range range);
  void markUnwritten(Range range);
  // Its bytes change in ways that are not seen here, so they are defined whatever is stored.
  void exempt(Range range);
  void forget(Range range);
  // Unless it `keepsUnwritten`, only bytes that a kernel has stored stay undefined.
  void copy(U64 to, Range from, bool keepsUnwritten);
  void dropDefinedPages();

  // By rising address: each page that meets the range, and to which a kernel has stored undefined bytes.
  template <class Visit>
  void forEachStoredPage(Range range, Visit visit) const {
    for (auto at = pages_.lower_bound(range.begin / kPageBytes); at != pages_.end(); ++at) {
      if (at->first * kPageBytes >= range.end) return;
      if (at->second.hasOrigins()) visit(at->first * kPageBytes, at->second);
    }
  }
  // Whether bytes were taken for defined, for want of room, since the last call.
  bool takeLoss() { return std::exchange(hasLost_, false); }

 private:
  struct Cached {
    U64 number = UINT64_MAX;
    ShadowBytes* page = nullptr;
  };

  ShadowBytes* load(U64 number);
  ShadowBytes* add(U64 number);
  void assign(Range range, bool isUnwritten);
  void copyFromPage(U64 to, const ShadowBytes& page, Range offsets, bool keepsUnwritten);

  std::map<U64, ShadowBytes> pages_;
  RangeMap<bool> unwritten_;  // it counts only where there is no page
  RangeMap<bool> exempt_;
  std::array<Cached, 64> cache_;
  std::vector<U64> used_;  // pages, since the last were dropped
  bool hasLost_ = false;
};

}  // namespace rewarp::cpu
