#pragma once

#include "format/model/blocks.h"
#include "replayer/analysis/data_flow.h"
#include "replayer/core/floats.h"
#include "replayer/values/nan_pointer_types.h"

namespace rewarp::first_nan {

// A place in `FloatFlow::steps`.
using StepId = std::size_t;

// Bytes of one tensor or array, as one piece of work meets them.
struct Piece {
  enum class Role : std::uint8_t {
    Written,  // among what the work finds: bytes that it does not read, and of which it may leave some as they are
    Spanned,  // by a tensor map, so it may read or write them, or neither
    Read,
  };

  RangeSet bytes;
  ElementType type{};  // of the parts of a complex number
  const Block* block = nullptr;
  std::uint64_t base = 0;  // the address of element 0
  Role role{};
  std::optional<StepId> writer{};  // the last before the work; none if nothing wrote them since they were handed out

  bool hasFloats() const { return isFloating(type); }
  // Floats may hide in it, as in a library's workspace.
  bool isOpaque() const { return type == ElementType::UNKNOWN || type == ElementType::UINT8; }
  Floats floats(std::uint8_t classes = kNonFiniteBits) const { return {bytes, type, classes}; }
};

struct Step {
  VertexId vertex = 0;
  bool isLaunch = false;
  bool isOutput = false;       // what it finds is downloaded
  bool hasFootprint = true;    // otherwise it is taken to touch all that its parameters point into
  bool isDetailed = false;     // it has `found`
  std::vector<Piece> written;  // with no role or writer
  std::vector<Piece> found;    // all that it touches, as it was before
};

// The work of the recorded order, with the type and the last writer of the bytes that each piece of it touches.
//
// A type comes from the tensor that holds the bytes, else from the kernel that touches them, else from whatever wrote
// them last. Footprints on a GPU are rounded outwards, so a last writer may have left the bytes as they were. Whoever
// follows a value must be ready for that, which is why a step also lists what it finds where it only writes.
//
// A cache with a writer for each of its rows would make `found` grow with the square of the trace. So launches have it
// only on demand.
class FloatFlow {
 public:
  // It ends before `end`, if there is one.
  FloatFlow(const Program& program, const Footprints& footprints, std::optional<WorkKey> end);

  const std::vector<Step>& steps() const { return steps_; }
  const Step& operator[](StepId step) const { return steps_[step]; }
  // These launches get their `found`, and keep it. So do those that write opaque bytes. Other pieces stay in order.
  void detail(const std::set<StepId>& launches);
  RangeSet bytesWrittenBy(StepId step) const;
  // The body of the launch's kernel; see `PointerTypes::findPtx`.
  std::string_view ptxOf(StepId launch) const;

 private:
  class Walk;

  const Program& program_;
  DataFlow data_;
  mutable PointerTypes pointerTypes_;  // it reads code on demand
  std::vector<VertexId> order_;
  std::vector<Step> steps_;
  std::set<StepId> wanted_;
};

}  // namespace rewarp::first_nan
