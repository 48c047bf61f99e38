// The words are those that NCCL 2.28.9 gave its kernels for four ranks, and the chunks those that its sums showed.
#include <gtest/gtest.h>

#include "recorder/capture/collectives/ring_layouts.h"

namespace rewarp {
namespace {

using Words = std::vector<std::uint64_t>;

constexpr std::uint64_t kBuffer = 0x7fda'62a0'0000;

std::optional<RingLayout> layoutIn(const Words& words, std::uint64_t count, std::uint64_t buffer = kBuffer) {
  Draft<Collective> call;
  call.root().setType(Collective::Type::FLOAT32);
  call.root().setCount(count);
  call.root().setSend(buffer);
  call.root().setReceive(buffer);
  return findRingLayout({reinterpret_cast<const std::uint8_t*>(words.data()), words.size() * 8}, call.reader());
}

Words parametersOf(std::uint64_t head, const Words& numbers) {
  Words words = {0x7fda83c00000, 3, 0xffffffff00000000, 0, 0x4002088000, 1, head, kBuffer, kBuffer, 0, 0, 0, 0};
  words.insert(words.end(), numbers.begin(), numbers.end());
  return words;
}

// The size of the first and the last chunk of each loop.
Words loopsOf(const std::optional<RingLayout>& layout, std::uint64_t count) {
  Words sizes;
  std::uint64_t next = 0;
  layout.value_or(RingLayout::ofOneLoop(count)).forEachChunk(count, 4, 4, [&](Range elements, std::uint32_t last) {
    EXPECT_EQ(std::exchange(next, elements.end), elements.begin);
    if (last == 0 || last == 3) sizes.push_back(elements.size());
  });
  EXPECT_EQ(next, count);
  return sizes;
}

TEST(RingLayout, EachProtocolsChunksAreThoseOfNccl) {
  const auto loops = [](std::uint64_t head, const Words& numbers, std::uint64_t count) {
    return loopsOf(layoutIn(parametersOf(head, numbers), count), count);
  };
  EXPECT_EQ(loops(0x40030000, {0x3e9, 0, 0, 0x800}, 1001), (Words{252, 245}));
  EXPECT_EQ(loops(0x40100100, {0x8a00, 0, 0x8771, 0x20000000000800}, 70001),
            (Words{8192, 8192, 640, 640, 8192, 8192, 480, 465}));
  EXPECT_EQ(loops(0x40140100, {0x9f000, 0, 0x9e621, 0x4b0000000012c}, 1300001),
            (Words{144000, 144000, 18816, 18816, 144000, 144000, 18188, 18173}));
  EXPECT_EQ(loops(0x40090100, {0x262800, 0, 0x262341, 0x40000000001000}, 5000001),
            (Words{524288, 524288, 100864, 100864, 524288, 524288, 100564, 100549}));
}

TEST(RingLayout, RingsInTheMiddleAreAlike) {
  EXPECT_EQ(loopsOf(RingLayout{{16, 32, 48}, {64, 64, 64}}, 128), (Words{4, 4, 8, 8, 8, 8, 12, 12}));
}

TEST(RingLayout, OnlyNumbersThatFitTheCallAreTaken) {
  const Words words = parametersOf(0x40100100, {0x8a00, 0, 0x8771, 0x20000000000800});
  EXPECT_TRUE(layoutIn(words, 70001));
  EXPECT_FALSE(layoutIn(words, 70002));
  EXPECT_FALSE(layoutIn(words, 70001, kBuffer + 4));
  EXPECT_FALSE(layoutIn({words.begin(), words.end() - 1}, 70001));
  EXPECT_FALSE((RingLayout{{8, 0, 0}, {0, 0, 0}}.fits(8)));
}

}  // namespace
}  // namespace rewarp
