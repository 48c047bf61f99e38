#pragma once

#include <array>

#include "replayer/simulator/checks/vector_clock.h"

namespace rewarp::cpu {

// What happens before a point of a thread: a vector clock for all accesses, and further ones for the many kinds of
// synchronisation in PTX that order only some. All travel together along each edge. Most clocks have only the first.
class CausalClock {
 public:
  enum class View : std::uint8_t {
    // These order some accesses.
    ButStores,     // all but the stores of threads
    Shared,        // those of shared memory
    BarrierInits,  // mbarrier.init
    Executed,      // none, but the accesses have been made
    Sequential,    // behind an earlier fence.sc. That is a matter of chance, so it bounds staleness and hides no race
    // These order nothing by themselves: the accesses have passed a fence between proxies.
    AsyncShared,
    AsyncGlobal,
    TensorMap,
  };

  CausalClock() = default;
  CausalClock(std::uint64_t subject, unsigned bits, std::uint64_t time) : all_(subject, bits, time) {}

  bool empty() const { return all_.empty() && !hasViews(); }
  bool hasViews() const { return views_ != nullptr; }
  bool covers(std::uint64_t subject, std::uint64_t time, unsigned bits = 0) const {
    return all_.covers(subject, time, bits);
  }
  // By that view alone.
  bool coversIn(View view, std::uint64_t subject, std::uint64_t time) const {
    return hasViews() && (*views_)[static_cast<std::size_t>(view)].covers(subject, time);
  }
  void join(const CausalClock& other) {
    all_.join(other.all_);
    if (other.hasViews() && other.views_ != views_) joinViews(other);
  }
  // What is left of it behind an edge of that kind.
  CausalClock restrictedTo(View view) const;
  // Compares pointers only.
  bool operator==(const CausalClock&) const = default;

 private:
  using Views = std::array<VectorClock, static_cast<std::size_t>(View::TensorMap) + 1>;

  void joinViews(const CausalClock& other);

  VectorClock all_;
  std::shared_ptr<const Views> views_;
};

}  // namespace rewarp::cpu
