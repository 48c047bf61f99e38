// What the CPU engine finds when it follows values from their origin to their use.
#pragma once

#include <optional>

#include "format/base/range_map.h"
#include "format/model/footprint.h"
#include "replayer/core/thread_site.h"

namespace rewarp {

// An access of a launch that gave an undefined value, and where that value ended up. Or a write out of bounds.
struct BadAccess {
  enum class Cause : std::uint8_t {
    Global,  // these four were never written
    Shared,
    Local,
    Register,
    AbsentLane,    // a shuffle's source; `address` is that lane
    OutsideArray,  // these two are out of bounds
    OutsideBlock,
  };
  enum class Use : std::uint8_t {
    Download,
    Collective,  // which sends it to other ranks
    Store,       // to global memory, by a launch whose stores are its outputs
    Address,
    Branch,  // or the guard of an instruction that has an effect
    Write,   // the access itself, which is out of bounds
  };

  Cause cause{};
  ThreadSite site;
  std::uint32_t instruction = 0;
  bool isAtomic = false;
  bool isAsync = false;
  Range bytes;  // in shared memory these count from its start, and in local memory from that of the stack
  // The shared array that holds the bytes, or from which the address derives; or the register. As the PTX names it.
  std::string name{};
  Range bounds{};           // of that array, or of the block
  std::string neighbour{};  // the shared array that holds bytes out of bounds, if any does

  Use use{};
  WorkKey usedBy{};  // for a download, the operation that has its bytes
  std::optional<ThreadSite> user{};
  std::uint64_t usedAt = 0;        // the address that was downloaded or stored to
  std::uint64_t comparedWith = 0;  // a number, if the value was tested for being equal to one

  bool isOutOfBounds() const { return cause >= Cause::OutsideArray; }
};

// For a control run: a launch gets other bits wherever the line of this instruction reads undefined ones.
struct Refill {
  BadAccess::Cause cause{};
  std::uint32_t instruction = 0;
  std::uint64_t bits = 0;  // of which a narrower value takes the lowest
};

// One step on the way of a NaN or an infinity through a launch.
struct NonFiniteStep {
  enum class Kind : std::uint8_t {
    Made,      // from finite operands; or a NaN from infinities that this launch did not make
    Loaded,    // from global memory, where it was no finite number already
    Constant,  // it is a literal or a parameter of this instruction, as a mask of minus infinity is
    Stored,    // nothing is known but this store, or atomic
  };

  Kind kind{};
  ThreadSite site;
  std::string statement{};         // of PTX
  std::vector<double> operands{};  // of what was made: the inputs that are floats. Empty for a matrix product
  double result = 0;
  std::uint64_t address = 0;  // of the bytes that were loaded
};

// Why bytes that a launch stored are not finite.
struct NonFiniteOrigin {
  std::uint64_t address = 0;  // one of `Watch::nonFiniteAt`
  NonFiniteStep first;
  std::optional<NonFiniteStep> infinity{};  // if `first` made a NaN of an infinity: where that was loaded or chosen
};

}  // namespace rewarp
