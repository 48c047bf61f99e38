#include <cmath>

#include "replayer/analysis/kernel_traits.h"
#include "replayer/core/distance.h"
#include "tests/support.h"

namespace rewarp {
namespace {

using Size = Difference::Size;

TEST(KernelTraits, OnlyScansOfFloatsHaveNoFixedOrder) {
  EXPECT_TRUE(scansFloats("_ZN3cub16DeviceScanKernelIPfS1_NS_13ScanTileStateIfLb1EEEEEvT_T0_T1_"));
  EXPECT_TRUE(scansFloats("_ZN3cub23DeviceReduceByKeyKernelINS_24ReduceByKeyScanTileStateIdiLb1EEEEEvT_"));
  EXPECT_TRUE(scansFloats("_ZN3cub16DeviceScanKernelIN3c108BFloat16ENS_13ScanTileStateIS2_Lb0EEEEEvT_T0_"));
  EXPECT_FALSE(scansFloats("_ZN3cub16DeviceScanKernelIPiS1_NS_13ScanTileStateIiLb1EEEEEvT_T0_T1_"));
  EXPECT_FALSE(scansFloats("_ZN3cub20DeviceScanInitKernelINS_13ScanTileStateIfLb1EEEEEvT_i"));
  EXPECT_FALSE(scansFloats("_Z4scanPf"));
}

TEST(FloatAtomics, AreFoundInMachineCodeAndPtx) {
  const Bytes image = readWhole(REWARP_BUILT_TESTS "/atomics.fatbin");
  const std::vector<CodeForm> forms = codeForms(image);
  ASSERT_EQ(forms.size(), 4);
  for (const CodeForm& form : forms) {
    SCOPED_TRACE(fmt::format("{} {}", form.isPtx ? "PTX" : "machine code", form.architecture));
    const KernelCode code(form);
    for (const char* name : {"addFloat", "addFloatAndKeep", "addDouble", "addHalf", "addShared", "addInCall"}) {
      EXPECT_TRUE(code.traitsOf(name).addsFloats) << name;
    }
    for (const char* name : {"addInteger", "lock", "add", "missing"})
      EXPECT_FALSE(code.traitsOf(name).addsFloats) << name;
    for (const char* name : {"addFloat", "addInteger", "lock", "countShared"})
      EXPECT_TRUE(code.traitsOf(name).hasAtomics) << name;
    for (const char* name : {"publish", "acquire"}) EXPECT_TRUE(code.traitsOf(name).hasFences) << name;
    for (const char* name : {"add", "publish"}) EXPECT_FALSE(code.traitsOf(name).hasAtomics) << name;
    for (const char* name : {"add", "addInteger", "lock"}) EXPECT_FALSE(code.traitsOf(name).hasFences) << name;
  }
}

TEST(CodeForms, TheCardGetsMachineCodeThatFitsOrElsePtx) {
  const Bytes image = readWhole(REWARP_BUILT_TESTS "/atomics.fatbin");
  const std::vector<CodeForm> forms = codeForms(image);
  EXPECT_EQ(formFor(forms, 70), nullptr);
  for (const std::uint32_t card : {75, 90, 120, 121}) {
    EXPECT_FALSE(formFor(forms, card)->isPtx) << card;
    const Bytes cubin = formFor(forms, card)->unpack();
    EXPECT_EQ(codeForms(cubin).at(0).architecture, card == 121 ? 120 : card);
  }
  for (const std::uint32_t card : {80, 91, 100}) EXPECT_TRUE(formFor(forms, card)->isPtx) << card;
}

template <class Number>
std::optional<Size> sizeOf(std::array<Number, 2> recorded, std::array<Number, 2> replayed) {
  const auto difference = measureDifference(bytesOf(recorded), bytesOf(replayed));
  return difference ? std::optional(difference->size) : std::nullopt;
}

TEST(Distance, TellsRoundingFromWrongValues) {
  EXPECT_EQ(sizeOf<float>({1, 2}, {1, 2}), std::nullopt);
  EXPECT_EQ(sizeOf<float>({1, 2}, {1.000001F, 2}), Size::LastDigits);
  EXPECT_EQ(sizeOf<double>({1, 2}, {1 + 1e-14, 2}), Size::LastDigits);
  EXPECT_EQ(sizeOf<float>({1, 2}, {1.01F, 2}), Size::Small);
  EXPECT_EQ(sizeOf<std::uint16_t>({0x3f80, 0}, {0x3f81, 0}), Size::Small);  // one step of bfloat16
  EXPECT_EQ(sizeOf<float>({1, 2}, {0, 2}), Size::Large);
  EXPECT_EQ(sizeOf<float>({1, 2}, {-1, 2}), Size::Large);
  EXPECT_EQ(sizeOf<float>({1, 2}, {1, NAN}), Size::Large);
  EXPECT_EQ(sizeOf<int>({100, 7}, {101, 7}), Size::Large);
}

TEST(Distance, TakesCloseIntegersForSubnormalsOnlyAmongManyFloats) {
  constexpr std::uint32_t kOne = 0x3f800000;
  const auto withLast = [](std::uint32_t last, std::uint32_t floatsThatChange) {
    const std::array<std::uint32_t, 5> recorded = {kOne, kOne, kOne, kOne, 1000};
    std::array<std::uint32_t, 5> replayed = {kOne, kOne, kOne, kOne, last};
    std::fill_n(replayed.begin(), floatsThatChange, kOne + 1);
    return measureDifference(bytesOf(recorded), bytesOf(replayed)).value_or(Difference{}).size;
  };
  EXPECT_EQ(withLast(1001, 4), Size::Subnormal);
  EXPECT_EQ(withLast(1001, 3), Size::Large);
  EXPECT_EQ(withLast(1003, 4), Size::Large);
}

}  // namespace
}  // namespace rewarp
