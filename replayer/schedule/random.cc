// Picks afresh at each step. It mixes streams finely, and seldom holds one back for long.
#include "replayer/schedule/scheduler.h"

namespace rewarp {
namespace {

class RandomScheduler final : public Scheduler {
 public:
  explicit RandomScheduler(std::uint64_t seed) : seed_(seed) {}

  VertexId pick(std::uint64_t step, const Runnable& runnable) override {
    return std::next(runnable.begin(), static_cast<std::ptrdiff_t>(drawFrom(seed_, step) % runnable.size()))->vertex;
  }

 private:
  std::uint64_t seed_;
};

}  // namespace

std::unique_ptr<Scheduler> randomScheduler(std::uint64_t seed) { return std::make_unique<RandomScheduler>(seed); }

}  // namespace rewarp
