// Stays with one stream for as long as that can run, and then draws another.
#include "replayer/schedule/scheduler.h"

namespace rewarp {
namespace {

class SerialScheduler final : public Scheduler {
 public:
  SerialScheduler(const Program& program, std::uint64_t seed) : program_(program), next_(randomScheduler(seed)) {}

  VertexId pick(std::uint64_t step, const Runnable& runnable) override {
    const auto same =
        std::ranges::find(runnable, stream_, [this](const Choice& choice) { return streamOf(choice.vertex); });
    const VertexId picked = same != runnable.end() ? same->vertex : next_->pick(step, runnable);
    stream_ = streamOf(picked);
    return picked;
  }

 private:
  std::uint32_t streamOf(VertexId id) const { return program_.vertex(id).op->get().getStream(); }

  const Program& program_;
  std::unique_ptr<Scheduler> next_;
  std::uint32_t stream_ = UINT32_MAX;
};

}  // namespace

std::unique_ptr<Scheduler> serialScheduler(const Program& program, std::uint64_t seed) {
  return std::make_unique<SerialScheduler>(program, seed);
}

}  // namespace rewarp
