#include "recorder/ring.h"

#include <gtest/gtest.h>

#include <numeric>
#include <thread>

namespace rewarp {
namespace {

TEST(Ring, CarriesMoreThanItHolds) {
  Ring reader = Ring::create(4 * kKiB);
  const Ring::Wait wait = [] { return std::this_thread::yield(), true; };
  Bytes sent(100'003);
  std::iota(sent.begin(), sent.end(), 1);
  Bytes received(sent.size());
  const std::jthread writer([&] { Ring::attach(reader.id()).write(sent, wait); });
  ASSERT_TRUE(reader.read(std::span(received).first(77), wait));
  ASSERT_TRUE(reader.read(std::span(received).subspan(77), wait));
  EXPECT_EQ(received, sent);
}

TEST(Ring, AFullRingDropsNothingInSilence) {
  Ring ring = Ring::create(4 * kKiB);
  EXPECT_FALSE(ring.write(Bytes(4 * kKiB + 1), [] { return false; }));
}

}  // namespace
}  // namespace rewarp
