// The two sides of whatever follows values through a launch; see values/value_tracker.h.
#pragma once

#include "format/base/range_map.h"
#include "replayer/simulator/machine/kernel.h"
#include "replayer/simulator/ptx/syntax.h"

namespace rewarp::cpu {

class Block;

// Runs the instructions of one warp, and is told of all else that moves its values.
class ValueObserver {
 public:
  // Some lanes of a collective, and the instruction and frame from which they came to it.
  struct Part {
    const Instruction* instruction = nullptr;
    std::uint32_t frame = 0;
    Mask lanes = 0;
  };
  // A piece of an asynchronous copy; see CopyPiece.
  struct Copy {
    Space toSpace{};
    Space fromSpace{};
    std::uint64_t to = 0;
    std::uint64_t from = 0;
    std::uint32_t size = 0;
    std::uint32_t given = 0;
    std::uint32_t flip = 0;
    std::uint32_t reducedBytes = 0;  // of each element, if it is a reduction
  };

  virtual ~ValueObserver() = default;
  // In place of the handler. `running` also has the lanes that the guard leaves out, so `lanes` may be empty.
  virtual void run(const Instruction& instruction, Mask running, Mask lanes) = 0;
  // In place of `whenGathered`. Without `parts` the lanes came together, and the operands are their own.
  virtual void runCollective(const Instruction& instruction, Mask lanes, std::span<const Part> parts) = 0;
  // Before the arguments are copied. Other lanes may be in that frame already.
  virtual void enterCall(std::uint32_t frame, const Kernel::Routine& routine, std::uint32_t stackBase, Mask lanes) = 0;
  virtual void copyLocal(Mask lanes, std::uint32_t from, std::uint32_t to, std::uint32_t size) = 0;
  // Before its bytes move. Its addresses have been checked.
  virtual void copy(const Instruction& instruction, unsigned lane, const Copy& piece) = 0;
  // Of each write that goes lane by lane.
  virtual void noteWrite(const Instruction& instruction, unsigned lane, Space space, Range bytes) = 0;
  // On the device's heap.
  virtual void noteAllocation(Range bytes) = 0;
};

// Gives each warp of one launch its ValueObserver.
class LaunchValues {
 public:
  virtual ~LaunchValues() = default;
  virtual void startBlock(Block& block) = 0;
  // It has ended, or is dropped where it stands.
  virtual void endLaunch() = 0;
};

}  // namespace rewarp::cpu
