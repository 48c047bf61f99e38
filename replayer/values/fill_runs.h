#pragma once

#include "replayer/values/contributions.h"
#include "replayer/values/fresh_buffers.h"

namespace rewarp {

// What other contents in some buffers do to a run.
struct FillEffect {
  std::vector<OpId> outputs{};       // that change
  std::vector<OpId> reductions{};    // to which the rank gives other bytes
  std::optional<Finding> failure{};  // a hang or a fault
  bool isVerbatim = false;           // the outputs only hold the fill itself, as they do if padding is copied
  std::string error{};               // why a run was lost

  bool any() const { return !outputs.empty() || !reductions.empty() || failure; }
  // The operation of the first that changes.
  OpId first() const { return failure ? UINT64_MAX : outputs.empty() ? reductions.front() : outputs.front(); }
};

// Runs the whole trace with each fill in those buffers, until one has an effect that is not verbatim.
//
// An output that drifts differs in every run. So a change counts only if it brings a NaN, or if it comes again with the
// fill and goes away without.
FillEffect tryFills(const CheckContext& context, Contributions& contributions,
                    std::span<const FreshBuffer* const> buffers);

}  // namespace rewarp
