// Stale loads against the axioms: on the classic shapes, schedules reach just the outcomes that the model allows.
#include <fmt/format.h>

#include <sstream>

#include "tests/replayer/simulator/memory_model.h"
#include "tests/replayer/simulator/ptx.h"

namespace rewarp::cpu::litmus {
namespace {

// Threads are parted by bars. "x1" stores 1 to x, and "x" loads it.
constexpr std::pair<const char*, const char*> kShapes[] = {
    {"MP", "x1 y1 | y x"},          {"SB", "x1 y | y1 x"},           {"LB", "x y1 | y x1"},
    {"S", "x2 y1 | y x1"},          {"R", "x1 y1 | y2 x"},           {"TwoPlusTwoW", "x1 y2 | y1 x2"},
    {"CoRR", "x1 | x x"},           {"CoWR", "x1 x | x2"},           {"CoRW", "x x1 | x2"},
    {"CoWW", "x1 x2 | x x"},        {"WRC", "x1 | x y1 | y x"},      {"RWC", "x1 | x y | y1 x"},
    {"ISA2", "x1 y1 | y z1 | z x"}, {"IRIW", "x1 | y1 | x y | y x"},
};
enum class Order : std::uint8_t { Relaxed, AcquireRelease, Fences, SequentialFences };
// The narrowest scope that holds two threads, or the scope of the events.
constexpr std::array kScopeNames = {"cta", "cluster", "gpu"};
constexpr unsigned kLocationBytes = 64;
constexpr std::uint64_t kLeastRuns = 50;
constexpr std::uint64_t kMostRuns = 50'000;

std::vector<Event> eventsOf(const char* shape, Order order) {
  std::vector<Event> events;
  unsigned thread = 0;
  std::istringstream words(shape);
  for (std::string word; words >> word;) {
    if (word == "|") {
      ++thread;
      continue;
    }
    if (order >= Order::Fences && !events.empty() && events.back().thread == thread)
      events.push_back({thread, Event::Kind::Fence, 0, 0, true, order == Order::SequentialFences});
    const bool stores = word.size() > 1;
    events.push_back({thread, stores ? Event::Kind::Store : Event::Kind::Load, static_cast<unsigned>(word[0] - 'x'),
                      stores ? word[1] - 48U : 0, order == Order::AcquireRelease});
  }
  return events;
}

// The loads' values go behind the locations.
std::string kernelOf(const std::vector<Event>& events, std::size_t distance, const char* scope) {
  std::string text = fmt::format(
      ".version 8.0\n.target sm_90\n.entry k(.param .u64 p) {} {{ .reg .u32 who, got<8>; .reg .u64 at; .reg .pred "
      "skips;"
      "ld.param.u64 at, [p]; mov.u32 who, {};",
      distance == 1 ? fmt::format(".reqnctapercluster {}", events.back().thread + 1) : "",
      distance == 0 ? "%tid.x" : "%ctaid.x");
  unsigned loads = 0;
  for (unsigned thread = 0; thread <= events.back().thread; ++thread) {
    text += fmt::format("setp.ne.u32 skips, who, {}; @skips bra next{};", thread * (distance == 0 ? 32 : 1), thread);
    std::string results;
    for (const Event& event : events) {
      if (event.thread != thread) continue;
      const unsigned offset = event.location * kLocationBytes;
      if (event.kind == Event::Kind::Fence) {
        text += fmt::format("fence.{}.{};", event.sequential ? "sc" : "acq_rel", scope);
      } else if (event.kind == Event::Kind::Store) {
        text += fmt::format("st.{}.{}.u32 [at+{}], {};", event.synchronises ? "release" : "relaxed", scope, offset,
                            event.value);
      } else {
        text += fmt::format("ld.{}.{}.u32 got{}, [at+{}];", event.synchronises ? "acquire" : "relaxed", scope, loads,
                            offset);
        results += fmt::format("st.u32 [at+{}], got{};", kLocations * kLocationBytes + 4 * loads, loads);
        ++loads;
      }
    }
    text += fmt::format("{} ret; next{}:", results, thread);
  }
  return text + "ret; }";
}

Outcome runOnce(TestDevice& context, const std::vector<Event>& events, std::size_t distance, std::uint64_t seed) {
  const unsigned threads = events.back().thread + 1;
  context.clear();
  context.launch("k", {.blocks = distance == 0 ? 1 : threads,
                       .threads = distance == 0 ? 32 * threads - 31 : 1,
                       .seed = seed,
                       .memory = {.staleSeed = seed}});
  EXPECT_TRUE(context.finish());
  const auto loads = std::ranges::count(events, Event::Kind::Load, &Event::kind);
  const Words words = context.words(kLocations * kLocationBytes / 4 + loads);
  Outcome outcome(words.end() - loads, words.end());
  for (std::size_t location = 0; location < kLocations; ++location)
    outcome.push_back(words[location * kLocationBytes / 4]);
  return outcome;
}

class Litmus : public testing::TestWithParam<std::pair<const char*, const char*>> {};

TEST_P(Litmus, SchedulesReachJustTheAllowedOutcomes) {
  for (const Order order : {Order::Relaxed, Order::AcquireRelease, Order::Fences, Order::SequentialFences}) {
    const std::vector<Event> events = eventsOf(GetParam().second, order);
    const std::array allowedIfHeld = {Model(events, false).outcomes(), Model(events, true).outcomes()};
    for (std::size_t distance = 0; distance < kScopeNames.size(); ++distance) {
      for (std::size_t scope = 0; scope < kScopeNames.size(); ++scope) {
        const std::string kernel = kernelOf(events, distance, kScopeNames.at(scope));
        const std::set<Outcome>& allowed = allowedIfHeld.at(scope >= distance ? 1 : 0);
        TestDevice context(bytesOfText(kernel), 8, kMiB, true);
        std::set<Outcome> reached;
        for (std::uint64_t seed = 1; seed < kLeastRuns || (seed < kMostRuns && reached.size() < allowed.size()); ++seed)
          reached.insert(runOnce(context, events, distance, seed));
        ASSERT_EQ(reached, allowed) << kernel;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, Litmus, testing::ValuesIn(kShapes),
                         [](const auto& shape) { return shape.param.first; });

// The manual's own verdicts, which hold the axioms above to account.
TEST(MemoryModel, AgreesWithTheManual) {
  const auto allows = [](const char* shape, Order order, bool holdsAll, const Outcome& outcome) {
    return Model(eventsOf(shape, order), holdsAll).outcomes().contains(outcome);
  };
  EXPECT_TRUE(allows("x1 y1 | y x", Order::Relaxed, true, {1, 0, 1, 1, 0}));
  EXPECT_FALSE(allows("x1 y1 | y x", Order::Fences, true, {1, 0, 1, 1, 0}));
  EXPECT_TRUE(allows("x1 y1 | y x", Order::Fences, false, {1, 0, 1, 1, 0}));
  EXPECT_TRUE(allows("x1 y | y1 x", Order::Fences, true, {0, 0, 1, 1, 0}));
  EXPECT_FALSE(allows("x1 y | y1 x", Order::SequentialFences, true, {0, 0, 1, 1, 0}));
  EXPECT_FALSE(allows("x1 | x x", Order::Relaxed, true, {1, 0, 1, 0, 0}));
}

// Nothing but fairness makes the reader see the flag, and no hang may be proven meanwhile.
TEST(StaleLoads, EveryWaitEnds) {
  const Bytes image = moduleWith(R"(
    setp.eq.u32 %p0, block, 0;
    @%p0 st.volatile.u32 [buffer], 1;
    @%p0 ret;
    again: ld.relaxed.cta.u32 %r1, [buffer]; setp.eq.u32 %p1, %r1, 0; @%p1 bra again;
    st.u32 [mine], %r1;)");
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    TestDevice context(image, 8, kMiB, true);
    context.launch("k", {.blocks = 3, .threads = 1, .memory = {.staleSeed = seed}});
    for (int round = 0; round < 1000 && context.device.anyRunning(); ++round)
      ASSERT_NE(context.device.advance(), Device::Pace::Stuck);
    EXPECT_EQ(context.words(3), (Words{1, 1, 1}));
  }
}

}  // namespace
}  // namespace rewarp::cpu::litmus
