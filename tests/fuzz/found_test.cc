// Inputs that once crashed a parser or the engine. The fuzzers start from them too, and then sanitizers watch.
#include <filesystem>

#include "tests/fuzz/targets.h"
#include "tests/support.h"

namespace rewarp {
namespace {

TEST(Fuzzed, InputsAreReadOrRefused) {
  unsigned inputs = 0;
  for (const auto& file : std::filesystem::directory_iterator(REWARP_TESTS "/fuzz/found")) {
    const Bytes input = readWhole(file.path());
    EXPECT_NO_THROW(fuzzFatbin(input)) << file.path();
    EXPECT_NO_THROW(fuzzPtx(input)) << file.path();
    EXPECT_NO_THROW(fuzzTrace(input)) << file.path();
    EXPECT_NO_THROW(fuzzSchedule(input)) << file.path();
    ++inputs;
  }
  EXPECT_GT(inputs, 0);
}

TEST(Fuzzed, GoodInputsGetThroughTheTargets) {
  for (const char* name : {"graphs", "shared_event"}) EXPECT_TRUE(fuzzTrace(readWhole(frozenTrace(name)))) << name;
  EXPECT_TRUE(fuzzSchedule(readWhole(REWARP_TESTS "/traces/v1/shared_event.schedule.json")));
}

}  // namespace
}  // namespace rewarp
