#include "replayer/job/card_turns.h"

#include <gtest/gtest.h>

namespace rewarp {
namespace {

CardTurns turnsOf(std::size_t ranks, std::uint64_t needed, int cards = 1) {
  CardTurns turns;
  for (std::size_t rank = 0; rank < ranks; ++rank) turns.add(rank, static_cast<int>(rank) % cards, {needed, 80 * kGiB});
  return turns;
}

TEST(CardTurns, RanksThatFitNeverWait) {
  CardTurns turns = turnsOf(4, 30 * kGiB, 2);
  EXPECT_EQ(turns.explain(0), "");
  for (std::size_t rank = 0; rank < 4; ++rank) EXPECT_TRUE(turns.enter(rank));
}

TEST(CardTurns, AsManyEnterAsFit) {
  CardTurns turns = turnsOf(3, 30 * kGiB);
  EXPECT_NE(turns.explain(128 * kGiB), "");
  EXPECT_TRUE(turns.enter(0) && turns.enter(2) && turns.enter(0));
  EXPECT_FALSE(turns.enter(1));
  EXPECT_EQ(turns.inTheWayOf(1), (std::set<std::size_t>{0, 2}));
  turns.leave(2);
  EXPECT_TRUE(turns.enter(1));
}

TEST(CardTurns, ARankAloneAlwaysEnters) { EXPECT_TRUE(turnsOf(2, 80 * kGiB).enter(1)); }

TEST(CardTurns, AJobThatTheHostCannotHoldIsRefused) { EXPECT_THROW(turnsOf(8, 70 * kGiB).explain(128 * kGiB), Error); }

}  // namespace
}  // namespace rewarp
