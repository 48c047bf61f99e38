#include "tests/replayer/simulator/ptx.h"
#include "tests/support.h"

namespace rewarp::cpu {
namespace {

std::string refusalOf(std::string_view body, std::string_view before = "") {
  return messageOf<Error>(moduleWith(body, before));
}

Bytes builtImage(const std::string& name) { return readWhole(REWARP_BUILT_TESTS "/images/" + name); }

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST(CpuModule, TakesPtxFromEveryKindOfImage) {
  for (const char* name : {"plain.fatbin", "zstd.fatbin", "lz4.fatbin", "lines.ptx", "lines.cubin", "lines.fatbin"}) {
    EXPECT_EQ(wordsAfter(builtImage(name), 4), (Words{0, 1, 4, 9})) << name;
  }
}

TEST(CpuModule, TakesThePtxOfSm90aOverThatOfSm90) {
  for (const std::string name : {"exact.fatbin", "exact_cubin.fatbin", "lines.cubin", "zstd.fatbin"}) {
    TestDevice context(builtImage(name));
    context.launch("features", {1, 128});
    context.finish();
    EXPECT_EQ(context.words(1), Words{name != "zstd.fatbin"}) << name;
  }
}

TEST(CpuModule, SourceLinesComeFromPtxOrFromACubinsTables) {
  for (const char* name : {"lines.ptx", "lines.cubin", "lines.fatbin"}) {
    EXPECT_SAYS(messageOf<Fault>(builtImage(name), {9, 128}), "squares.cu:5") << name;
    TestDevice context(builtImage(name));
    context.launch("stray", {});
    try {
      context.finish();
      ADD_FAILURE() << name;
    } catch (const Fault& fault) {
      EXPECT_EQ(fault.site.line, 12U) << name;
    }
  }
}

TEST(CpuModule, AKernelWithoutPtxIsRefusedWithTheWayOut) {
  EXPECT_SAYS(messageOf<Error>(builtImage("bare.cubin")), "kernel k: it has no PTX for this GPU. Use --engine gpu, or");
  EXPECT_SAYS(messageOf<Error>(builtImage("bare.cubin")), "with PTX for sm_90 or older");
}

TEST(CpuModule, WhatTheEngineLacksIsNamed) {
  EXPECT_EQ(refusalOf("levitate.sync.aligned;"),
            "the CPU engine cannot run the kernel k: it has the instruction levitate.sync.aligned. Use --engine gpu");
  EXPECT_SAYS(refusalOf("tcgen05.fence::before_thread_sync;"),
              "tcgen05 instructions, whose results and races cannot be");
  EXPECT_SAYS(refusalOf("tex.1d.v4.s32.s32 {%r1,%r2,%r3,%r4}, [old, {%r1}];", ".global .texref old;"),
              "a texture or surface reference");
  EXPECT_SAYS(refusalOf("add.wild.u32 %r1, %r1, 1;"), "instruction add.wild.u32.");
  EXPECT_SAYS(refusalOf("call elsewhere;", ".extern .func elsewhere();"), "it calls elsewhere, which has no PTX");
}

TEST(CpuModule, AKernelIsDecodedOnlyWhenItIsUsed) {
  EXPECT_EQ(wordsAfter(moduleWith("st.u32 [mine], 3;", ".entry other() { levitate; }"), 1), Words{3});
}

TEST(CpuModule, MalformedPtxSaysWhatIsWrong) {
  EXPECT_SAYS(refusalOf("bra nowhere;"), "it branches to nowhere, which is no label");
  EXPECT_SAYS(refusalOf("mov.u32 %r9, 1;"), "it writes to %r9, which is no register");
  EXPECT_SAYS(refusalOf("mov.u32 %r1 1;"), "has \"1\" where \";\" should be");
  EXPECT_SAYS(refusalOf("{"), "a brace is not closed");
  EXPECT_SAYS(refusalOf("", ".global .u8 two[2] = {1, 2, 3};"), "two has too many values");
}

TEST(CpuModule, LimitsAreRefusedAtOnce) {
  EXPECT_SAYS(refusalOf(repeated("{", 100'000) + repeated("}", 100'000)), "it nests over 64 scopes");
  EXPECT_SAYS(refusalOf(".local .b8 own[600000];"), "a frame is over 512 KiB");
  EXPECT_SAYS(refusalOf(".shared .b8 tile[300000]; mov.u32 %r1, tile;"), "over 256 KiB of shared memory");
  EXPECT_SAYS(refusalOf("", ".global .b8 huge[4294967296][4294967296];"), "huge is larger than 64 GiB");
}

TEST(CpuModule, RegistersCostNothingUntilTheyAreUsed) {
  EXPECT_EQ(wordsAfter(moduleWith(".reg .u32 v<4000000000>; mov.u32 v3999999999, 5; st.u32 [mine], v3999999999;"), 1),
            Words{5});
}

TEST(CpuModule, TextMayHaveAByteOrderMarkAndCarriageReturns) {
  Bytes image = {0xEF, 0xBB, 0xBF};
  for (const std::uint8_t byte : moduleWith("// a remark\n\n /* another */ st.u32 [mine], 0x2A;")) {
    if (byte == '\n') image.push_back('\r');
    image.push_back(byte);
  }
  EXPECT_EQ(wordsAfter(image, 1), Words{42});
}

}  // namespace
}  // namespace rewarp::cpu
