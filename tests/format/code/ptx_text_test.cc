#include "format/code/ptx_text.h"

#include "tests/support.h"

namespace rewarp {
namespace {

constexpr std::string_view kPtx = R"(
.extern .entry first(.param .u64 a);
.func (.param .b32 r) inner() { membar.sys; ret; }
.func outer() { { call.uni (r), inner, (); } }
.func other() { trap; }
.visible .entry first(.param .u64 a) .reqntid 64 { call.uni outer, (); exit; }
.visible .entry second() { proto: .callprototype _ (); call %rd1, (), proto; }
.visible .entry third() { exit; }
)";

bool hasWord(std::string_view kernel, std::string_view wanted) {
  bool isThere = false;
  forEachWordOfKernel(kPtx, kernel, [&](std::string_view word) { isThere |= word == wanted; });
  return isThere;
}

TEST(PtxText, TheHeadIsThatOfTheDefinition) {
  EXPECT_EQ(headOfKernel(kPtx, "first"), ".entry first(.param .u64 a) .reqntid 64 ");
  EXPECT_EQ(headOfKernel(kPtx, "fir"), "");
  EXPECT_EQ(headOfKernel(kPtx, "outer"), "");
}

TEST(PtxText, WordsAreThoseOfAllThatAKernelMayCall) {
  EXPECT_TRUE(hasWord("first", "membar.sys"));
  EXPECT_FALSE(hasWord("first", "trap"));
  EXPECT_TRUE(hasWord("second", "trap"));
  EXPECT_TRUE(hasWord("third", "exit"));
  EXPECT_FALSE(hasWord("third", "membar.sys"));
  EXPECT_FALSE(hasWord("missing", "exit"));
}

}  // namespace
}  // namespace rewarp
