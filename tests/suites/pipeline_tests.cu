#include <gtest/gtest.h>

#include "tests/suites/pipeline.cuh"

TEST(Pipeline, Waits) { EXPECT_EQ(runPipeline(true), 2 * (kCount - 1)); }

TEST(Pipeline, ForgetsToWait) { EXPECT_EQ(runPipeline(false), 2 * (kCount - 1)); }

TEST(Pipeline, ExpectsTooMuch) { EXPECT_EQ(runPipeline(true), 2 * kCount); }

TEST(Host, NeedsNoCuda) { EXPECT_EQ(kCount % 32, 0); }

TEST(Host, Skips) { GTEST_SKIP(); }
