#pragma once

#include "replayer/fuzz/baseline.h"
#include "replayer/fuzz/call_swaps.h"
#include "replayer/fuzz/shard.h"
#include "replayer/fuzz/work_orders.h"

namespace rewarp {

// All that an explorer's next draw depends on, but for the program.
struct Explored {
  std::uint64_t draws = 0;
  std::uint64_t attempts = 0;  // of the draw under way
  std::uint64_t repeats = 0;   // those of them that gave nothing new
  std::unordered_set<std::uint64_t> swaps;
  std::unordered_set<std::uint64_t> schedules;
  std::map<std::string, std::vector<std::uint64_t>> uses;  // of each kernel's perturbations
  std::set<std::string> avoided;  // kernels whose threads are left alone, so that what is known hides nothing else
};

// Draws the schedules that a campaign tries once it has no race left to flip. A schedule has two parts.
//
// The order of work comes from `WorkOrders`. Of a few candidates, the explorer takes the one that swaps the most pairs
// of call sites that no earlier schedule swapped, so a long loop does not use up the runs.
//
// Where calls of two host threads meet, every other schedule comes from `CallSwaps` instead.
//
// Inside kernels, it picks a perturbation for each of the kernels that have had the fewest: a shuffle, a hold or a
// delay of some blocks, warps or lanes; late copies; stale loads. Each kernel goes through all of its perturbations
// before it gets one again. A kernel may have more than there are runs, so contested instructions go first, in turns
// with the perturbations of whole launches.
//
// All randomness is hashed from the seed and from counters in `Explored`, which is saved with the campaign. So a
// resumed campaign draws what an unbroken one would. A shard throws away the schedules whose hash belongs to another.
class Explorer {
 public:
  Explorer(const Baseline& baseline, Strategy strategy, std::vector<std::vector<Rule>> hostOrders, Shard shard,
           Explored& explored);

  // A schedule of this shard that was not drawn before, or nothing if the seed leads to none. If `tick` throws, the
  // draw can be made again.
  std::optional<std::vector<Rule>> draw(std::uint64_t seed, const std::function<void()>& tick = {});

 private:
  struct Perturbation {
    Rule::Kind kind{};
    Level level{};
    std::optional<std::uint32_t> instruction{};
    bool isContested =
        false;              // the recorded order has a suspect order of accesses there, between threads of that level
    bool isRemote = false;  // it has not, and a wider level has the instruction too. It waits a round for its first use
  };
  struct KernelChoices {
    std::vector<VertexId> launches;
    std::vector<Perturbation> perturbations;
    std::span<std::uint64_t> uses;
    bool isContested = false;  // some perturbation is
    bool timesMemory = false;  // some do, and must not wait behind a hold at each of many sites
  };

  void listPerturbations(KernelChoices& kernel) const;
  WorkOrders::Order newestOrder(std::uint64_t seed, std::uint64_t attempt);
  void perturbKernels(std::uint64_t seed, std::vector<Rule>& rules);
  void perturb(VertexId launch, const Perturbation& perturbation, std::uint64_t uses, std::uint64_t seed,
               std::vector<Rule>& rules) const;

  const Baseline& baseline_;
  const Program& program_;
  Strategy strategy_;
  Shard shard_;
  Explored& explored_;
  WorkOrders orders_;
  std::optional<CallSwaps> callSwaps_;
  std::map<std::string, KernelChoices> kernels_;
};

}  // namespace rewarp
