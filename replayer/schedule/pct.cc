// Probabilistic concurrency testing (Burckhardt and others, 2010): the stream of highest priority runs, and at a few
// points one drops below all others. A point is drawn by its site first, so that a loop counts no more than a line.
#include "replayer/schedule/scheduler.h"

namespace rewarp {
namespace {

constexpr std::uint64_t kMostPoints = 3;

class PctScheduler final : public Scheduler {
 public:
  PctScheduler(const Program& program, std::uint64_t seed, const std::function<std::uint64_t(VertexId)>& siteOf)
      : program_(program), seed_(seed) {
    std::map<std::uint64_t, std::vector<VertexId>> bySite;
    for (VertexId id = 0; id < program.size(); ++id) {
      if (program.isChoice(id)) bySite[siteOf(id)].push_back(id);
    }
    for (std::uint64_t i = 0; !bySite.empty() && i <= drawFrom(seed) % kMostPoints; ++i) {
      const auto& visits =
          std::next(bySite.begin(), static_cast<std::ptrdiff_t>(drawFrom(seed, i) % bySite.size()))->second;
      points_.insert(visits[drawFrom(seed, i, 0) % visits.size()]);
    }
  }

  VertexId pick(std::uint64_t step, const Runnable& runnable) override {
    const VertexId first = std::ranges::min_element(runnable, {}, [this](const Choice& choice) {
                             const auto lane = laneOf(choice.vertex);
                             return std::pair(dropped_[lane], drawFrom(seed_, lane.first, lane.second, 0));
                           })->vertex;
    if (points_.erase(first) == 0) return first;
    dropped_[laneOf(first)] = ++drops_;
    return pick(step, runnable);
  }

 private:
  // Each node of a graph counts as a stream of its own.
  std::pair<std::uint32_t, std::int32_t> laneOf(VertexId id) const {
    return {program_.vertex(id).op->get().getStream(), program_.vertex(id).node};
  }

  const Program& program_;
  std::uint64_t seed_;
  std::set<VertexId> points_;
  std::map<std::pair<std::uint32_t, std::int32_t>, std::uint64_t> dropped_;
  std::uint64_t drops_ = 0;
};

}  // namespace

std::unique_ptr<Scheduler> pctScheduler(const Program& program, std::uint64_t seed,
                                        const std::function<std::uint64_t(VertexId)>& siteOf) {
  return std::make_unique<PctScheduler>(program, seed, siteOf);
}

}  // namespace rewarp
