// The bits of matrix products are the differential test's business. This has what a GPU cannot be asked.
#include <set>

#include "replayer/simulator/instructions/warp_product.h"
#include "replayer/simulator/machine/kernel.h"
#include "tests/replayer/simulator/ptx.h"

namespace rewarp::cpu {
namespace {

constexpr std::uint64_t kProductBytes = 16 * kKiB;

// Each of the block's first 512 bytes of shared memory holds `byte`, which may use its address `%r1`.
std::string withSharedBytes(std::string_view byte, std::string_view body) {
  return fmt::format(R"(.shared .align 16 .b8 bytes[512];
    mov.u32 %r1, thread;
    more: {} mov.u32 %r3, bytes; add.u32 %r3, %r3, %r1; st.shared.u8 [%r3], %r2;
    add.u32 %r1, %r1, 32; setp.lt.u32 %p1, %r1, 512; @%p1 bra more;
    bar.sync 0; mov.u32 %r3, bytes; mad.lo.u32 %r3, thread, 16, %r3; {})",
                     byte, body);
}

std::uint32_t wordOfBytes(std::uint32_t a, std::uint32_t b, std::uint32_t c, std::uint32_t d) {
  return a | b << 8 | c << 16 | d << 24;
}

// The lines of 16 bytes in which a NaN reaches the sums.
std::set<std::uint64_t> linesThatCount(const WarpProduct& product) {
  std::set<std::uint64_t> lines;
  Bytes shared(kProductBytes);
  for (std::uint64_t at = 0; at < shared.size(); at += kTileLineBytes) {
    std::vector<Tile> sums(product.form.registersOfSums());
    std::fill_n(&shared[at], kTileLineBytes, 0xff);
    product.run(shared, sums);
    std::fill_n(&shared[at], kTileLineBytes, 0);
    if (sums != std::vector<Tile>(sums.size())) lines.insert(at);
  }
  return lines;
}

TEST(CpuProducts, AWarpNamesExactlyTheSharedBytesThatItReads) {
  for (std::uint64_t choice = 0; choice < 16; ++choice) {
    const std::uint64_t layout = choice << 62 | 64ULL << 32 | 24 << 16;
    const bool isTransposed = (choice & 4) != 0;
    const WarpProduct product{.form = {Element::F16, Element::F16, Element::F32, 2, 3, 2},
                              .a = {layout | 2, isTransposed},
                              .b = {layout | 640, isTransposed},
                              .isAInRegisters = (choice & 8) != 0,
                              .warpInGroup = static_cast<std::uint8_t>(choice % 3)};
    std::set<std::uint64_t> named;
    std::uint64_t end = 0;
    product.forEachSharedRange([&](Range range) {
      EXPECT_GT(range.begin, end) << choice;
      for (end = range.begin; end < range.end; end += kTileLineBytes) named.insert(end);
    });
    EXPECT_EQ(named, linesThatCount(product)) << choice;
    EXPECT_EQ(product.sharedEnd(), end) << choice;
  }
}

TEST(CpuProducts, ADescriptorThatLeavesSharedMemoryFaults) {
  const auto messageWith = [](std::uint64_t ofA, std::uint64_t ofB) {
    const std::string body = fmt::format(R"(.shared .align 16 .b8 bytes[256]; st.shared.u8 [bytes], 0;
      wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {{%r1, %r2}}, {}, {}, 0, 1, 1, 0, 0;
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;)",
                                         ofA, ofB);
    return messageOf<Fault>(moduleWith(body), {1, 128});
  };
  const std::uint64_t inside = 8 << 16 | kReservedSharedBytes / kTileLineBytes;
  EXPECT_EQ(messageWith(inside, inside), "nothing went wrong");
  EXPECT_SAYS(messageWith(inside, inside + 1), "illegal read of 16 bytes at byte 256 of 256 of shared memory");
  EXPECT_SAYS(messageWith(inside | 1ULL << 32, inside), "illegal read of 16 bytes");
  EXPECT_SAYS(messageWith(INT64_MAX, inside), "illegal read of 16 bytes");
}

TEST(CpuProducts, FormsThatPtxLacksAreRefused) {
  for (const char* statement : {
           "wgmma.mma_async.sync.aligned.m64n264k16.f16.f16.f16 {%r1, %r2}, %rd1, %rd1, 0, 1, 1, 0, 0;",
           "wgmma.mma_async.sync.aligned.m64n8k32.f16.f16.f16 {%r1, %r2}, %rd1, %rd1, 0, 1, 1, 0, 0;",
           "wgmma.mma_async.sync.aligned.m64n16k16.f16.f16.f16 {%r1, %r2}, %rd1, %rd1, 0, 1, 1, 0, 0;",
           "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r1, %r2}, %rd1, %rd1, 0, 2, 1, 0, 0;",
           "wgmma.mma_async.sync.aligned.m64n8k32.f16.e4m3.e4m3 {%r1, %r2}, %rd1, %rd1, 0, 1, 1, 0, 1;",
           "wgmma.mma_async.sp.sync.aligned.m64n8k32.f16.f16.f16 {%r1, %r2}, %rd1, %rd1, %r3, 2, 0, 1, 1, 0, 0;",
           "mma.sync.aligned.m8n8k16.row.col.s32.s8.s4.s32 {%r1, %r2}, {%r3}, {%r4}, {%r1, %r2};",
           "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32 {%r1, %r2}, {%r3}, {%r4}, {%r1, %r2};",
           "mma.sp.sync.aligned.m8n8k32.row.col.s32.s8.s8.s32 {%r1, %r2}, {%r3}, {%r4, %r4}, {%r1, %r2}, %r5, 0;",
           "wmma.load.a.sync.aligned.col.m8n8k32.s4 {%r1}, [buffer];",
           "ldmatrix.sync.aligned.m16n16.x4.trans.b8 {%r1, %r2, %r3, %r4, %r5, %r6, %r7, %r8}, [buffer];",
       }) {
    EXPECT_SAYS(messageOf<Error>(moduleWith(statement)), "it has the instruction") << statement;
  }
}

// The next three need sm_100, so no recording holds them. The layouts are those that CUTLASS relies on.
TEST(CpuProducts, LdmatrixTransposesBytes) {
  const std::string body = withSharedBytes("shr.u32 %r2, %r1, 8; add.u32 %r2, %r2, %r1;", R"(
    ldmatrix.sync.aligned.m16n16.x2.trans.shared.b8 {%r4, %r5, %r6, %r7}, [%r3];
    st.u32 [mine], %r4; st.u32 [mine+128], %r7;)");
  const Words words = wordsAfter(moduleWith(body), 64);
  EXPECT_EQ(words[0], wordOfBytes(0x00, 0x10, 0x20, 0x30));
  EXPECT_EQ(words[14], wordOfBytes(0x83, 0x93, 0xa3, 0xb3));
  EXPECT_EQ(words[32 + 5], wordOfBytes(0x4a, 0x5a, 0x6a, 0x7a));
}

TEST(CpuProducts, LdmatrixSpreadsPackedElementsOverBytes) {
  const Words words = wordsAfter(moduleWith(withSharedBytes("mov.u32 %r2, %r1;", R"(
    ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64 {%r4}, [%r3];
    ldmatrix.sync.aligned.m8n16.x2.shared.b8x16.b6x16_p32 {%r5, %r6}, [%r3];
    st.u32 [mine], %r4; st.u32 [mine+128], %r6;)")),
                                 64);
  EXPECT_EQ(words[11], wordOfBytes(6, 2, 7, 2));                  // of 0x26, 0x27
  EXPECT_EQ(words[32 + 1], wordOfBytes(0x03, 0x12, 0x18, 0x21));  // of 0x83, 0x84, 0x85
}

TEST(CpuProducts, StmatrixTransposesBytes) {
  const Words words = wordsAfter(moduleWith(withSharedBytes("mov.u32 %r2, 0;", R"(
    mad.lo.u32 %r4, thread, 0x04040404, 0x03020100;
    stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [%r3], {%r4};
    mad.lo.u32 %r3, thread, -12, %r3; ld.shared.u32 %r4, [%r3]; st.u32 [mine], %r4;)")),
                                 32);
  EXPECT_EQ(words[0], wordOfBytes(0x00, 0x10, 0x20, 0x30));
  EXPECT_EQ(words[3 * 4 + 3], wordOfBytes(0x47, 0x57, 0x67, 0x77));
}

}  // namespace
}  // namespace rewarp::cpu
