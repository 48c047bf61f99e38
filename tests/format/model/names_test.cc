#include "format/model/names.h"

#include <gtest/gtest.h>

namespace rewarp {
namespace {

TEST(Names, AKernelLosesItsReturnTypeAndParameters) {
  const std::string symbol = "_Z5scaleIfEvPT_St4pairIiiEPFllE";
  EXPECT_EQ(shortKernelName(symbol), "scale<float>");
  EXPECT_EQ(parameterTypes(symbol), (std::vector<std::string>{"float*", "std::pair<int, int>", "long (*)(long)"}));
  EXPECT_EQ(shortKernelName("triton_fused_0"), "triton_fused_0");
  EXPECT_TRUE(parameterTypes("triton_fused_0").empty());
}

TEST(Names, ControlCharactersAreEscapedAndOtherTextIsKept) {
  EXPECT_EQ(printable("größe\x1b[0m\n\xc2\x9b"), "größe\\x1b[0m\\x0a\\xc2\\x9b");
}

}  // namespace
}  // namespace rewarp
