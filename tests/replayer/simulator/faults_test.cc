#include "tests/replayer/simulator/ptx.h"

namespace rewarp::cpu {
namespace {

constexpr std::string_view kHeapCalls = R"(
  .extern .func (.param .b64 result) malloc(.param .b64 size);
  .extern .func free(.param .b64 address);)";
constexpr std::string_view kAllocate = R"(
  .param .b64 word, given2; st.param.b64 [word], 24; call (given2), malloc, (word); ld.param.b64 %rd1, [given2];
  st.param.b64 [word], %rd1;)";

std::string faultOf(std::string_view body, std::string_view before = "", const TestDevice::Shape& shape = {}) {
  return messageOf<Fault>(moduleWith(body, before), shape);
}

TEST(CpuFault, NamesBlockThreadAddressAllocationAndLine) {
  EXPECT_EQ(faultOf(".loc 1 12 3\n st.global.u32 [mine+3900], 1;", ".file 1 \"scale.cu\"", {.blocks = 2}),
            "illegal write of 4 bytes at 0x7f0000001000, 0 bytes past the end of the allocation of 4096 bytes at "
            "0x7f0000000000, by block (1,0,0), thread (17,0,0), at scale.cu:12");
}

TEST(CpuFault, NamesTheProgramsLineAndNotTheToolkits) {
  EXPECT_SAYS(faultOf(".loc 1 7 1\n .loc 2 99 1, function_name f, inlined_at 1 7 1\n trap;",
                      ".file 1 \"own.cu\"\n .file 2 \"/opt/cuda/include/atomic.h\""),
              "at own.cu:7");
}

TEST(CpuFault, NamesAFileAsItIsSpelledAndNotAsPtxEscapesIt) {
  EXPECT_SAYS(faultOf(".loc 1 7 1\n trap;", R"(.file 1 "\346\234\215-\303\251/\"k\".cu")"), "at 服-é/\"k\".cu:7");
}

TEST(CpuFault, EachSpaceHasItsBounds) {
  EXPECT_SAYS(faultOf("ld.global.u32 %r1, [mine+-4];"), "4 bytes before the allocation");
  EXPECT_SAYS(faultOf("ld.global.u32 %r1, [0];"), "illegal read of 4 bytes at 0x0");
  EXPECT_SAYS(faultOf("atom.global.add.u32 %r1, [mine+4096], 1;"), "illegal write of 4 bytes");
  EXPECT_SAYS(faultOf("ld.global.u32 %r1, [table+8];", ".global .u32 table[2];"), "the variable table of 8 bytes");
  EXPECT_SAYS(faultOf(".shared .u32 tile[4]; st.shared.u32 [tile+16], 1;"),
              "at byte 16 of 16 of shared memory, which ends with the array tile");
  EXPECT_SAYS(faultOf("st.shared.u32 [more+64], 1;", ".extern .shared .u32 more[];", {.sharedBytes = 64}),
              "at byte 64 of 64 of shared memory");
  EXPECT_SAYS(faultOf(".local .u32 own[4]; ld.local.u32 %r1, [own+16];"), "at byte 16 of 16 of local memory");
  EXPECT_SAYS(faultOf("ld.param.u32 %r1, [given+8];"), "at byte 8 of 8 of the parameters");
  EXPECT_SAYS(faultOf(".shared .align 16 .u32 tile[4]; cp.async.ca.shared.global [tile], [buffer+4096], 16;"),
              "illegal read of 16 bytes");
}

TEST(CpuFault, AnAccessMustBeAligned) {
  EXPECT_SAYS(faultOf("ld.global.v2.u32 {%r1, %r2}, [mine];"), "misaligned read of 8 bytes at 0x7f0000000004");
}

TEST(CpuFault, IdleLanesDoNotFault) {
  const Bytes guarded = moduleWith("setp.lt.u32 %p1, thread, 2; @%p1 st.global.u32 [mine+4088], 1; st.u32 [mine], 7;");
  EXPECT_EQ(wordsAfter(guarded, 2), (Words{7, 7}));
}

TEST(CpuFault, HeapBlocksAreAllocations) {
  const auto after = [](const char* body) { return faultOf(std::string(kAllocate) + body, kHeapCalls); };
  EXPECT_SAYS(after("st.u32 [%rd1+24], 1;"), "0 bytes past the end of the heap block of 24 bytes");
  EXPECT_SAYS(after("call free, (word); ld.u32 %r1, [%rd1+4];"), "4 bytes into the freed heap block");
  EXPECT_SAYS(after("call free, (word); call free, (word);"), "a free of");
}

TEST(CpuFault, EndlessRecursionOverflowsTheStack) {
  EXPECT_SAYS(faultOf("call again;", ".func again() { call again; ret; }"), "a stack of over 512 KiB");
}

TEST(CpuFault, ACallNeedsAFunction) {
  EXPECT_SAYS(faultOf("kind: .callprototype _ (); call buffer, (), kind;"), "a call to 0x7f0000000000, which is no");
}

}  // namespace
}  // namespace rewarp::cpu
