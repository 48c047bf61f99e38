#include "format/model/names.h"

#include <gtest/gtest.h>

namespace rewarp {
namespace {

TEST(Names, AKernelLosesItsReturnTypeAndParameters) {
  const std::string symbol = "_Z5scaleIfEvPT_St4pairIiiEPFllE";
  EXPECT_EQ(shortKernelName(symbol), "scale<float>");
  EXPECT_EQ(parameterTypes(symbol), (std::vector<std::string>{"float*", "std::pair<int, int>", "long (*)(long)"}));
  EXPECT_EQ(shortKernelName("_ZNK4Tile4loadEPi"), "Tile::load");
  EXPECT_EQ(shortKernelName("triton_fused_0"), "triton_fused_0");
  EXPECT_TRUE(parameterTypes("triton_fused_0").empty());
}

TEST(Names, ALongNameKeepsAllButItsTemplateArguments) {
  const std::string argument(200, 'x');
  EXPECT_EQ(briefName("gemm::Tile<" + argument + ", a::B<1>>::store<2>"), "gemm::Tile<...>::store<...>");
  EXPECT_EQ(briefName("gemm::Tile<1>::store"), "gemm::Tile<1>::store");
  EXPECT_EQ(briefName("at::add(" + argument + ")::{lambda()#1}::operator()"), "at::add");
  EXPECT_EQ(briefName("at::each<4, at::add(" + argument + ")::{lambda()#1}>"), "at::each<...>");
  EXPECT_EQ(briefName(argument), argument);
}

TEST(Names, ASymbolThatIsTooLongToDemangleIsShownUpToItsTemplateArguments) {
  const std::string arguments = "I2000" + std::string(2000, 'x') + "E";
  EXPECT_EQ(briefName(shortKernelName("_Z6kernel" + arguments + "vT_")), "kernel<...>");
  EXPECT_EQ(briefName(shortKernelName("_ZN3API12TileIterator" + arguments + "EvT_")), "API::TileIterator<...>");
  EXPECT_EQ(briefName(shortKernelName("_ZNK4Tile" + arguments + "4loadEv")), "Tile<...>");
}

TEST(Names, ControlCharactersAreEscapedAndOtherTextIsKept) {
  EXPECT_EQ(printable("größe\x1b[0m\n\xc2\x9b"), "größe\\x1b[0m\\x0a\\xc2\\x9b");
}

struct NamedFrame {
  const char* function;
  const char* file = nullptr;
};

unsigned callerAmong(const std::vector<NamedFrame>& stack) {
  Draft<schema::Note> note;
  auto frames = note.root().initSite(stack.size());
  for (unsigned i = 0; i < stack.size(); ++i) {
    frames[i].setFunction(stack[i].function);
    if (stack[i].file != nullptr) frames[i].setFile(stack[i].file);
  }
  return indexOfCaller(note.reader().getSite());
}

TEST(Names, TheCallerLiesAboveStubsAndWrappersWithOrWithoutLines) {
  EXPECT_EQ(callerAmong({{"cudaLaunchKernel"},
                         {"_ZL28__device_stub__Z4bumpIiEvPT_Pi"},
                         {"_Z27__wrapper__device_stub_bumpIiEvRPT_"},
                         {"_Z4bumpIiEvPT_"},
                         {"main"}}),
            4U);
  EXPECT_EQ(callerAmong({{"cudaMemcpyAsync"}, {"_ZN6thrust4copyEv"}, {"_ZN3cub4SortEv"}, {"main"}}), 3U);
  EXPECT_EQ(callerAmong({{"cudaMemcpyAsync"},
                         {"copy", "/usr/local/cuda/include/cccl/thrust/copy.h"},
                         {"cudaUpload", "/home/me/cuda-work/src/upload.cu"},
                         {"main", "main.cu"}}),
            2U);
}

TEST(Names, TheCallerLiesAboveStubsThatAreTooLongToDemangle) {
  const std::string arguments = "I2000" + std::string(2000, 'x') + "EEvT_";
  const std::string twin = "_ZN4gemm6Kernel" + arguments;
  const std::string stub = "_ZL" + std::to_string(twin.size() + 14) + "__device_stub_" + twin + "v";
  const std::string wrapper = "_ZN4gemmL29__wrapper__device_stub_Kernel" + arguments;
  EXPECT_EQ(callerAmong({{"cudaLaunchKernel"}, {stub.c_str()}, {wrapper.c_str()}, {twin.c_str()}, {"main"}}), 4U);
  EXPECT_EQ(callerAmong({{"cudaLaunchKernel"}, {stub.c_str()}, {twin.c_str()}, {"main"}}), 3U);
}

}  // namespace
}  // namespace rewarp
