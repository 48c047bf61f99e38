// Starves some streams while others run ahead. A race needs one side held back for many steps, which picking afresh at
// each step would almost never do.
#include <array>

#include "replayer/schedule/scheduler.h"

namespace rewarp {
namespace {

// The mean number of real choices between changes of priority; the seed picks one.
constexpr std::array<std::uint64_t, 4> kEpochLengths = {UINT64_MAX, 3, 24, 400};
constexpr std::uint64_t kLaunchesPerOverlap = 3;

class SeededScheduler final : public Scheduler {
 public:
  SeededScheduler(const Program& program, std::uint64_t seed, bool inKernels)
      : program_(program),
        seed_(seed),
        inKernels_(inKernels),
        epochLength_(kEpochLengths.at(draw(0, 0, 0) % kEpochLengths.size())) {}

  VertexId pick(std::uint64_t step, const Runnable& runnable) override {
    if (runnable.size() > 1 && draw(0, 0, step) % epochLength_ == 0) ++epoch_;
    return std::ranges::max_element(runnable, {}, [this](const Choice& choice) { return priority(choice.vertex); })
        ->vertex;
  }

  Plan plan(std::uint64_t step, VertexId picked, const Runnable& others) override {
    if (!inKernels_ || !program_.vertex(picked).work.isLaunch()) return {};
    const bool overlaps = !others.empty() && draw(0, 1, step) % kLaunchesPerOverlap == 0;
    return {overlaps, {draw(0, 2, step) % UINT32_MAX}};
  }

  bool delaysFree(VertexId /*free*/) const override { return false; }

 private:
  std::uint64_t draw(std::uint64_t epoch, std::uint64_t lane, std::uint64_t index) const {
    return drawFrom(seed_, epoch, lane, index);
  }

  // The host counts as stream 0, and each node of a graph as a stream of its own.
  std::uint64_t priority(VertexId id) const {
    const Vertex& vertex = program_.vertex(id);
    return draw(epoch_, vertex.op->get().getStream(), vertex.node + 1);
  }

  const Program& program_;
  std::uint64_t seed_;
  bool inKernels_;
  std::uint64_t epochLength_;
  std::uint64_t epoch_ = 1;
};

}  // namespace

std::unique_ptr<Scheduler> seededScheduler(const Program& program, std::uint64_t seed, bool inKernels) {
  return std::make_unique<SeededScheduler>(program, seed, inKernels);
}

}  // namespace rewarp
