#include "replayer/job/sharing/relocation.h"

#include <gtest/gtest.h>

#include "format/base/error.h"

namespace rewarp {
namespace {

constexpr Range kHighBuffer{0x7f12'0000'0000, 0x7f12'0000'1000};
constexpr Range kLowBuffer{0x3'0200'0000, 0x3'0220'0000};

Relocation relocationOf(std::initializer_list<Range> ranges, RangeMap<bool>& taken) {
  RangeMap<bool> own;
  for (const Range range : ranges) own.assign(range, true);
  return {std::move(own), taken};
}

TEST(Relocation, MemoryMovesOnlyIfItsPlaceIsTaken) {
  RangeMap<bool> taken;
  EXPECT_FALSE(relocationOf({kHighBuffer}, taken).movesAnything());
  const Relocation second = relocationOf({kHighBuffer, kLowBuffer}, taken);
  const std::uint64_t moved = second.address(kHighBuffer.begin);
  EXPECT_NE(moved, kHighBuffer.begin);
  EXPECT_NE(relocationOf({kHighBuffer}, taken).address(kHighBuffer.begin), moved);
  EXPECT_EQ(second.word(kHighBuffer.end), moved + kHighBuffer.size());
  for (const std::uint64_t number : {kHighBuffer.end + 8, kLowBuffer.begin, std::uint64_t{0}})
    EXPECT_EQ(second.word(number), number);
  EXPECT_EQ(second.address(kLowBuffer.begin), kLowBuffer.begin);
}

TEST(Relocation, LowAddressesThatCollideMoveOnlyIfTheyAreFew) {
  RangeMap<bool> taken;
  EXPECT_FALSE(relocationOf({kLowBuffer}, taken).movesLowAddresses());
  const Relocation second = relocationOf({kLowBuffer, kHighBuffer}, taken);
  EXPECT_TRUE(second.movesLowAddresses());
  EXPECT_NE(second.address(kLowBuffer.begin), kLowBuffer.begin);
  EXPECT_EQ(second.word(kLowBuffer.end), second.address(kLowBuffer.begin) + kLowBuffer.size());
  EXPECT_EQ(second.word(kHighBuffer.begin), kHighBuffer.begin);
  EXPECT_THROW(relocationOf({Range::sized(kLowBuffer.begin, kGiB)}, taken), Error);
}

TEST(Relocation, AnImportIsItsExportersMemoryUntilItIsClosed) {
  constexpr std::uint64_t kExported = 0x7e00'0000'0200;
  RangeMap<bool> taken;
  Relocation relocation = relocationOf({}, taken);
  relocation.open(kHighBuffer, kExported);
  Bytes data(4);
  append(data, bytesOf(kHighBuffer.begin));
  EXPECT_FALSE(relocation.words(data));
  EXPECT_TRUE(relocation.words(data, 4));
  EXPECT_EQ(loadUnaligned<std::uint64_t>(&data[4]), kExported);
  EXPECT_TRUE(relocation.close(kHighBuffer.begin));
  EXPECT_EQ(relocation.word(kHighBuffer.begin), kHighBuffer.begin);
}

}  // namespace
}  // namespace rewarp
