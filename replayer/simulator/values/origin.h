// What is known of a value besides its bits: which of them are undefined, and where those came from.
#pragma once

#include <vector>

#include "format/base/bytes.h"
#include "replayer/simulator/instructions/lanewise.h"

namespace rewarp::cpu {

// From the top: a set of causes, so that two origins show without a look-up whether they differ in that; the number of
// a record; and whether anything has been computed from the value, or it has only been moved.
using Origin = U32;
constexpr Origin kComputed = 1;
constexpr unsigned kSetShift = 22;
constexpr U32 kMostRecords = 1U << (kSetShift - 1);
constexpr Origin kUnread = 0;  // of bytes or a register that nothing has written, until something reads them
constexpr Origin kNoOrigin = UINT32_MAX;

constexpr Origin makeOrigin(U32 set, U32 record) { return set << kSetShift | record << 1; }
constexpr U32 causeSetOf(Origin origin) { return origin >> kSetShift; }
constexpr U32 recordOf(Origin origin) { return origin >> 1 & (kMostRecords - 1); }

// Of one register. A lane that is not among `lanes` has no bits, and kNoOrigin.
struct RowShadow {
  RowShadow() { origins.fill(kNoOrigin); }

  Row<U64> bits{};
  Row<Origin> origins;
  Mask lanes = 0;
};

// Of some memory. The origin of a defined byte means nothing.
class ShadowBytes {
 public:
  void reset(std::size_t size, U8 value) {
    bits.assign(size, value);
    origins_.clear();
  }
  void growTo(std::size_t size, U8 value) {
    bits.resize(size, value);
    if (hasOrigins()) origins_.resize(size);
  }
  void markUnwritten(std::size_t at, std::size_t size) {
    std::memset(bits.data() + at, UINT8_MAX, size);
    if (hasOrigins()) std::fill_n(origins_.data() + at, size, kUnread);
  }

  // Most memory is only ever unwritten or defined, and needs none.
  bool hasOrigins() const { return !origins_.empty(); }
  Origin originAt(std::size_t at) const { return hasOrigins() ? origins_[at] : kUnread; }
  void set(std::size_t at, U8 undefined, Origin origin) {
    bits[at] = undefined;
    if (undefined == 0 || (origin == kUnread && !hasOrigins())) return;
    origins_.resize(bits.size());
    origins_[at] = origin;
  }

  std::vector<U8> bits;

 private:
  std::vector<Origin> origins_;
};

inline bool areZero(const U8* bytes, std::size_t size) {
  U64 any = 0;
  std::size_t at = 0;
  for (; at + sizeof any <= size; at += sizeof any) any |= loadUnaligned<U64>(bytes + at);
  for (; at < size; ++at) any |= bytes[at];
  return any == 0;
}

}  // namespace rewarp::cpu
