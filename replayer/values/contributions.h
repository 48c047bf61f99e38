#pragma once

#include "format/model/collectives.h"
#include "replayer/values/check.h"

namespace rewarp {

ElementType elementTypeOf(Collective::Type type);

// What a rank gives to its reductions. Alone it receives the recorded bytes whatever it sends, so a bad gradient
// changes none of its downloads. Gathers and messages are left out, since their buffers are often padded.
class Contributions {
 public:
  // `order` is that of `workInOrder`.
  Contributions(const CheckContext& context, std::span<const VertexId> order);

  // Adds the inspections that `changedIn` needs, behind all others.
  void watch(RunRequest& request) const;
  // The reductions that get more NaNs in that run than in a plain one, or other bytes each time.
  std::vector<OpId> changedIn(const RunRequest& request, const Outcome& outcome);

 private:
  struct Seen {
    std::uint64_t hash = 0;
    std::uint64_t nans = 0;
  };
  using ByOperation = std::map<OpId, Seen>;

  static ByOperation seenIn(const RunRequest& request, const Outcome& outcome);
  ByOperation seenInPlainRun() const;

  const CheckContext& context_;
  std::vector<Inspection> inspections_;
  std::optional<ByOperation> plain_;
};

}  // namespace rewarp
