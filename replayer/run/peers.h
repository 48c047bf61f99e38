#pragma once

#include "replayer/collectives/posting.h"
#include "replayer/core/engine.h"

namespace rewarp {

// The other ranks of a job, as one rank's run meets them. While it waits for them, its engine may be parked.
class Peers {
 public:
  virtual ~Peers() = default;

  // Once for each call of the collective that starts there.
  virtual void post(VertexId work, Posting posting) = 0;
  // What its calls write, in turn. Nothing if it cannot end until this rank does more. The answer does not depend on
  // timing: it comes only when it is certain.
  virtual std::optional<Bytes> collect(VertexId work, Engine& engine) = 0;
  // For a rank that can do nothing else. False if none of these will ever end.
  virtual bool awaitAny(std::span<const VertexId> works, Engine& engine) = 0;
  // Of one that is collected: whether a rank that sent to it had added floats atomically before.
  virtual bool drifts(VertexId work) const = 0;
};

}  // namespace rewarp
