// Loads, stores and the race detector each have a fast path for a whole warp. It must do what going lane by lane does.
#include "replayer/simulator/machine/grid.h"
#include "tests/replayer/simulator/ptx.h"
#include "tests/replayer/simulator/random_kernel.h"

namespace rewarp::cpu {
namespace {

class IdleAccessObserver final : public AccessObserver {
  void access(const Warp& /*warp*/, const Access& /*access*/) override {}
};

struct Result {
  Words memory;
  std::vector<std::string> races;
  std::vector<std::vector<Range>> footprint;
};

std::string textOf(const ThreadAccess& access) {
  return fmt::format("{}/{} at {} {} {} {}", access.block, access.thread, access.instruction, access.writes,
                     access.atomic, access.isAsync());
}

Result resultOf(const RandomKernel& kernel, std::optional<std::uint64_t> seed, bool watched, bool byLane) {
  IdleAccessObserver accessObserver;
  Observation seen;
  TestDevice context(moduleWith(kernel.body, RandomKernel::kDeclarations), 8, 64 * kMiB, watched);
  if (byLane) {
    context.device.machine().accessObservers.push_back(&accessObserver);
    context.device.machine().observesLoads = true;
  }
  context.launch("k", {kernel.blocks, kernel.threads, seed, 0, watched ? &seen : nullptr});
  EXPECT_TRUE(context.finish());
  Result result{context.words(TestDevice::kBufferBytes / 4), {}, {}};
  for (const ThreadRace& race : seen.threadRaces) {
    result.races.push_back(fmt::format("{}, {}: {} {:#x}+{} {} {} {}", textOf(race.first), textOf(race.second),
                                       race.shared, race.bytes.begin, race.bytes.size(), race.sameValue,
                                       race.lacksAcquire, race.narrowScope));
  }
  for (const RangeSet& touched : seen.footprint.touched) result.footprint.push_back(touched.ranges());
  return result;
}

TEST(WholeWarps, GiveTheBytesRacesAndFootprintsOfSingleLanes) {
  constexpr std::uint32_t kKernels = 400;
  std::uint32_t racy = 0;
  for (std::uint32_t number = 0; number < kKernels; ++number) {
    const RandomKernel kernel(number);
    SCOPED_TRACE(fmt::format("{} blocks of {} threads:\n{}", kernel.blocks, kernel.threads, kernel.body));
    const auto seed = number % 3 == 0 ? std::optional<std::uint64_t>(number) : std::nullopt;
    for (const bool watched : {false, true}) {
      const Result quick = resultOf(kernel, seed, watched, false);
      const Result slow = resultOf(kernel, seed, watched, true);
      ASSERT_EQ(quick.memory, slow.memory);
      ASSERT_EQ(quick.races, slow.races);
      ASSERT_EQ(quick.footprint, slow.footprint);
      racy += !quick.races.empty();
    }
  }
  EXPECT_GT(racy, kKernels / 2);
  EXPECT_LT(racy, kKernels);
}

}  // namespace
}  // namespace rewarp::cpu
